package identity_test

import (
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers/oidc/oidctest"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee2WithoutAKindClaimNoClaimGivesAKind(t *testing.T) {
	issuer := oidctest.Start()
	t.Cleanup(issuer.Stop)
	identities := testkit.Must(identity.New(identity.Config{OIDC: &identity.OIDC{Issuer: issuer.URL, Audience: oidctest.Audience, PersonClients: []string{oidctest.PersonClient}}}))
	who := testkit.Must(identities.Authenticate(t.Context(), issuer.Mint(oidctest.Claims{"sub": "job", "": "host", "kind": "host"})))
	testkit.Equal(t, "the kind", who.Kind, engine.Agent)
}
