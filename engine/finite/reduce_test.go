package finite_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A row plays commands on a mission that has run r and grant g. All but the last are accepted at
// time 100; the last, at the row's time, gets the code. The model checks each one's effect. A name
// with "before" has two faults, and shows which check comes first.
type row struct {
	name     string
	now      string
	code     finite.Code
	commands []obj
}

func gives(name string, code finite.Code, commands ...obj) row {
	return row{name, "100", code, commands}
}

func (r row) at(now string) row { r.now = now; return r }

func play(t *testing.T, rows ...row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			p, last := newPair(contract()), len(r.commands)-1
			p.given(t, "100", startRun(), grant())
			p.given(t, "100", r.commands[:last]...)
			p.expect(t, r.commands[last], r.now, r.code)
		})
	}
}

func TestRunCommands(t *testing.T) {
	second, suspend, fail := startRun("runId", "r2"), mission("SUSPENDED"), move("FAILED")
	play(t,
		gives("start just before the deadline", accepted, second).at("999"),
		gives("start at the deadline", "EXECUTION_BLOCKED", second).at("1000"),
		gives("start while suspended", "EXECUTION_BLOCKED", suspend, second),
		gives("start when closed", "EXECUTION_BLOCKED", fail, mission("CLOSED"), second),
		gives("start: used id before suspension", "DUPLICATE_ID", suspend, startRun()),
		gives("start with the longest id", accepted, startRun("runId", strings.Repeat("r", 256))),

		gives("continue while suspended and late", accepted, suspend, continueRun()).at("2000"),
		gives("continue no run", "NOT_FOUND", continueRun("runId", "x")),
		gives("continue: ended before used segment", "EXECUTION_BLOCKED", continueRun(), fail, continueRun()),
		gives("continue with the first segment", "DUPLICATE_ID", continueRun(), continueRun("segmentId", "r:segment:0")),
		gives("continue with an earlier segment", "DUPLICATE_ID", continueRun(), continueRun("segmentId", "s2"), continueRun()),
		gives("continue with names used elsewhere", accepted, second, continueRun("runId", "r2"), activatePlan("planId", "s"), continueRun()),

		gives("a segment and a plan with each other's first name", accepted, continueRun("segmentId", "initial"), activatePlan("planId", "r:segment:0")),

		gives("replan twice", accepted, activatePlan(), activatePlan("planId", "a", "expectedPlan", "p")),
		gives("replan: no run before suspension", "NOT_FOUND", suspend, activatePlan("runId", "x")),
		gives("replan: ended before conflict", "EXECUTION_BLOCKED", fail, activatePlan("expectedPlan", "x")),
		gives("replan while suspended", "EXECUTION_BLOCKED", suspend, activatePlan()),
		gives("replan: conflict before used plan", "REVISION_CONFLICT", activatePlan(), activatePlan()),
		gives("replan to the same plan", "DUPLICATE_ID", activatePlan(), activatePlan("expectedPlan", "p")),
		gives("replan to the first plan", "DUPLICATE_ID", activatePlan(), activatePlan("planId", "initial", "expectedPlan", "p")),

		gives("move no run", "NOT_FOUND", with(move("REJECTED"), "runId", "x")),
		gives("complete with a prepared attempt", "UNSETTLED_WORK", admit(), move("COMPLETED")),
		gives("complete with an unknown outcome", "UNSETTLED_WORK", admit(), dispatch(), settle("effect", "UNKNOWN"), move("COMPLETED")),
		gives("complete with a pending wait", "UNSETTLED_WORK", wait(), move("COMPLETED")),
		gives("complete when all is settled twice", accepted, admit(), notApplied(), notApplied(), wait(), resume(), resume(), move("COMPLETED")),
		gives("complete beside a busy run", accepted, second, admit("runId", "r2"), wait("runId", "r2"), move("COMPLETED")),
		gives("complete: bad move before unsettled work", "INVALID_TRANSITION", admit(), move("PAUSED"), move("COMPLETED")),
		gives("wait for nothing", "INVALID_WAIT", move("WAITING")),
		gives("wait for what has come", "INVALID_WAIT", wait(), resume(), move("WAITING")),
		gives("wait with an open attempt", "INVALID_WAIT", wait(), admit(), move("WAITING")),
		gives("wait: bad move before no wait", "INVALID_TRANSITION", move("PAUSED"), move("WAITING")),
	)
}

