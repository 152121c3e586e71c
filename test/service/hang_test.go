package service_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

// hangingServices are a status, log and webhook server that never answers, and that OPA never gives up on.
func hangingServices(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`    webhook: {url: %q, secret: %s}
services: {control: {url: %[1]q, response_header_timeout_seconds: 3600}}
decision_logs: {service: control, reporting: {min_delay_seconds: 1, max_delay_seconds: 1}}
status: {service: control}
`, server.URL, strings.Repeat("abcd", 10))
}

func wantReleases(site site, p *process) {
	p.open(500)
	p.command(agent, admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED")
	for sequence := uint64(2); sequence < 6; sequence++ {
		site.write("bundle.tar.gz", release(signingKey, sequence))
		testkit.Eventually(site.t, "the release is in force", func() bool {
			return strings.Contains(p.get("/metrics", host).text, fmt.Sprintln("writ_policy_sequence", sequence))
		})
	}
}

func TestServersThatHangHoldUpNoReleaseAndNoShutdown(t *testing.T) {
	site := newSite(t, "writ.db", fromFile, hangingServices(t))
	p := site.serve()
	wantReleases(site, p)
	p.terminate()
	p.wantCleanExit()
}

func TestInsideOPAServersThatHangHoldUpNoReleaseAndNoHealthCheck(t *testing.T) {
	site := newSite(t, "writ.db", fromFile, hangingServices(t))
	p, opa := runOPA(site)
	wantReleases(site, p)
	opa.get("/health?plugins", "").want(200, "")
}
