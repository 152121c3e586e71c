package server

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers/oidc/oidctest"
)

func TestARefusalLinksToItsRequest(t *testing.T) {
	f := newFixture(t)
	refusal := f.command("agent", admit("op", 200)).want(403, "APPROVAL_REQUIRED")
	id := refusal.at("/requests/0/id")
	refusal.has("/requests/0/url", "https://writ.example.com/requests/"+id)
	f.get("/v1/requests", "reviewer").has("/requests/0/id", id).has("/requests/0/answerable", "true")
	f.get("/v1/requests", "unscoped").has("/requests/0/id", id).has("/requests/0/answerable", "false")
	f.get("/v1/requests?mission=other", "reviewer").has("/requests/0/id", "")

	f.post("/v1/requests/"+id+"/approve", "reviewer", "").want(200, "").has("/status", "approved")
	f.post("/v1/requests/"+id+"/reject", "owner", "").want(409, "REQUEST_CLOSED")
	f.get("/v1/requests", "reviewer").has("/requests/0/id", "")
	f.command("agent", admit("op", 200)).want(200, "")
}

func TestGuarantee7OnlyAPersonWithTheScopeAnswers(t *testing.T) {
	f := newFixture(t)
	request := f.ask(200)
	lead := func(more oidctest.Claims) string {
		claims := oidctest.Claims{"sub": "lee", "client_id": oidctest.PersonClient, "scope": "approve:refund", "roles": []string{"support-lead"}}
		for name, value := range more {
			claims[name] = value
		}
		return f.issuer.Mint(claims)
	}
	for _, verb := range []string{"/approve", "/reject"} {
		for _, token := range []string{"", "unknown", lead(oidctest.Claims{"exp": 1})} {
			if f.post(request+verb, token, "").want(401, "NOT_AUTHENTICATED").Header().Get("WWW-Authenticate") == "" {
				t.Error("a 401 has no challenge")
			}
		}
		for _, token := range []string{
			"agent", "host", "unscoped", lead(oidctest.Claims{"scope": "approve:*"}),
			lead(oidctest.Claims{"client_id": oidctest.MachineClient}), lead(oidctest.Claims{"act": map[string]string{"sub": "bot"}}),
		} {
			f.post(request+verb, token, "").want(403, "NOT_AUTHORIZED")
		}
		f.post(request+verb, "stranger", "").want(403, "AUTHORITY_DENIED")
		f.post(request+verb, lead(oidctest.Claims{"missions": []string{"other"}}), "").want(403, "AUTHORITY_DENIED")
		f.post("/v1/requests/absent"+verb, "", "").want(401, "NOT_AUTHENTICATED")
		f.post("/v1/requests/absent"+verb, "owner", "").want(404, "NOT_FOUND")
	}
	f.command("agent", admit("op", 200)).want(403, "APPROVAL_REQUIRED")
	journal := f.get("/v1/missions/m/journal", "owner").Body.String()
	if unknown, barred := strings.Count(journal, `"code":"NOT_AUTHENTICATED"`), strings.Count(journal, `"code":"NOT_AUTHORIZED"`); unknown != 4 || barred != 12 {
		t.Errorf("the journal has %d and %d denials, want 4 and 12", unknown, barred)
	}
	f.post(request+"/approve", lead(nil), "").want(200, "")
}

func TestACallWithNoTokenWritesNothing(t *testing.T) {
	f := newFixture(t)
	request := f.ask(200)
	before := f.get("/v1/missions/m/journal", "owner").Body.String()
	for _, verb := range []string{"/approve", "/reject"} {
		f.post(request+verb, "", "").want(401, "NOT_AUTHENTICATED")
		f.post(request+verb, "", "", "Authorization", "Bearer ").want(401, "NOT_AUTHENTICATED")
	}
	if after := f.get("/v1/missions/m/journal", "owner").Body.String(); after != before {
		t.Errorf("the journal grew to %s", after)
	}
}

func TestAStrangerCannotTellWhetherARequestExists(t *testing.T) {
	f := newFixture(t)
	present, absent := f.post(f.ask(200)+"/approve", "unknown", ""), f.post("/v1/requests/bQ.00/approve", "unknown", "")
	if present.want(401, "NOT_AUTHENTICATED").Body.String() != absent.Body.String() {
		t.Errorf("%s differs from %s", present.Body, absent.Body)
	}
}