func TestEveryTransition(t *testing.T) {
	routes := map[string][]obj{
		"READY": nil, "RUNNING": {move("RUNNING")}, "WAITING": {wait("waitId", "w0"), move("WAITING")},
		"PAUSED": {move("PAUSED")}, "CANCELING": {move("PAUSED"), move("CANCELING")},
		"COMPLETED": {move("COMPLETED")}, "FAILED": {move("FAILED")}, "CANCELED": {move("CANCELED")},
	}
	for from, route := range routes {
		for _, to := range strings.Fields("READY RUNNING WAITING PAUSED CANCELING COMPLETED FAILED CANCELED REJECTED") {
			r := gives(from+" to "+to, finite.ErrInvalidTransition, route...)
			if oneOf(to, moves[from]) {
				r.code = accepted
				if to == "WAITING" {
					r.commands = append(r.commands, wait())
				}
			}
			r.commands = append(r.commands, move(to))
			play(t, r)
		}
	}
}

func TestMissionStateCommand(t *testing.T) {
	fail, closeIt, free := move("FAILED"), mission("CLOSED"), admit("amount", "0")
	play(t,
		gives("open again", accepted, mission("OPEN")),
		gives("suspend with work in flight", accepted, admit(), dispatch(), mission("SUSPENDED")),
		gives("close", accepted, admit(), dispatch(), settle(), move("COMPLETED"), closeIt),
		gives("close twice", "EXECUTION_BLOCKED", fail, closeIt, closeIt),
		gives("reopen", "EXECUTION_BLOCKED", fail, closeIt, mission("OPEN")),
		gives("close with a live run", "UNSETTLED_WORK", closeIt),
		gives("close with a paused run", "UNSETTLED_WORK", move("PAUSED"), closeIt),
		gives("close after an attempt that was never dispatched", accepted, admit(), notApplied(), fail, closeIt),
		gives("close with a reservation", "UNSETTLED_WORK", admit(), fail, closeIt),
		gives("close with a free effect unknown", "UNSETTLED_WORK", free, dispatch(), fail, closeIt),
		gives("close with a free attempt prepared", accepted, free, fail, closeIt),
		gives("close once the unknown is known", accepted, free, dispatch(), settle("effect", "UNKNOWN"), settle("effect", "UNKNOWN"), fail, notApplied(), closeIt),
	)
}

func TestABlockedMissionSaysTheWayForward(t *testing.T) {
	for state, remedy := range map[string]string{"SUSPENDED": "reopen it", "CLOSED": "a new one"} {
		p := newPair(contract())
		p.given(t, "100", mission(state))
		expectCode(t, state, p.core.ApplyJSON(encode(startRun()), finite.Q(100)), "EXECUTION_BLOCKED", state, remedy)
	}
}

