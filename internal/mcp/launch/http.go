package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/devdir"
	"github.com/writ/writ/internal/loopback"
	"github.com/writ/writ/internal/mcp/gate"
)

// HTTP says where a gate serves streamable HTTP. Listen is required.
type HTTP struct {
	Listen string
	// PublicURL is where agents reach it, through a proxy that ends TLS. It is required unless Listen is on loopback.
	PublicURL string
	// Issuers are named to clients as the places to get a token. The default is the service config's own.
	Issuers []string
}

func (h *HTTP) check(dev bool) error {
	host, _, err := net.SplitHostPort(h.Listen)
	switch {
	case dev:
		err = devdir.CheckListen(h.Listen)
	case err != nil:
		err = fmt.Errorf("--http is %q; it must be HOST:PORT", h.Listen)
	case h.PublicURL == "" && !loopback.IsHost(host):
		err = errors.New("other machines can reach that address, and agents' tokens must not cross the network in plain HTTP; " +
			"put a proxy that ends TLS in front, and give its https address with --public-url")
	}
	if err != nil || h.PublicURL == "" {
		return err
	}
	public, err := url.Parse(h.PublicURL)
	if err != nil || public.Scheme != "https" || public.Host == "" || public.User != nil || public.RawQuery != "" ||
		strings.TrimSuffix(strings.TrimSuffix(public.Path, "/"), gate.HTTPPath) != "" {
		return fmt.Errorf("--public-url is %q; it must be https:// and a host, such as https://mcp.example.com", h.PublicURL)
	}
	return nil
}

func (h *HTTP) serve(ctx context.Context, proxy *gate.Proxy, d *decider, logger zerolog.Logger) error {
	listener, err := net.Listen("tcp", h.Listen)
	if err != nil {
		return err
	}
	config := gate.HTTPConfig{Issuers: h.Issuers, Authenticate: d.authenticate}
	if config.Issuers == nil {
		config.Issuers = d.issuers
	}
	if public, err := url.Parse(h.PublicURL); err == nil && public.Host != "" {
		config.Origins = append(config.Origins, "https://"+strings.TrimSuffix(strings.ToLower(public.Host), ":443"))
	}
	if address := listener.Addr().(*net.TCPAddr); address.IP.IsLoopback() {
		config.Origins = append(config.Origins, "http://"+address.String(), fmt.Sprint("http://localhost:", address.Port))
	}
	logger.Info().Stringer("address", listener.Addr()).Str("url", config.Origins[0]+gate.HTTPPath).Msg("serving MCP")
	return proxy.ServeStreamable(ctx, listener, config)
}
