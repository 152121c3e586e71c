package plugin

import (
	"slices"
	"testing"

	"github.com/writ/writ/engine/server/service"
)

func TestAPasswordIsASecretApartFromItsURL(t *testing.T) {
	secrets := secretsOf(service.Config{
		Database: "postgres://writ:p%40ss@db/writ?password=other", SignIn: &service.SignIn{ClientSecret: "client"},
	})
	for _, want := range []string{"p%40ss", "p@ss", "other", "client"} {
		if !slices.Contains(secrets, want) {
			t.Errorf("%q is not among %q", want, secrets)
		}
	}
}