func TestAuthorityCommands(t *testing.T) {
	root := func(pairs ...any) obj { return grant(append([]any{"id", "g2"}, pairs...)...) }
	play(t,
		gives("all of the contract", accepted, root("actions", set("write", "read"), "resources", set("wiki", "doc"))),
		gives("used id before profile", "DUPLICATE_ID", grant("profile", "other")),
		gives("profile before contract", "AUTHORITY_INDETERMINATE", root("profile", "other", "limit", "101")),
		gives("empty interval before contract", "AUTHORITY_INDETERMINATE", root("notBefore", "1000", "limit", "101")),
		gives("shortest interval", accepted, root("notBefore", "999")),
		gives("action outside the contract", "AUTHORITY_DENIED", root("actions", set("write", "drop"))),
		gives("resource outside the contract", "AUTHORITY_DENIED", root("resources", set("doc", "vault"))),
		gives("limit over the budget", "AUTHORITY_DENIED", root("limit", "101")),
		gives("expiry after the deadline", "AUTHORITY_DENIED", root("expiresAt", "1001")),
		gives("contract before parent", "AUTHORITY_DENIED", child("parentId", "x", "limit", "101")),
		gives("no parent", "NOT_FOUND", child("parentId", "x")),
		gives("its own parent", "NOT_FOUND", child("parentId", "child")),
		gives("child wider than its parent", "AUTHORITY_DENIED", child("actions", set("read"))),
		gives("child of a revoked grant", "AUTHORITY_DENIED", revokeGrant(), child()),
		gives("grandchild of a revoked grant", "AUTHORITY_DENIED", child(), revokeGrant(), child("id", "c2", "parentId", "child", "depth", "0")),
		gives("revoke twice", accepted, revokeGrant(), revokeGrant()),
		gives("revoke no grant", "NOT_FOUND", revokeGrant("grantId", "x")),
		gives("revoking a child spares its parent", accepted, child(), revokeGrant("grantId", "child"), admit()),
		gives("approve: used id before no run", "DUPLICATE_ID", approve(), approve("runId", "x")),
		gives("approve for no run", "NOT_FOUND", approve("runId", "x")),
		gives("withdraw twice", accepted, approve(), withdrawApproval(), withdrawApproval()),
		gives("withdraw no approval", "NOT_FOUND", withdrawApproval()),
	)
}

func TestGuarantee3AChildOnlyNarrows(t *testing.T) {
	parent := grantRecord("notBefore", "10", "actions", set("read", "write"))
	equal := with(parent, "id", "child", "parentId", "g", "depth", "1")
	for name, c := range map[string]struct {
		parent, child obj
		want          finite.Containment
	}{
		"equal but for depth": {parent, equal, "CONTAINED"},
		"narrower":            {parent, with(equal, "actions", set(), "limit", "0", "notBefore", "998", "expiresAt", "999"), "CONTAINED"},
		"parent's profile":    {with(parent, "profile", "x", "canDelegate", false), equal, "INDETERMINATE"},
		"child's profile":     {parent, with(equal, "profile", "x", "limit", "101"), "INDETERMINATE"},
		"not delegable":       {with(parent, "canDelegate", false), equal, "NOT_CONTAINED"},
		"another parent":      {parent, with(equal, "parentId", "x"), "NOT_CONTAINED"},
		"no parent":           {parent, with(equal, "parentId", absent{}), "NOT_CONTAINED"},
		"same depth":          {parent, with(equal, "depth", "2"), "NOT_CONTAINED"},
		"another action":      {parent, with(equal, "actions", set("read", "Write")), "NOT_CONTAINED"},
		"another resource":    {parent, with(equal, "resources", set("doc ")), "NOT_CONTAINED"},
		"starts earlier":      {parent, with(equal, "notBefore", "9"), "NOT_CONTAINED"},
		"ends later":          {parent, with(equal, "expiresAt", "1001"), "NOT_CONTAINED"},
		"empty interval":      {parent, with(equal, "expiresAt", "10"), "NOT_CONTAINED"},
		"greater limit":       {parent, with(equal, "limit", "101"), "NOT_CONTAINED"},
	} {
		if got, why := testkit.Must(finite.ParseGrant(encode(c.parent))).Contains(testkit.Must(finite.ParseGrant(encode(c.child)))); got != c.want {
			t.Errorf("%s: %s (%s), want %s", name, got, why, c.want)
		}
	}
}

