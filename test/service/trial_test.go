package service_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee8TryingAPolicyLeavesALiveStoreAlone(t *testing.T) {
	scenario := testkit.Must(filepath.Abs("../../examples/refunds.yaml"))
	site := newSite(t, "writ.db", fromFile, "")
	site.write("candidate.tar.gz", release(signingKey, 9))
	p := site.serve()
	try := func(want int, args ...string) string {
		t.Helper()
		trial := site.spawn(nil, args...)
		if <-trial.exited; trial.cmd.ProcessState.ExitCode() != want {
			t.Errorf("writ %v: %v, want status %d", args, trial.cmd.ProcessState, want)
		}
		return trial.log.String()
	}
	try(2, "run", scenario, "--db", "writ.db", "--policy", "candidate.tar.gz", "--key", "key.pem")
	if said := try(2, "run", scenario, "--db", "writ.db"); !strings.Contains(said, "writ replay") {
		t.Errorf("the way forward is missing: %.300s", said)
	}
	try(0, "replay", "--db", "writ.db", "--policy", "candidate.tar.gz", "--key", "key.pem")
	try(0, "bundle", "verify", "candidate.tar.gz", "--key", "key.pem")
	p.get("/v1/missions/support-day", host).want(404, "NOT_FOUND")

	p.kill()
	site.write("bundle.tar.gz", release(signingKey, 2))
	p = site.serve()
	testkit.Eventually(t, "the next release is in force", func() bool { return strings.Contains(p.get("/metrics", host).text, "writ_policy_sequence 2\n") })

	// A development store has no bundle, and at first no mission.
	dev := site.start(nil, "serve", "--dev", "--dir", "state")
	try(2, "run", scenario, "--db", "state/writ.db")
	dev.post("/v1/missions", devTokens(site).Owner, contract).want(201, "")
	try(2, "run", scenario, "--db", "state/writ.db")
}