func TestAConditionThatARouteWouldIgnoreIsRefused(t *testing.T) {
	f := newFixture(t)
	request := f.ask(200)
	for path, body := range map[string]string{
		request + "/approve": "", request + "/reject": "", "/v1/missions": contract("other"),
		"/v1/missions/m/proposals": `{"command": ` + grant("more", "agent") + `}`,
	} {
		f.post(path, "owner", body, "If-Match", `"0"`).want(400, "INVALID_RECORD")
		f.post(path+"?dryRun=true", "owner", body).want(400, "INVALID_RECORD")
	}
	f.get(request, "owner").has("/status", "pending")
}

func TestAPendingRequestNamesWhatIsInItsWay(t *testing.T) {
	f := newFixture(t)
	request := f.ask(200)
	f.get(request, "reviewer").has("/obstacles/0", "")
	f.command("owner", `{"type": "missionState", "state": "SUSPENDED"}`).want(200, "")
	f.get(request, "reviewer").has("/obstacles/0", "the mission is SUSPENDED; ask an owner to reopen it").has("/outlook/code", "EXECUTION_BLOCKED").has("/obstacles/1", "")
	f.post(request+"/reject", "reviewer", "").want(200, "")
	f.get(request, "reviewer").has("/obstacles/0", "")
}

func TestADetailJoinsReasonsAsSentences(t *testing.T) {
	if got := (&engine.Refusal{Reasons: []string{"It is over 100.", "needs approval", "try later"}}).Message(); got != "It is over 100. needs approval; try later" {
		t.Error(got)
	}
}

func TestGuarantee7APersonCannotApproveTheirOwnRequestWithAnotherToken(t *testing.T) {
	f := newFixture(t)
	f.command("owner", grant("own", f.issuer.URL+"#reviewer")).want(200, "")
	byOIDC := f.issuer.Mint(oidctest.Claims{"sub": "reviewer", "client_id": oidctest.PersonClient, "scope": "openid", "roles": []string{"support"}})
	ask := strings.NewReplacer(`"g"`, `"own"`, `"agent"`, `"`+f.issuer.URL+`#reviewer"`).Replace(admit("op", 200))
	request := "/v1/requests/" + f.command(byOIDC, ask).want(403, "APPROVAL_REQUIRED").at("/requests/0/id")
	f.post(request+"/approve", "reviewer", "").want(403, "AUTHORITY_DENIED")
	f.post(request+"/approve", "owner", "").want(200, "")
}

func TestGuarantee1AnUnreachableIssuerIsUnavailable(t *testing.T) {
	f := newFixture(t)
	request, token := f.ask(200), f.issuer.Person("lee", "approve:refund")
	f.issuer.Stop()
	f.post(request+"/approve", token, "").want(503, "VERIFIER_UNAVAILABLE")
	f.get("/v1/requests", token).want(503, "VERIFIER_UNAVAILABLE")
	f.post(request+"/approve", "reviewer", "").want(200, "")
}

func TestAnAnswersTerms(t *testing.T) {
	f := newFixture(t)
	request := f.ask(200)
	for _, bad := range []string{`{"uses": "0"}`, `{"uses": -1}`, `{"uses": null}`, `{"expiresAt": "0"}`, `{"expiresAt": "5"}`, `{"note": "a", "reason": "b"}`} {
		f.post(request+"/approve", "reviewer", bad).want(400, "INVALID_RECORD")
	}
	f.post(request+"/reject", "reviewer", `{"uses": "2"}`).want(400, "INVALID_RECORD")
	f.post(request+"/approve", "reviewer", `{"uses": 2, "reason": "fine"}`).want(200, "").has("/answers/0/note", "fine")
	f.command("agent", admit("1", 200)).want(200, "")
	f.command("agent", admit("2", 200)).want(200, "")

	f.post(f.ask(200)+"/reject", "reviewer", `{"reason": "twice is enough"}`).want(200, "").has("/status", "rejected")
	if detail := f.command("agent", admit("3", 200)).want(403, "APPROVAL_REJECTED").at("/detail"); !strings.Contains(detail, "twice is enough") {
		t.Errorf("the agent is told %q", detail)
	}
}

func TestAnApprovedProposalIsApplied(t *testing.T) {
	f := newFixture(t)
	id := f.post("/v1/missions/m/proposals", "agent", `{"command": `+grant("more", "agent")+`}`).want(202, "").at("/id")
	f.get("/v1/missions/m/grants", "owner").has("/grants/1/id", "")
	f.post("/v1/requests/"+id+"/approve", "owner", "{}").want(200, "")
	f.get("/v1/missions/m/grants", "owner").has("/grants/1/id", "more")
}
