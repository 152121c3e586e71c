package service_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/internal/testkit"
)

func TestAClientGoesFromANewMissionThroughAnApprovalToASettledOperation(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		site := newSite(t, database, fromFile, "")
		p := site.serve()
		p.open(500)

		asked := p.command(agent, admit("op", "g", "A-17", 250)).want(403, "APPROVAL_REQUIRED").Requests[0]
		if listed := p.get("/v1/requests", reviewer).want(200, "").Requests; len(listed) != 1 || listed[0] != asked {
			t.Fatalf("the reviewer sees %v, want %v", listed, asked)
		}
		if page := p.get(strings.TrimPrefix(asked.URL, p.url), reviewer).want(200, ""); !strings.Contains(page.text, "A-17") {
			t.Errorf("the request's page lacks the payload: %s", page.text)
		}
		approve := "/v1/requests/" + asked.ID + "/approve"
		p.post(approve, "", "").want(401, "NOT_AUTHENTICATED")
		p.post(approve, agent, "").want(403, "NOT_AUTHORIZED")
		p.post(approve, reviewer, "").want(200, "")

		// What was acknowledged survives a kill.
		p.kill()
		p = site.serve()
		p.command(agent, admit("op", "g", "A-17", 250)).want(200, "")
		if p.command(agent, dispatch("op")).want(200, "").IdempotencyKey == "" {
			t.Error("the dispatch has no idempotency key")
		}
		p.command(agent, settle("op", 240)).want(403, "AUTHORITY_DENIED")
		p.command(host, settle("op", 240)).want(200, "")

		if s := p.get("/v1/missions/m", owner).want(200, ""); s.Revision != "6" || s.Spent != "240" || s.Reserved != "0" {
			t.Errorf("summary: %s", s.text)
		}
		if operation := p.get("/v1/missions/m/operations/op", agent).want(200, ""); operation.Effect != "CONFIRMED_APPLIED" {
			t.Errorf("operation: %s", operation.text)
		}
		p.terminate()
		p.wantCleanExit()
	})
}

func TestGuarantee8TheServiceIsReadyOnlyWithAVerifiedBundle(t *testing.T) {
	site := newSite(t, "writ.db", fromFile, "")
	site.write("bundle.tar.gz", release(testkit.Must(bundle.GenerateKey(bundle.ECDSA)), 9))
	p := site.start(nil, "serve", "-c", "config.yaml")
	testkit.Eventually(t, "the bundle is refused", func() bool { return strings.Contains(p.log.String(), "not signed by a trusted key") })
	p.get("/healthz", "").want(200, "")
	p.get("/readyz", "").want(503, "NOT_READY")
	p.post("/v1/missions", owner, contract).want(503, "AUTHORIZATION_ERROR")

	site.write("bundle.tar.gz", release(signingKey, 2))
	p.awaitReady()
	p.open(500)

	site.write("bundle.tar.gz", release(signingKey, 1))
	testkit.Eventually(t, "the older bundle is refused", func() bool { return strings.Contains(p.log.String(), "older than one already used") })
	p.get("/readyz", "").want(200, "")
	if used := p.command(agent, admit("op", "g", "A", 5)).want(200, "").PolicyRevision; !strings.HasPrefix(used, "release-2@") {
		t.Errorf("decided by %s, want release-2", used)
	}
	metrics := p.get("/metrics", host).want(200, "").text
	for _, line := range []string{"writ_policy_error 1", "writ_policy_sequence 2", `writ_journal_entries_total{code="",kind="command",type="admit"} 1`} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestAShutdownFinishesTheRequestInProgressAndUploadsItsDecision(t *testing.T) {
	control := newControlPlane(t)
	p := newSite(t, "writ.db", fromService, control.config(3600)).serve()
	p.open(500)

	address := strings.TrimPrefix(p.url, "http://")
	conn := testkit.Must(net.Dial("tcp", address))
	defer conn.Close()
	body, replies := admit("last-one", "g", "A", 5), bufio.NewReader(conn)
	fmt.Fprintf(conn, "POST /v1/missions/m/commands HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", address, agent, len(body))
	wantStatus := func(want int) {
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Fatalf("status %d, want %d", response.StatusCode, want)
		}
	}
	wantStatus(http.StatusContinue)
	p.terminate()
	testkit.Eventually(t, "new requests are turned away", func() bool { return !p.get("/readyz", "").ok() })
	fmt.Fprint(conn, body)
	wantStatus(http.StatusOK)
	p.wantCleanExit()
	if !strings.Contains(control.logs.String(), `"operationId":"last-one"`) {
		t.Errorf("the last decision was not uploaded: %s", control.logs.String())
	}
}

