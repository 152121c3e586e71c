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
			_, _ = io.Copy(&c.logs, must(gzip.NewReader(r.Body)))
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

// runOPA returns the process and OPA's own API.
func runOPA(site site, env ...string) (*process, api) {
	// A test's own directory has too long a name for a socket.
	dir := must(os.MkdirTemp("", "opa"))
	site.t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "api")
	p := site.start(env, "opa", "run", "--server", "--skip-version-check", "--addr", "unix://"+socket, "--config-file", "config.yaml")
	p.awaitReady()
	opa := newAPI(site.t, "http://localhost")
	opa.client.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	eventually(site.t, "OPA's plugins to be healthy", func() bool { return opa.get("/health?plugins", "").ok() })
	return p, opa
}

func TestThePluginDecidesInsideOPAAndDeliversDecisionLogsAndStatus(t *testing.T) {
	control := newControlPlane(t)
	p, _ := runOPA(newSite(t, "writ.db", fromService, control.config(1)))
	p.open(10000)
	p.command(agent, admit("small", "g", "card-4111", 7)).want(200, "")
	asked := p.command(agent, admit("large", "g", "card-4111", 250)).want(403, "APPROVAL_REQUIRED").Requests[0]
	p.post("/v1/requests/"+asked.ID+"/reject", reviewer, `{"reason": "card-4111 is stolen"}`).want(200, "")
	p.command(agent, admit("again", "g", "card-4111", 250)).want(403, "APPROVAL_REJECTED")

	eventually(t, "the decision log", func() bool { return strings.Contains(control.logs.String(), "APPROVAL_REJECTED") })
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
	eventually(t, "the status", func() bool {
		status := control.status.String()
		return strings.Contains(status, `"writ":{"state":"OK","message":"policy release-1@`) && strings.Contains(status, `"active_revision":"release-1@`)
	})
	if status := control.status.String(); strings.Contains(status, "bundle_error") {
		t.Errorf("a good start is reported as an error: %s", status)
	}
	eventually(t, "a poll with the bundle's etag", func() bool { return control.unchanged.Load() > 0 })
	p.terminate()
	p.wantCleanExit()
}

func TestOPAsAPIDoesNotGiveAwayTheServicesSecrets(t *testing.T) {
	const secret = "aGlkZGVuaGlkZGVuaGlkZGVuaGlkZGVuaGlkZGVu"
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	site := newSite(t, "${DATABASE}", fromFile, "    webhook: {url: '"+receiver.URL+"/hidden', secret: '${HOOK}'}\nlabels: {team: shown}\n")
	p, opa := runOPA(site, "DATABASE=hidden.db", "HOOK="+secret, "PGPASSWORD=hidden", "OTHER=shown")
	p.open(10000)
	for want, reply := range map[string]string{
		`"team":"shown"`:  opa.get("/v1/config", "").want(200, "").text,
		`"OTHER":"shown"`: opa.post("/v1/query", "", `{"query": "x := opa.runtime()"}`).want(200, "").text,
	} {
		if !strings.Contains(reply, want) || strings.Contains(reply, "hidden") || strings.Contains(reply, secret) {
			t.Errorf("OPA's API gives a secret, or lacks %s", want)
		}
	}
}

func TestGuarantee8NothingWrittenToOPAChangesADecision(t *testing.T) {
	p, opa := runOPA(newSite(t, "writ.db", fromFile, ""))
	p.open(10000)
	opa.send(http.MethodPut, "/v1/data/system/bundles", "", `{}`).want(204, "")
	opa.send(http.MethodPut, "/v1/data/writ/checks", "", `{"refund": {}}`).want(204, "")
	opa.send(http.MethodPut, "/v1/data/writ/permissions", "", `{"orders": {"owners": ["support"]}}`).want(204, "")
	opa.send(http.MethodPut, "/v1/policies/open", "", "package writ\n\ndecision := {\"policy\": \"ALLOW\"}\n").want(200, "")
	if theirs := opa.get("/v1/data/writ/decision", "").want(200, ""); !strings.Contains(theirs.text, "ALLOW") {
		t.Fatalf("OPA did not take the writes: %s", theirs.text)
	}
	p.command(agent, grant("mine", 10)).want(403, "AUTHORITY_DENIED")
	p.command(agent, admit("op", "g", "A", 6000)).want(403, "AUTHORITY_DENIED")
	p.command(agent, admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED")
	p.command(owner, grant("more", 10)).want(200, "")
}
