package service_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

// A controlPlane serves a bundle, and takes decision logs and status, from a caller with its token.
type controlPlane struct {
	url          string
	logs, status output
	unchanged    atomic.Int64
}

const fromService = "service: control, resource: bundles/writ.tar.gz, poll_seconds: 1"

func newControlPlane(t *testing.T) *controlPlane {
	c, archive := &controlPlane{}, release(signingKey, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer control-secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/bundles/writ.tar.gz" && r.Header.Get("If-None-Match") == `"1"`:
			c.unchanged.Add(1)
			w.WriteHeader(http.StatusNotModified)
		case r.URL.Path == "/bundles/writ.tar.gz":
			w.Header().Set("ETag", `"1"`)
			_, _ = w.Write(archive)
		case r.URL.Path == "/logs":
			_, _ = io.Copy(&c.logs, testkit.Must(gzip.NewReader(r.Body)))
		case strings.HasPrefix(r.URL.Path, "/status"):
			_, _ = io.Copy(&c.status, r.Body)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *controlPlane) config(uploadSeconds int) string {
	return fmt.Sprintf(`services:
  control: {url: %q, credentials: {bearer: {token: control-secret}}}
decision_logs: {service: control, reporting: {min_delay_seconds: %[2]d, max_delay_seconds: %[2]d}}
status: {service: control}
`, c.url, uploadSeconds)
}

// opaCommand returns the manual's command, on a socket, and a client of OPA's own API.
func opaCommand(site site, flags ...string) ([]string, api) {
	// A test's own directory has too long a name for a socket.
	dir := testkit.Must(os.MkdirTemp("", "opa"))
	site.t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "api")
	opa := newAPI(site.t, "http://localhost")
	opa.client.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	return append([]string{"opa", "run", "--server", "-c", "config.yaml", "--addr", "unix://" + socket}, flags...), opa
}

// versionServer keeps a version check, should there be one, on this machine.
func versionServer(t *testing.T) (env []string, asked *atomic.Int64) {
	asked = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	t.Cleanup(server.Close)
	return []string{"OPA_VERSION_CHECK_SERVICE_URL=" + server.URL, "OPA_TELEMETRY_SERVICE_URL=" + server.URL}, asked
}

// runOPA returns the process and OPA's own API.
func runOPA(site site, flags ...string) (*process, api) {
	args, opa := opaCommand(site, flags...)
	env, _ := versionServer(site.t)
	p := site.start(append(env, "SECRET=hidden"), args...)
	p.awaitReady()
	testkit.Eventually(site.t, "OPA's plugins are healthy", func() bool { return opa.get("/health?plugins", "").ok() })
	return p, opa
}

// operator is the token that OPA's API takes with the flags from authorization.
const operator = "operator-token"

func authorization(site site) []string {
	site.write("authz.rego", []byte("package system.authz\n\ndefault allow := false\n\nallow if input.path == [\"health\"]\n\nallow if input.identity == \""+operator+"\"\n"))
	return []string{"--authentication=token", "--authorization=basic", "authz.rego"}
}

func TestThePluginDecidesInsideOPAAndDeliversDecisionLogsAndStatus(t *testing.T) {
	control := newControlPlane(t)
	p, _ := runOPA(newSite(t, "writ.db", fromService, control.config(1)))
	p.open(10000)
	p.command(agent, admit("small", "g", "card-4111", 7)).want(200, "")
	asked := p.command(agent, admit("large", "g", "card-4111", 250)).want(403, "APPROVAL_REQUIRED").Requests[0]
	p.post("/v1/requests/"+asked.ID+"/reject", reviewer, `{"reason": "card-4111 is stolen"}`).want(200, "")
	p.command(agent, admit("again", "g", "card-4111", 250)).want(403, "APPROVAL_REJECTED")

	testkit.Eventually(t, "the decision log arrives", func() bool { return strings.Contains(control.logs.String(), "APPROVAL_REJECTED") })
	logs := control.logs.String()
	for _, part := range []string{
		`"decision_id":"m:4"`, `"path":"writ/decision"`, `"bundles":{"writ":{"revision":"release-1@`, `"operationId":"small"`,
		`"capability":"refund"`, `"allowed":true`, `"allowed":false`, `"code":"APPROVAL_REQUIRED"`, `"type":"reject"`,
	} {
		if !strings.Contains(logs, part) {
			t.Errorf("the decision log lacks %s:\n%s", part, logs)
		}
	}
	if strings.Contains(logs+p.log.String(), "card-4111") {
		t.Errorf("a payload is in a log:\n%s", logs)
	}
	testkit.Eventually(t, "the status arrives", func() bool {
		status := control.status.String()
		return strings.Contains(status, `"writ":{"state":"OK","message":"policy release-1@`) && strings.Contains(status, `"active_revision":"release-1@`)
	})
	if status := control.status.String(); strings.Contains(status, "bundle_error") {
		t.Errorf("a good start is reported as an error: %s", status)
	}
	testkit.Eventually(t, "a poll has the bundle's etag", func() bool { return control.unchanged.Load() > 0 })
	p.terminate()
	p.wantCleanExit()
}

