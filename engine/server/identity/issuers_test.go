package identity_test

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/oidc"
	"github.com/writ/writ/engine/approvers/oidc/oidctest"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
)

type (
	claims = oidctest.Claims
	list   = []string
	match  = map[string]string
	rules  = []identity.Rule
)

func startIssuer(t *testing.T) *oidctest.Issuer {
	issuer := oidctest.Start()
	t.Cleanup(issuer.Stop)
	return issuer
}

// callerSummary returns all that a token gives, or the reason that it is refused.
func callerSummary(t *testing.T, identities *identity.Identities, token string) string {
	caller, err := identities.Identify(t.Context(), token)
	if err != nil {
		return err.Error()
	}
	who, missions := caller.Principal, "any"
	if who.Missions != nil {
		missions = fmt.Sprint(who.Missions)
	}
	return fmt.Sprint(who.ID, " ", who.Kind, " ", who.Roles, " in ", missions, " answers=", caller.MayAnswer(refund))
}

func TestAWorkloadGetsOnlyWhatItsIssuersCallersGive(t *testing.T) {
	company, cluster, github, stranger := startIssuer(t), startIssuer(t), startIssuer(t), startIssuer(t)
	const account = "system:serviceaccount:support:bot"
	identities := testkit.Must(identity.New(identity.Config{
		OIDC: &identity.OIDC{Issuer: company.URL, Audience: "writ", PersonClients: list{oidctest.PersonClient}, HostClients: list{"runner"}, KindClaim: "kind"},
		Workloads: []identity.Workload{
			{Provider: oidc.Kubernetes, Issuer: cluster.URL, Audience: "writ", Callers: rules{
				{Match: match{"sub": account}, Roles: list{"support"}, Missions: list{"a", "b"}},
				{Match: match{"kubernetes.io.namespace": "support"}, Roles: list{"reader"}, Missions: list{"b", "c"}},
				{Match: match{"kubernetes.io.namespace": "runners"}, Kind: engine.Host},
			}},
			{Provider: oidc.GitHubActions, Issuer: github.URL, Audience: "writ", Callers: rules{
				{Match: match{"repository_id": "74", "ref": "refs/heads/main"}, Roles: list{"deploy"}},
			}},
		},
	}))
	pod := func(namespace, name string, more claims) string {
		all := claims{"client_id": nil, "aud": list{"writ"}, "sub": "system:serviceaccount:" + namespace + ":" + name, "kubernetes.io": claims{"namespace": namespace}}
		maps.Copy(all, more)
		return cluster.MintWithHeader(claims{"typ": nil}, all)
	}
	job := func(repository, ref string) string {
		return github.Mint(claims{"client_id": nil, "sub": "repo:acme/app:ref:" + ref, "repository": "acme/app", "repository_id": repository, "ref": ref, "actor": "ann"})
	}
	posing := claims{"sub": "ann", "client_id": oidctest.PersonClient, "scope": "approve:refund", "roles": "finance", "kind": "human", "missions": list{"b", "z"}}
	for _, c := range [][2]string{
		{company.Person("ann", "approve:refund"), company.URL + "#ann human [] in any answers=true"},
		{pod("support", "bot", nil), cluster.URL + "#" + account + " agent [reader support] in [b] answers=false"},
		{pod("support", "other", nil), "agent [reader] in [b c] answers=false"},
		{pod("support", "other", claims{"missions": "z"}), "agent [reader] in [] answers=false"},
		{pod("support", "other", posing), cluster.URL + "#ann agent [reader] in [b] answers=false"},
		{pod("support", "other", claims{"client_id": "runner", "kind": "host"}), " agent "},
		{pod("runners", "one", nil), " host [] in any"},
		{pod("runners", "one", claims{"act": claims{}}), " agent "},
		{pod("default", "bot", nil), "matches none of its issuer's callers"},
		{pod("support", "bot", claims{"aud": "https://kubernetes.default.svc"}), "audience is not"},
		{job("74", "refs/heads/main"), github.URL + "#repo:acme/app:ref:refs/heads/main agent [deploy] in any answers=false"},
		{job("74", "refs/pull/1/merge"), "matches none"},
		{job("75", "refs/heads/main"), "matches none"},
		{cluster.Mint(claims{"iss": company.URL, "sub": "ann"}), "signature matches none"},
		{stranger.Person("ann"), "none of those in oidc and workloads"},
		{"junk", "not a signed JWT"},
	} {
		testkit.Contains(t, callerSummary(t, identities, c[0]), c[1])
	}
	cluster.Stop()
	testkit.Contains(t, callerSummary(t, identities, company.Person("ann")), " human ")
}