func TestAttemptCommands(t *testing.T) {
	unknown := settle("effect", "UNKNOWN", "actualCost", "99")
	play(t,
		gives("retry no operation", "NOT_FOUND", retry("policy", "DENY")),
		gives("retry: prepared before authority", "UNSAFE_RETRY", admit(), retry("policy", "DENY")),
		gives("retry in flight", "UNSAFE_RETRY", admit(), dispatch(), retry()),
		gives("retry an unknown outcome", "UNSAFE_RETRY", admit(), dispatch(), unknown, retry()),
		gives("retry what was applied", "UNSAFE_RETRY", admit(), dispatch(), settle(), retry()),
		gives("retry: unsafe before limit", "UNSAFE_RETRY", admit(), notApplied(), retry(), retry("attemptId", "a3")),
		gives("retry past the limit", "RETRY_LIMIT", admit(), notApplied(), retry(), notApplied("attemptId", "a2"), retry("attemptId", "a3")),
		gives("retry in a new segment, then dispatch", accepted, admit(), continueRun(), notApplied(), retry(), dispatch("attemptId", "a2")),
		gives("an old result repeated does not free a retry", "UNSAFE_RETRY", admit(), notApplied(), retry(), dispatch("attemptId", "a2"), notApplied(), retry("attemptId", "a3")),

		gives("dispatch no attempt", "NOT_FOUND", dispatch("policy", "DENY")),
		gives("dispatch twice", "ATTEMPT_STATE", admit(), dispatch("nodeId", "n"), dispatch()),
		gives("dispatch an unknown outcome", "ATTEMPT_STATE", admit(), dispatch(), unknown, dispatch()),
		gives("dispatch: settled before fenced off", "ATTEMPT_STATE", admit(), notApplied(), continueRun(), dispatch()),

		gives("settle no attempt", "NOT_FOUND", settle()),
		gives("settle: prepared before cost", "ATTEMPT_STATE", admit(), settle("actualCost", "11")),
		gives("settle a prepared attempt as unknown", "ATTEMPT_STATE", admit(), unknown),
		gives("settle a prepared attempt above its amount", "EXPOSURE_EXCEEDED", admit(), notApplied("actualCost", "11")),
		gives("settle above the amount", "EXPOSURE_EXCEEDED", admit(), dispatch(), settle("actualCost", "11")),
		gives("settle below the amount", accepted, child(), admit("grantId", "child"), dispatch(), unknown, settle("actualCost", "9")),
		gives("settle when all authority is gone", accepted, admit(), dispatch(), revokeGrant(), continueRun(), move("FAILED"), mission("SUSPENDED"), settle()).at("2000"),
		gives("settle twice", accepted, admit(), dispatch(), settle(), settle()),
		gives("settle: other cost before exposure", "RESULT_CONFLICT", admit(), dispatch(), settle(), settle("actualCost", "11")),
		gives("settle with another effect", "RESULT_CONFLICT", admit(), dispatch(), settle(), notApplied("actualCost", "10")),
		gives("settle back to unknown", "RESULT_CONFLICT", admit(), dispatch(), settle(), settle("effect", "UNKNOWN")),
	)
}