func TestAStrangerAtOPAsAPICannotTouchDecisionLogsOrSeeTheHost(t *testing.T) {
	for name, flags := range map[string][]string{"by default": nil, "with authentication alone": {"--authentication=token"}} {
		t.Run(name, func(t *testing.T) {
			var called atomic.Bool
			inside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { called.Store(true) }))
			defer inside.Close()
			control := newControlPlane(t)
			p, opa := runOPA(newSite(t, "${SECRET}.db", fromFile, control.config(1)), flags...)
			for _, r := range []reply{
				opa.send(http.MethodPut, "/v1/policies/quiet", "", "package system.log\n\ndrop := true\n"),
				opa.send(http.MethodPut, "/v1/data/system/log/mask", "", `["/input"]`),
				opa.post("/v1/data/writ/decision", "", `{"input": "forged"}`),
				opa.post("/v1/query", "", `{"query": "x := opa.runtime()"}`),
				opa.get("/v1/query?q=x:=opa.runtime()", ""),
				opa.send(http.MethodPut, "/v1/policies/call", "", fmt.Sprintf("package call\n\nout := http.send({`method`: `GET`, `url`: %q})", inside.URL)),
				opa.get("/v1/data/call/out", ""),
				opa.post("/v1/compile", "", `{"query": "input.x = opa.runtime()", "options": {"nondeterministicBuiltins": true}}`),
				opa.get("/v1/config", ""),
			} {
				if r.status != http.StatusForbidden || !strings.Contains(r.text, "--authorization") {
					t.Errorf("got %d %.100s", r.status, r.text)
				}
			}
			opa.get("/metrics", "").want(200, "")
			p.open(10000)
			testkit.Eventually(t, "the decision log arrives", func() bool { return strings.Contains(control.logs.String(), "startRun") })
			if logs := control.logs.String(); !strings.Contains(logs, `"id":"olga"`) || strings.Contains(logs, "forged") || called.Load() {
				t.Errorf("a request was made: %t; the decision log has %s", called.Load(), logs)
			}
		})
	}
}

func TestInsideOPAAServiceThatCannotStartSaysWhy(t *testing.T) {
	site := newSite(t, "absent/writ.db", fromFile, "")
	args, _ := opaCommand(site, "--skip-version-check")
	p := site.spawn(nil, args...)
	if <-p.exited; !strings.Contains(p.log.String(), "absent/writ.db") {
		t.Error("the cause is not shown")
	}
}

func TestOPAWithoutThePluginKeepsItsAPIAndAsksForNoVersion(t *testing.T) {
	site := site{t, t.TempDir()}
	site.write("config.yaml", []byte("labels: {team: a}\n"))
	args, opa := opaCommand(site)
	env, asked := versionServer(t)
	p := site.spawn(env, args...)
	testkit.Eventually(t, "OPA listens", func() bool { return opa.get("/health", "").ok() })
	opa.send(http.MethodPut, "/v1/policies/a", "", "package a\n\nb := true\n").want(200, "")
	p.terminate()
	<-p.exited
	if asked.Load() > 0 {
		t.Error("OPA asked for its latest version")
	}
}

func TestGuarantee8NothingWrittenToOPAChangesADecision(t *testing.T) {
	site := newSite(t, "writ.db", fromFile, "")
	p, opa := runOPA(site, authorization(site)...)
	p.open(10000)
	opa.get("/v1/data", "").want(401, "unauthorized")
	opa.send(http.MethodPut, "/v1/data/system/bundles", operator, `{}`).want(204, "")
	opa.send(http.MethodPut, "/v1/data/writ/checks", operator, `{"refund": {}}`).want(204, "")
	opa.send(http.MethodPut, "/v1/data/writ/permissions", operator, `{"orders": {"owners": ["support"]}}`).want(204, "")
	opa.send(http.MethodPut, "/v1/policies/open", operator, "package writ\n\ndecision := {\"policy\": \"ALLOW\"}\n").want(200, "")
	if theirs := opa.get("/v1/data/writ/decision", operator).want(200, ""); !strings.Contains(theirs.text, "ALLOW") {
		t.Fatalf("OPA did not take the writes: %s", theirs.text)
	}
	p.command(agent, grant("mine", 10)).want(403, "AUTHORITY_DENIED")
	p.command(agent, admit("op", "g", "A", 6000)).want(403, "AUTHORITY_DENIED")
	p.command(agent, admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED")
	p.command(owner, grant("more", 10)).want(200, "")
}
