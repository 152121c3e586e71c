package service_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	opabundle "github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
)

var discoveryKey = testkit.Must(bundle.GenerateKey(bundle.ECDSA))

// A discoverySite's config file leaves the plugin's section to a discovery server.
type discoverySite struct {
	site
	archive *atomic.Pointer[[]byte]
}

const signedDiscovery = "signing: {keyid: config}"

func newDiscoverySite(t *testing.T, algorithm, settings, more string) discoverySite {
	s := discoverySite{newSite(t, "writ.db", fromFile, ""), new(atomic.Pointer[[]byte])}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*s.archive.Load()) }))
	t.Cleanup(server.Close)
	if algorithm != "" {
		more += fmt.Sprintf("\nkeys: {config: {algorithm: %s, key: %q}}\n", algorithm, discoveryKey.Public().PEM())
	}
	s.write("config.yaml", fmt.Appendf(nil, `services: {control: {url: %q}}
discovery: {resource: config.tar.gz, polling: {min_delay_seconds: 1, max_delay_seconds: 1}, %s}
%s`, server.URL, settings, more))
	return s
}

// section makes the holder of a token an owner.
func section(token, more string) string {
	return fmt.Sprintf(`plugins: {writ: {listen: "127.0.0.1:0", database: writ.db, bundle: {file: bundle.tar.gz, key_files: [key.pem]},
  tokens: [{hash: %q, subject: olga, kind: human, roles: [finance]}], %s}}`, identity.Hash(token), more)
}

// publish serves a config, signed with the algorithm unless that is empty.
func (s discoverySite) publish(algorithm, config string) {
	var b opabundle.Bundle
	err := util.Unmarshal([]byte(config), &b.Data)
	if key := testkit.Must(discoveryKey.PEM()); err == nil && algorithm != "" {
		if algorithm == "HS256" {
			key = discoveryKey.Public().PEM()
		}
		err = b.GenerateSignature(opabundle.NewSigningConfig(string(key), algorithm, ""), "config", false)
	}
	var archive bytes.Buffer
	if err != nil || opabundle.Write(&archive, b) != nil {
		s.t.Fatalf("cannot build the discovery bundle: %v", err)
	}
	s.archive.Store(new(archive.Bytes()))
}

// wantNoStart fails if the service listens before the log has the reason.
func (s discoverySite) wantNoStart(reason string, flags ...string) {
	s.t.Helper()
	args, _ := opaCommand(s.site, append(flags, "--skip-version-check")...)
	p := s.spawn(nil, args...)
	defer p.kill()
	testkit.Eventually(s.t, "OPA reports "+reason, func() bool {
		if announcedURL.MatchString(p.log.String()) {
			s.t.Fatal("the service started")
		}
		return strings.Contains(p.log.String(), reason)
	})
}

func TestWritDoesNotStartUnderDiscoveryThatAnyoneCouldWrite(t *testing.T) {
	for name, c := range map[string]struct{ key, settings, signedWith, flag, reason string }{
		"no keys":          {reason: "discovery.signing"},
		"keys alone":       {key: "ES256", reason: "discovery.signing"},
		"a shared secret":  {key: "HS256", settings: signedDiscovery, signedWith: "HS256", reason: "HS256"},
		"any key":          {key: "HS256", settings: "signing: {}", signedWith: "HS256", reason: "HS256"},
		"excluded files":   {key: "ES256", settings: "signing: {keyid: config, exclude_files: [data.json]}", signedWith: "ES256", reason: "exclude_files"},
		"unsigned deltas":  {key: "ES256", settings: "signing: {keyid: config, allow_unsigned_delta_bundles: true}", signedWith: "ES256", reason: "allow_unsigned_delta_bundles"},
		"an override":      {key: "ES256", settings: signedDiscovery, signedWith: "ES256", flag: "--set=discovery.signing.exclude_files[0]=*", reason: "exclude_files"},
		"a persisted copy": {settings: "persist: true", reason: "discovery.signing"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDiscoverySite(t, c.key, c.settings, "persistence_directory: kept")
			// What a bundle says of discovery itself counts for nothing.
			s.publish(c.signedWith, section(agent, "")+"\ndiscovery: {resource: x, "+signedDiscovery+"}")
			if err := os.MkdirAll(filepath.Join(s.dir, "kept/bundles/discovery"), 0o700); err != nil {
				t.Fatal(err)
			}
			s.write("kept/bundles/discovery/bundle.tar.gz", *s.archive.Load())
			s.wantNoStart(c.reason, append(authorization(s.site), strings.Fields(c.flag)...)...)
		})
	}
	t.Run("a section in the file", func(t *testing.T) {
		s := newDiscoverySite(t, "", "", section(owner, ""))
		s.publish("", "labels: {a: b}")
		s.wantNoStart("discovery.signing")
	})
}

func TestUnderDiscoveryOPAsAPIIsClosedOrAuthorized(t *testing.T) {
	s := newDiscoverySite(t, "ES256", signedDiscovery, "")
	s.publish("ES256", section(owner, ""))
	s.wantNoStart("--authentication=token --authorization=basic")

	s = newDiscoverySite(t, "ES256", signedDiscovery, section(owner, ""))
	s.publish("ES256", "labels: {a: b}")
	p, opa := runOPA(s.site)
	p.get("/v1/me", owner).want(200, "")
	opa.get("/v1/config", "").want(403, "unauthorized")
}

func TestAnOlderDiscoveryBundleDoesNotBringATokenBack(t *testing.T) {
	s := newDiscoverySite(t, "ES256", signedDiscovery, "")
	flags := authorization(s.site)
	s.publish("ES256", section(agent, ""))
	s.wantNoStart("needs a sequence", flags...)

	s.publish("ES256", section(agent, "sequence: 1"))
	p, _ := runOPA(s.site, flags...)
	p.get("/v1/me", agent).want(200, "")

	s.publish("ES256", section(owner, "sequence: 2"))
	testkit.Eventually(t, "the service restarts", func() bool {
		urls := announcedURL.FindAllStringSubmatch(p.log.String(), -1)
		p.url = urls[len(urls)-1][1]
		return p.get("/v1/me", owner).ok()
	})
	s.publish("ES256", section(agent, "sequence: 1"))
	testkit.Eventually(t, "the older bundle is refused", func() bool { return strings.Contains(p.log.String(), "2 has been used") })
	p.get("/v1/me", agent).want(401, "NOT_AUTHENTICATED")
	p.get("/v1/me", owner).want(200, "")

	p.kill()
	s.wantNoStart("2 has been used", flags...)
	s.publish("ES256", section(agent, "sequence: 2"))
	s.wantNoStart("other callers", flags...)
	s.publish("ES256", section(owner, "sequence: 2"))
	p, _ = runOPA(s.site, flags...)
	p.get("/v1/me", owner).want(200, "")
}
