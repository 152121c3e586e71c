package oidc_test

import (
	"net/url"
	"testing"

	"golang.org/x/oauth2"

	"github.com/writ/writ/engine/approvers/oidc"
	"github.com/writ/writ/engine/approvers/oidc/oidctest"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee7AnIDTokenForSeveralAudiencesMustNameItsClient(t *testing.T) {
	issuer := startIssuer(t)
	config := issuer.Config()
	config.IDTokens = true
	verifier, secret := testkit.Must(oidc.NewVerifier(config)), oauth2.GenerateVerifier()
	nonce := testkit.Must(url.Parse(new(oauth2.Config).AuthCodeURL("", verifier.SignInOptions(secret)...))).Query().Get("nonce")
	verify := func(audiences ...string) error {
		token := issuer.Mint(oidctest.Claims{"sub": "lead", "client_id": nil, "aud": audiences, "nonce": nonce})
		return testkit.ErrorOf(verifier.Verify(t.Context(), verifier.Credential(new(oauth2.Token).WithExtra(map[string]any{"id_token": token}), secret)))
	}
	testkit.Check(t, verify(oidctest.PersonClient))
	testkit.Equal(t, "refused with a second audience", verify(oidctest.PersonClient, "another") != nil, true)
}

func TestATokenWithNoClientAndNoScopeIsAMachines(t *testing.T) {
	issuer := startIssuer(t)
	token := testkit.Must(testkit.Must(oidc.NewVerifier(issuer.Config())).Verify(t.Context(), issuer.Mint(oidctest.Claims{"sub": "job", "client_id": nil})))
	testkit.Equal(t, "a person's", token.Person, false)
}

func TestAPersonClaimStandsInForKeycloaksOwnMarks(t *testing.T) {
	issuer := startIssuer(t)
	raw := issuer.Mint(oidctest.Claims{"sub": "lead", "client_id": oidctest.PersonClient, "typ": "Bearer", "employee": true})
	for claim, person := range map[string]bool{"": false, "employee": true} {
		config := issuer.Config()
		config.PersonClaim = claim
		testkit.Equal(t, "a person's, by the claim "+claim, testkit.Must(testkit.Must(oidc.NewVerifier(config)).Verify(t.Context(), raw)).Person, person)
	}
}

func TestAnAgentThatActsForItselfIsNotDelegated(t *testing.T) {
	issuer := startIssuer(t)
	verifier := testkit.Must(oidc.NewVerifier(issuer.Config()))
	for subjectFacet, delegated := range map[string]bool{"11": false, "13": false, "3": true} {
		token := testkit.Must(verifier.Verify(t.Context(), issuer.Mint(oidctest.Claims{"sub": "a", "xms_act_fct": "11", "xms_sub_fct": subjectFacet})))
		testkit.Equal(t, "delegated, with the facet "+subjectFacet, token.Delegated, delegated)
	}
}
