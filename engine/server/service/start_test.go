package service_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/engine/sqlite"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

func signedConfig(t *testing.T) service.Config {
	dir, key := t.TempDir(), testkit.Must(bundle.GenerateKey(bundle.Ed25519))
	return service.Config{
		Listen: "127.0.0.1:0", Database: filepath.Join(dir, "writ.db"),
		Tokens: []identity.StaticToken{{Hash: identity.Hash("token"), Subject: "agent"}},
		Bundle: service.Bundle{
			File:     write(t, filepath.Join(dir, "bundle.tar.gz"), testkit.Must(bundle.Build(policies.FS, key, bundle.Release{})).Archive),
			KeyFiles: []string{write(t, filepath.Join(dir, "key.pem"), key.Public().PEM())},
		},
	}
}

// issue writes a new certificate, and returns a client that trusts only that one.
func issue(t *testing.T, files *service.TLS) *http.Client {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	write(t, files.CertFile, append([]byte("\ufeff"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...))
	write(t, files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(private))}))
	roots := x509.NewCertPool()
	roots.AddCert(testkit.Must(x509.ParseCertificate(der)))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
}

func status(client *http.Client, url string) int {
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestTLSServesAndFollowsARenewedCertificate(t *testing.T) {
	config, dir := signedConfig(t), t.TempDir()
	config.TLS = &service.TLS{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	if _, err := service.Start(t.Context(), config, service.Options{}); err == nil || !strings.Contains(err.Error(), "cert.pem") {
		t.Fatalf("with no certificate: %v", err)
	}
	client := issue(t, config.TLS)
	running := testkit.Must(service.Start(t.Context(), config, service.Options{WaitForPolicy: true}))
	defer running.Close()
	if got := status(client, running.URL+"/readyz"); got != http.StatusOK || !strings.HasPrefix(running.URL, "https://") {
		t.Fatalf("%s gives %d", running.URL, got)
	}
	if got := status(client, strings.Replace(running.URL, "https", "http", 1)+"/readyz"); got == http.StatusOK {
		t.Error("plain HTTP is served too")
	}
	client = issue(t, config.TLS)
	testkit.Eventually(t, "the new certificate is served", func() bool { return status(client, running.URL+"/readyz") == http.StatusOK })
}

func TestGuarantee8WaitingForPolicyFailsOnAnUntrustedBundle(t *testing.T) {
	config := signedConfig(t)
	config.Bundle.KeyFiles = signedConfig(t).Bundle.KeyFiles
	if _, err := service.Start(t.Context(), config, service.Options{WaitForPolicy: true}); !errors.Is(err, bundle.ErrUntrustedKey) {
		t.Errorf("got %v", err)
	}
}

func TestWithNoListenerLinksLeadToThePublicURL(t *testing.T) {
	config := signedConfig(t)
	taken := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	config.Listen, config.PublicURL = taken.Addr().String(), "https://writ.example.com/"
	if _, err := service.Start(t.Context(), config, service.Options{}); err == nil {
		t.Fatal("it started on an address that is taken")
	}
	running := testkit.Must(service.Start(t.Context(), config, service.Options{NoListener: true, WaitForPolicy: true}))
	if link := running.RequestURL("id"); link != "https://writ.example.com/requests/id" || running.Policy() == nil {
		t.Errorf("link %s, policy %v", link, running.Policy())
	}
	if err := errors.Join(running.Close(), running.Close()); err != nil || running.Policy() != nil {
		t.Errorf("closing gives %v", err)
	}
}

func TestAServiceThatFailsToStartReleasesNothing(t *testing.T) {
	taken := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	for name, spoil := range map[string]func(*service.Config){
		"address": func(c *service.Config) { c.Listen = taken.Addr().String() },
		"sign-in": func(c *service.Config) {
			c.Tokens, c.OIDC = nil, &identity.OIDC{Issuer: "https://127.0.0.1:1", Audience: "writ", PersonClients: []string{"pages"}}
			c.SignIn = &service.SignIn{ClientID: "pages", Parameters: map[string]string{"state": "x"}}
		},
		"certificate": func(c *service.Config) { c.TLS = &service.TLS{CertFile: "absent.pem", KeyFile: "absent.pem"} },
	} {
		config := signedConfig(t)
		spoil(&config)
		if _, err := service.Start(t.Context(), config, service.Options{WaitForPolicy: true}); err == nil {
			t.Fatalf("it started with a bad %s", name)
		}
		store := testkit.Must(sqlite.Open(t.Context(), config.Database))
		if journals := testkit.Must(store.Journals(t.Context(), "", 1)); len(journals) > 0 {
			t.Errorf("with a bad %s, the store has %q", name, journals)
		}
		store.Close()
	}
}
