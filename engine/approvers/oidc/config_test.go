package oidc_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine/approvers/oidc"
)

func TestConfigErrorsNameTheCause(t *testing.T) {
	issuer := func(address string) func(*oidc.Config) { return func(c *oidc.Config) { c.Issuer = address } }
	for _, c := range []struct {
		change func(*oidc.Config)
		want   string
	}{
		{issuer("https://login.invalid/realms/a/"), ""},
		{issuer("http://localhost:8080"), ""},
		{issuer("http://127.0.0.1:8080"), ""},
		{issuer("http://[::1]:8080"), ""},
		{issuer(""), "issuer is required"},
		{issuer("login.invalid"), "not an https URL"},
		{issuer("https://"), "not an https URL"},
		{issuer("http://login.invalid"), "loopback"},
		{issuer("http://localhost.invalid"), "loopback"},
		{issuer("http://127.0.0.1.invalid"), "loopback"},
		{issuer("https://me:s3cret@login.invalid"), "password"},
		{issuer("https://me:s3cret@login.invalid\n"), "not a URL"},
		{issuer("https://login.invalid?tenant=a"), "query"},
		{issuer("https://login.invalid/.well-known/openid-configuration"), "without /.well-known"},
		{func(c *oidc.Config) { c.Audience = "" }, "audience is required"},
		{func(c *oidc.Config) { c.PersonClients = nil }, "PersonClients"},
		{func(c *oidc.Config) { c.PersonClients = []string{""} }, "empty id"},
		{func(c *oidc.Config) { c.Timeout = -1 }, "time-out"},
		{func(c *oidc.Config) { c.KeyLifetime = -1 }, "key lifetime"},
	} {
		config := oidc.Config{Issuer: "https://login.invalid", Audience: "writ", PersonClients: []string{"console"}}
		c.change(&config)
		_, err := oidc.NewApprovers(config)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%+v: error = %v, want %q", config, err, c.want)
		}
	}
}

func TestWithoutPersonClientsNobodyIsAPerson(t *testing.T) {
	issuer := startIssuer(t)
	config := issuer.Config()
	config.PersonClients = nil
	if token, err := newVerifier(t, config).Verify(t.Context(), issuer.Person("lead")); err != nil || token.Person {
		t.Errorf("person = %v, %v", token.Person, err)
	}
}