func TestPeoplesRightsCanComeFromTheirGroups(t *testing.T) {
	issuer := startIssuer(t)
	identities := testkit.Must(identity.New(identity.Config{OIDC: &identity.OIDC{
		Issuer: issuer.URL, Audience: "writ", PersonClients: list{"web"}, Callers: rules{
			{Match: match{"groups": "Leads"}, Roles: list{"support-lead"}, Scopes: list{"approve:refund"}},
			{Match: match{"email": "olga@example.com"}, Roles: list{"finance"}, Scopes: list{identity.AllScopes}},
			{Match: match{"groups": "Staff"}},
			{Match: match{"groups": "Robots"}, Kind: engine.Agent},
			{Match: match{"groups": "Runners"}, Kind: engine.Host},
		},
	}}))
	for want, token := range map[string]claims{
		"human [support-lead] in any answers=true":  {"groups": list{"Staff", "Leads"}},
		"human [] in any answers=false":             {"groups": "Staff", "roles": "finance", "scope": "approve:refund"},
		"human [finance] in any answers=true":       {"email": "olga@example.com", "email_verified": true},
		"matches none":                              {"email": "olga@example.com", "email_verified": false},
		"agent [support-lead] in any answers=false": {"groups": list{"Leads", "Robots"}},
		"agent [finance] in any answers=false":      {"email": "olga@example.com", "email_verified": true, "client_id": "bot"},
		"#ann human []":                             {"groups": "Runners"},
	} {
		token["sub"], token["client_id"] = "ann", cmp.Or(token["client_id"], any("web"))
		testkit.Contains(t, callerSummary(t, identities, issuer.Mint(token)), want)
	}
}

func TestAClustersKeysAreFetchedWithItsAuthorityAndAToken(t *testing.T) {
	issuer := startIssuer(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer own-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		issuer.ServeHTTP(w, r)
	}))
	issuer.URL, server.Config.ErrorLog = "https://"+server.Listener.Addr().String(), log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	caFile, tokenFile := filepath.Join(t.TempDir(), "ca.crt"), filepath.Join(t.TempDir(), "token")
	testkit.Check(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	testkit.Check(t, os.WriteFile(tokenFile, []byte("own-token\n"), 0o600))
	for files, want := range map[[2]string]error{{caFile, tokenFile}: nil, {caFile, ""}: approvers.ErrUnavailable, {"", tokenFile}: approvers.ErrUnavailable} {
		identities := testkit.Must(identity.New(identity.Config{Workloads: []identity.Workload{
			{Issuer: issuer.URL, Audience: "writ", CAFile: files[0], TokenFile: files[1], Callers: rules{{Match: match{"sub": "bot"}}}},
		}}))
		if _, err := identities.Authenticate(t.Context(), issuer.Mint(claims{"sub": "bot"})); !errors.Is(err, want) {
			t.Errorf("with %q: %v", files, err)
		}
	}
}

func TestIssuersThatCouldBeConfusedOrLetStrangersInAreRefused(t *testing.T) {
	const url = "https://id.invalid"
	bot := match{"sub": "bot"}
	workload := func(provider oidc.Provider, callers ...identity.Rule) identity.Config {
		return identity.Config{Workloads: []identity.Workload{{Provider: provider, Issuer: url, Audience: "writ", Callers: callers}}}
	}
	people := func(o identity.OIDC, tokens ...identity.StaticToken) identity.Config {
		o.Issuer, o.Audience = url, "writ"
		return identity.Config{OIDC: &o, Tokens: tokens}
	}
	ann := identity.StaticToken{Hash: identity.Hash("a"), Issuer: url, Subject: "ann", Kind: engine.Human}
	twice, posing, noCA := workload("", identity.Rule{Match: bot}), workload("", identity.Rule{Match: bot}), workload("", identity.Rule{Match: bot})
	twice.OIDC, posing.Tokens, noCA.Workloads[0].CAFile = &identity.OIDC{Issuer: "https://ID.invalid/", Audience: "a"}, []identity.StaticToken{ann}, "issuers_test.go"
	for want, config := range map[string]identity.Config{
		"workloads[0]: callers must say":    workload(oidc.Kubernetes),
		"oidc: callers must say":            people(identity.OIDC{Provider: oidc.Google}),
		"match needs a claim":               workload("", identity.Rule{}),
		"no wildcard":                       workload("", identity.Rule{Match: match{"sub": "repo:acme/*"}}),
		"needs one of repository_id":        workload(oidc.GitHubActions, identity.Rule{Match: match{"repository": "acme/app"}}),
		"must be agent or host":             workload("", identity.Rule{Match: bot, Kind: engine.Human}),
		"a workload never does":             workload("", identity.Rule{Match: bot, Scopes: list{"approve:refund"}}),
		"listed already":                    twice,
		"cannot name an issuer of workload": posing,
		"holds no certificate":              noCA,
		"list it under workloads":           people(identity.OIDC{Provider: oidc.GitHubActions}),
		"remove roles_claim":                people(identity.OIDC{RolesClaim: "groups", Callers: rules{{Match: bot}}}),
		"add subject_claim: oid":            people(identity.OIDC{Provider: oidc.Entra}, ann),
	} {
		testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(identity.New(config))), want)
	}
	ann.SubjectClaim = "oid"
	testkit.Check(t, testkit.ErrorOf(identity.New(people(identity.OIDC{Provider: oidc.Entra}, ann))))
}
