package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// parameters are those of a URL that the driver has not understood. It would send
// them to the server as settings, and the server refuses the ones that are for a client.
type parameters map[string]string

func (p parameters) take(name string) string {
	defer delete(p, name)
	return p[name]
}

// unsupportedParameters are psql's parameters for what the driver cannot do, each with the values that are harmless to ignore.
var unsupportedParameters = map[string][]string{
	"gssencmode":         {"disable", "prefer"},
	"gssdelegation":      {"0"},
	"gsslib":             {"gssapi", "sspi"},
	"load_balance_hosts": {"disable"},
	"requirepeer":        nil,
	"requiressl":         {"0"},
	"sslcompression":     {"0", "1"},
	"sslcrl":             nil,
	"sslcrldir":          nil,
	"sslkeylogfile":      nil,
}

// applyClientParameters gives psql's parameters their effect. One that asks for a
// protection which the driver lacks is an error.
func applyClientParameters(config *pgconn.Config) (err error) {
	p := parameters(config.RuntimeParams)
	for _, name := range slices.Sorted(maps.Keys(unsupportedParameters)) {
		if value := p.take(name); value != "" && !slices.Contains(unsupportedParameters[name], value) {
			err = errors.Join(err, fmt.Errorf("the driver cannot do what %s asks for; leave it out of the URL, and protect the connection with sslmode=verify-full", name))
		}
	}
	p["application_name"] = cmp.Or(p["application_name"], p.take("fallback_application_name"), "writ")
	return errors.Join(err, p.keepAlive(config), p.hostAddresses(config), p.tlsVersions(config))
}

func (p parameters) keepAlive(config *pgconn.Config) (err error) {
	number := func(name, otherwise string) int {
		n, bad := strconv.ParseUint(cmp.Or(p.take(name), otherwise), 10, 31)
		if bad != nil {
			err = errors.Join(err, fmt.Errorf("%s must be a whole number, not negative", name))
		}
		return int(n)
	}
	dialer := &net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   number("keepalives", "1") != 0,
		Idle:     time.Duration(number("keepalives_idle", "0")) * time.Second,
		Interval: time.Duration(number("keepalives_interval", "0")) * time.Second,
		Count:    number("keepalives_count", "0"),
	}}
	config.DialFunc = dialer.DialContext
	return err
}

// targets returns each host with each way to reach it.
func targets(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// hostAddresses connects to hostaddr. The host's name still decides which certificate is right.
func (p parameters) hostAddresses(config *pgconn.Config) error {
	list := p.take("hostaddr")
	if list == "" {
		return nil
	}
	addresses := strings.Split(list, ",")
	hosts := slices.CompactFunc(targets(config), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	if len(hosts) != 1 && len(hosts) != len(addresses) {
		return fmt.Errorf("hostaddr has %d addresses for %d hosts", len(addresses), len(hosts))
	}
	known := map[string][]string{}
	for i, address := range addresses {
		host := hosts[i%len(hosts)]
		if ip, err := netip.ParseAddr(address); err == nil {
			known[host.Host] = append(known[host.Host], netip.AddrPortFrom(ip, host.Port).String())
		} else if address != "" {
			return errors.New("hostaddr must hold numeric addresses, such as 192.0.2.1")
		}
	}
	lookUp := config.LookupFunc
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if known[host] != nil {
			return known[host], nil
		}
		return lookUp(ctx, host)
	}
	return nil
}

func (p parameters) tlsVersions(config *pgconn.Config) error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	least, leastKnown := versions[strings.ToLower(p.take("ssl_min_protocol_version"))]
	most, mostKnown := versions[strings.ToLower(p.take("ssl_max_protocol_version"))]
	if !leastKnown || !mostKnown {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1.2 or TLSv1.3")
	}
	for _, target := range targets(config) {
		if target.TLSConfig != nil {
			target.TLSConfig.MinVersion, target.TLSConfig.MaxVersion = max(least, tls.VersionTLS12), most
		}
	}
	return nil
}