func TestWaitCommands(t *testing.T) {
	fail, waiting, other := move("FAILED"), move("WAITING"), wait("waitId", "w2")
	foreign, both := wait("runId", "r2", "waitId", "w2"), set("w", "w2")
	joinAny := join("waitIds", both, "mode", "ANY")
	play(t,
		gives("wait: no run before used id", "NOT_FOUND", wait(), wait("runId", "x")),
		gives("wait: ended before used id", "EXECUTION_BLOCKED", wait(), fail, wait()),
		gives("wait: used id before deadline", "DUPLICATE_ID", wait(), wait("deadline", "1")),
		gives("wait until now", "DEADLINE", wait("deadline", "100")),
		gives("wait a moment", accepted, wait("deadline", "101", "context", attribution())),
		gives("wait until the deadline", accepted, wait("deadline", "1000")),
		gives("wait past the deadline", "DEADLINE", wait("deadline", "1001")),

		gives("resume no wait", "NOT_FOUND", resume()),
		gives("resume: ended before correlation", "EXECUTION_BLOCKED", wait(), fail, resume("correlation", "x")),
		gives("resume: correlation before expiry", "CORRELATION_MISMATCH", wait(), resume("correlation", "x")).at("500"),
		gives("resume just in time", accepted, wait(), resume()).at("499"),
		gives("resume at its deadline", "WAIT_EXPIRED", wait(), resume()).at("500"),
		gives("resume again, late and ended", accepted, wait(), resume(), fail, resume()).at("500"),
		gives("resume again with another correlation", "CORRELATION_MISMATCH", wait(), resume(), resume("correlation", "x")),
		gives("resume a canceled wait", "WAIT_EXPIRED", wait(), other, waiting, resume(), joinAny, resume("waitId", "w2")),

		gives("join no run", "NOT_FOUND", join("runId", "x", "waitIds", set())),
		gives("join: not waiting before no ids", "EXECUTION_BLOCKED", join("waitIds", set())),
		gives("join no ids", "INVALID_JOIN", wait(), waiting, join("waitIds", set())),
		gives("join: no wait before foreign wait", "NOT_FOUND", startRun("runId", "r2"), foreign, wait(), waiting, join("waitIds", set("w2", "x"))),
		gives("join: foreign wait before pending", "INVALID_JOIN", startRun("runId", "r2"), foreign, wait(), waiting, join("waitIds", both)),
		gives("join all with one pending", "JOIN_PENDING", wait(), other, waiting, resume(), join("waitIds", both)),
		gives("join any with all pending", "JOIN_PENDING", wait(), other, waiting, joinAny),
		gives("join all with one canceled", "JOIN_PENDING", wait(), other, waiting, resume(), joinAny, wait("waitId", "w3"), waiting, join("waitIds", both)),
		gives("join any, then complete", accepted, wait(), other, waiting, resume(), joinAny, move("COMPLETED")),
		gives("join any cancels a wait only once", "UNSETTLED_WORK", wait(), other, waiting, resume(), joinAny, wait("waitId", "w3"), waiting, joinAny, move("COMPLETED")),
		gives("join leaves unnamed waits pending", "UNSETTLED_WORK", wait(), other, waiting, resume(), join(), move("COMPLETED")),
	)
}

func TestAssessmentCommands(t *testing.T) {
	found := func(built, tested string) obj { return verify("results", obj{"built": built, "tested": tested}) }
	play(t,
		gives("verify: no run before criteria", "NOT_FOUND", verify("runId", "x", "results", obj{})),
		gives("verify: criteria before used revision", "CRITERIA_MISMATCH", verify(), verify("results", obj{"built": "PASS"})),
		gives("verify another criterion", "CRITERIA_MISMATCH", verify("results", obj{"built": "PASS", "x": "PASS"})),
		gives("verify one criterion more", "CRITERIA_MISMATCH", verify("results", obj{"built": "PASS", "tested": "PASS", "x": "PASS"})),
		gives("verify an earlier revision", "DUPLICATE_ID", verify(), verify("revision", "v2"), verify()),
		gives("verify another run's revision", accepted, startRun("runId", "r2"), verify("runId", "r2"), verify()),
		gives("verify replaces everything", accepted, verify(), accept("context", attribution()), invalidate(), verify("revision", "v2")),

		gives("accept no assessment", "NOT_FOUND", accept()),
		gives("accept: revision before result", "REVISION_CONFLICT", found("FAIL", "PASS"), accept("verificationRevision", "v0")),
		gives("accept a failure", "VERIFICATION_NOT_PASSED", found("INCONCLUSIVE", "FAIL"), accept()),
		gives("accept what is inconclusive", "VERIFICATION_NOT_PASSED", found("PASS", "INCONCLUSIVE"), accept()),
		gives("accept without evidence", "VERIFICATION_NOT_PASSED", verify("evidence", set()), accept()),
		gives("accept what was invalidated", "VERIFICATION_NOT_PASSED", verify(), invalidate(), accept()),
		gives("defer and reject a failure", accepted, found("FAIL", "INCONCLUSIVE"), accept("decision", "DEFERRED"), accept("decision", "REJECTED")),

		gives("invalidate no assessment", "NOT_FOUND", invalidate()),
		gives("invalidate keeps a rejection", accepted, verify(), accept("decision", "REJECTED"), invalidate()),
	)
}
