package plugin

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/logging"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func write(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func validConfig(t *testing.T) string {
	key := testkit.Must(bundle.GenerateKey(bundle.ECDSA))
	archive := write(t, "bundle.tar.gz", testkit.Must(bundle.Build(policies.FS, key, bundle.Release{})).Archive)
	return fmt.Sprintf(`keys:
  release: {algorithm: ES256, key: %q}
plugins:
  writ:
    listen: 127.0.0.1:0
    database: %q
    bundle: {file: %q, key_ids: [release]}
    tokens: [{hash: %q, subject: agent}]
`, key.Public().PEM(), filepath.Join(t.TempDir(), "writ.db"), archive, identity.Hash("first"))
}

func TestServeDoesNotStartOnABadConfig(t *testing.T) {
	valid := validConfig(t)
	edit := func(old, text string) string { return strings.Replace(valid, old, text, 1) }
	for want, text := range map[string]string{
		`there is no plugins.writ`:          edit("plugins:", "plugin:"),
		`"plugins.wirt"`:                    edit("writ:", "wirt:"),
		`plugins.writ: unknown key "lisen"`: edit("listen", "lisen"),
		`no plugins.writ section`:           "labels: {a: b}\n",
		`keys has no "other"`:               edit("[release]", "[other]"),
		`has a scope`:                       edit("algorithm:", "scope: read, algorithm:"),
		`keys.release`:                      edit("{algorithm:", "{algorithm: HS256, key: secret} #"),
		`services has no "a"`:               edit("{file:", "{service: a, resource:"),
		`discovery needs`:                   valid + "discovery: {resource: x}\n",
		`it must be grpc or http`:           valid + "distributed_tracing: {type: zipkin}\n",
		`it must be off, tls or mtls`:       valid + "distributed_tracing: {type: http, encryption: ssl}\n",
		`tls_ca_cert_file`:                  valid + "distributed_tracing: {type: http, encryption: tls, tls_ca_cert_file: absent}\n",
		`no trusted key`:                    edit("[release]", "[]"),
		`no way to authenticate`:            edit("tokens:", "#"),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		if err := Serve(ctx, write(t, "config.yaml", []byte(text)), io.Discard, slog.LevelInfo); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		cancel()
	}
}

func TestAnUnknownKeyOfOPAsOwnGetsOneWarning(t *testing.T) {
	const control = "url: 'http://127.0.0.1:1'"
	for key, text := range map[string]string{
		"decision_log":                    "decision_log: {console: true}",
		"decision_logs.consol":            "decision_logs: {console: true, consol: true}",
		"services.a.ulr":                  "services: {a: {" + control + ", ulr: x}}",
		"services.a.credentials.barer":    "services: {a: {" + control + ", credentials: {barer: {token: x}}}}",
		"services.0.credentials.bearer.t": "services: [{name: a, " + control + ", credentials: {bearer: {t: x}}}]",
		"services.a.tls.ca":               "services: {a: {" + control + ", tls: {ca: x}}}",
	} {
		var log strings.Builder
		_, err := configure(testkit.Must(plugins.New([]byte(validConfig(t)+text), "test", inmem.New(), plugins.Logger(jsonLogger(&log, slog.LevelWarn)))))
		if err != nil || strings.Count(log.String(), `option \"`+key+`\"`) != 1 {
			t.Errorf("%s: %v\n%s", key, err, &log)
		}
	}
}

func TestTheManualsConfigIsValid(t *testing.T) {
	for _, name := range []string{"CONTROL_TOKEN", "WRIT_DATABASE", "SIGN_IN_SECRET", "SUPPORT_BOT_HASH"} {
		t.Setenv(name, identity.Hash(name))
	}
	_, example, _ := strings.Cut(string(testkit.Must(os.ReadFile("../../docs/service.md"))), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	raw := testkit.Must(service.ReadFile(write(t, "config.yaml", []byte(example))))
	// Nothing is started, so nothing listens or connects.
	if _, err := configure(testkit.Must(plugins.New(raw, "test", inmem.New()))); err != nil {
		t.Error(err)
	}
}

func TestTheIdentityPagesConfigsAreValid(t *testing.T) {
	t.Setenv("WRIT_CLIENT_SECRET", "secret")
	page := strings.ReplaceAll(string(testkit.Must(os.ReadFile("../../docs/identity.md"))), "ca_file:", "#")
	examples := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllStringSubmatch(page, -1)
	testkit.Equal(t, "examples", len(examples), 4)
	for _, example := range examples[1:] { // test/manual serves the first.
		config := service.Config{Database: "writ.db", Bundle: service.Bundle{File: "a", KeyFiles: []string{"b"}}}
		testkit.Check(t, service.Decode(testkit.Must(service.ReadFile(write(t, "config.yaml", []byte(example[1])))), &config))
		testkit.Check(t, config.Validate())
	}
}

func TestReconfiguringWithdrawsATokenAndFailsClosed(t *testing.T) {
	manager := testkit.Must(plugins.New([]byte(validConfig(t)), "test", inmem.New(), plugins.Logger(logging.NewNoOpLogger())))
	p := testkit.Must(configure(manager))
	if err := manager.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer manager.Stop(t.Context())
	changed := make(chan struct{}, 1)
	manager.RegisterPluginStatusListener("test", func(map[string]*plugins.Status) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	await := func(want plugins.State) {
		t.Helper()
		for manager.PluginStatus()[Name].State != want {
			select {
			case <-changed:
			case <-time.After(time.Minute):
				t.Fatalf("the status is %v, want %s", manager.PluginStatus()[Name], want)
			}
		}
	}
	await(plugins.StateOK)

	next := p.config
	next.Tokens = []identity.StaticToken{{Hash: identity.Hash("second"), Subject: "agent"}}
	p.Reconfigure(t.Context(), next)
	await(plugins.StateOK)
	running := p.current.service
	if _, err := running.Identities.Authenticate(t.Context(), "first"); err == nil {
		t.Error("the withdrawn token still works")
	}

	next.TLS = &service.TLS{CertFile: "absent.pem", KeyFile: "absent.pem"}
	p.Reconfigure(t.Context(), next)
	await(plugins.StateErr)
	select {
	case <-running.Done():
	default:
		t.Error("the service goes on under the old config")
	}
}
