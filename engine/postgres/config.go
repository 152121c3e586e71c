package postgres

import (
	"context"
	"errors"
	"maps"
	neturl "net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultConnections    = 16
	defaultConnectTimeout = 5 * time.Second
)

// timeoutSettings make the server take its locks back from a replica that has stalled
// or vanished. The URL may give other values.
var timeoutSettings = map[string]string{
	"idle_in_transaction_session_timeout": "10s",
	"statement_timeout":                   "30s",
	"transaction_timeout":                 "60s",
	"tcp_user_timeout":                    "30s",
	"tcp_keepalives_idle":                 "10s",
	"tcp_keepalives_interval":             "5s",
}

// requiredSettings are the settings that the statements are written for. Each is
// planned once and follows a primary key, even if the table was empty then.
var requiredSettings = map[string]string{
	"default_transaction_isolation": "read committed",
	"plan_cache_mode":               "force_generic_plan",
	"enable_seqscan":                "off",
	"enable_bitmapscan":             "off",
	"enable_sort":                   "off",
	"jit":                           "off",
}

// applySettings leaves out those that this server's version lacks.
const applySettings = `SELECT set_config(name, value, false)
	FROM unnest($1::text[], $2::text[]) AS wanted (name, value)
	WHERE current_setting(name, true) IS NOT NULL`

func configure(url string, readOnly bool) (*pgxpool.Config, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = defaultConnections
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = defaultConnectTimeout
	}
	if err := applyClientParameters(&conn.Config); err != nil {
		return nil, err
	}

	settings := maps.Clone(timeoutSettings)
	maps.DeleteFunc(settings, func(name, _ string) bool { return conn.RuntimeParams[name] != "" })
	maps.Copy(settings, requiredSettings)
	if readOnly {
		settings["default_transaction_read_only"] = "on"
	} else {
		// A standby's answers may be older than an acknowledged commit.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	names := slices.Sorted(maps.Keys(settings))
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = settings[name]
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := conn.Exec(ctx, applySettings, names, values)
		return err
	}
	return config, nil
}

const host = `(\[[^@\]]*\]|[^@/?:,]*)(:\d*)?`

var (
	// wellFormed allows one @ at most, ahead of the path, and only digits for a
	// port. Otherwise part of a password could pass for something errors name.
	wellFormed = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?` + host + `(,` + host + `)*([/?][^@]*)?$`)
	userInfo   = regexp.MustCompile(`://.*@`)
	// passwordOnwards reaches to the end, since the password may hold an &.
	passwordOnwards = regexp.MustCompile(`(?is)[?&][a-z]*password=.*`)

	errURL = errors.New("the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE; " +
		"check its parameters, and percent-encode any of @ / ? # & % or a space in the password")
)

func parse(url string) (*pgxpool.Config, error) {
	if !wellFormed.MatchString(url) {
		return nil, errURL
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return withHost(url, config)
	}
	// The driver's error quotes the URL, so get one from a URL without secrets.
	public := passwordOnwards.ReplaceAllString(userInfo.ReplaceAllString(url, "://"), "")
	if _, err := pgxpool.ParseConfig(public); err != nil {
		return nil, err
	}
	return nil, errURL
}

// withHost lets hostaddr stand in for a host, where the driver would use a local socket.
func withHost(url string, config *pgxpool.Config) (*pgxpool.Config, error) {
	addresses := config.ConnConfig.RuntimeParams["hostaddr"]
	if network, _ := pgconn.NetworkAddress(config.ConnConfig.Host, 0); addresses == "" || network != "unix" {
		return config, nil
	}
	separator := "&"
	if !strings.Contains(url, "?") { // It is from a service file.
		separator = "?"
	}
	config, err := pgxpool.ParseConfig(url + separator + "host=" + neturl.QueryEscape(addresses))
	if err != nil {
		return nil, errURL
	}
	return config, nil
}