func TestTheServiceCallsNothingOutside(t *testing.T) {
	var called output
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&called, r.Method, r.Host, r.URL)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer outside.Close()
	env := []string{"NO_PROXY=", "no_proxy="}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "OPA_VERSION_CHECK_SERVICE_URL", "OPA_TELEMETRY_SERVICE_URL"} {
		env = append(env, name+"="+outside.URL)
	}
	p := newSite(t, "writ.db", fromFile, "").start(env, "serve", "-c", "config.yaml")
	p.awaitReady()
	p.open(500)
	p.get("/v1/data", host).want(404, "NOT_FOUND")
	p.terminate()
	p.wantCleanExit()
	if called.String() != "" {
		t.Errorf("the service called %s", called.String())
	}
}

func TestANewRequestIsAnnouncedToTheWebhook(t *testing.T) {
	var announced output
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = bufio.NewReader(r.Body).WriteTo(&announced) }))
	defer hook.Close()
	site := newSite(t, "writ.db", fromFile, fmt.Sprintf("    webhook: {url: %q, secret: \"${HOOK_SECRET}\"}\n", hook.URL))
	p := site.start([]string{"HOOK_SECRET=whsec_" + strings.Repeat("abcd", 10)}, "serve", "-c", "config.yaml")
	p.awaitReady()
	p.open(500)
	asked := p.command(agent, admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED").Requests[0]
	testkit.Eventually(t, "the announcement arrives", func() bool { return strings.Contains(announced.String(), asked.URL) })
}

func TestDevServersShareADirectoryAndTakeOverFromAKilledOne(t *testing.T) {
	site := site{t, t.TempDir()}
	read := func() (info struct {
		URL    string
		Tokens map[string]string
	}) {
		text, _ := os.ReadFile(filepath.Join(site.dir, "state", "dev.json"))
		_ = json.Unmarshal(text, &info)
		return info
	}
	first := site.start(nil, "serve", "--dev", "--dir", "state")
	tokens := read().Tokens
	first.post("/v1/missions", tokens["owner"], contract).want(201, "")

	second := site.start(nil, "serve", "--dev", "--dir", "state", "--listen", "127.0.0.1:0")
	if info := read(); info.URL != second.url || info.Tokens["owner"] != tokens["owner"] {
		t.Fatalf("dev.json names %s, want %s with the same tokens", info.URL, second.url)
	}
	second.command(tokens["owner"], grant("g", 500)).want(200, "")
	second.command(tokens["agent"], `{"type": "startRun", "runId": "r"}`).want(200, "")
	asked := second.command(tokens["agent"], admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED").Requests[0]

	second.kill()
	testkit.Eventually(t, "the first server takes dev.json over", func() bool { return read().URL == first.url })
	first.post("/v1/requests/"+asked.ID+"/approve", tokens["reviewer"], "").want(200, "")
	first.command(tokens["agent"], admit("op", "g", "A", 250)).want(200, "")
	first.terminate()
	first.wantCleanExit()
	if url := read().URL; url != "" {
		t.Errorf("dev.json still names %s", url)
	}
}
