package finite_test

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// A generator draws commands that mostly suit the model's state, so that missions get far, and
// that now and then miss by one field.
type generator struct {
	t     *rapid.T
	model *model
	// unit scales every amount, so that some missions count beyond 64 bits.
	unit  *big.Int
	now   int
	names int
}

// below draws evenly from [0, n). rapid's own ranges favour their ends, which would make faults common.
func below(t *rapid.T, n int) int {
	drawn := 0
	for _, bit := range sevenBits.Draw(t, "bits") {
		drawn *= 2
		if bit {
			drawn++
		}
	}
	return drawn * n / 128
}

var sevenBits = rapid.SliceOfN(rapid.Bool(), 7, 7)

func pick[T any](t *rapid.T, choices ...T) T { return choices[below(t, len(choices))] }

func (g *generator) word(words string) string { return pick(g.t, strings.Fields(words)...) }
func (g *generator) oneIn(n int) bool         { return below(g.t, n) == n-1 }

func (g *generator) usually(right any, wrong ...any) any {
	if g.oneIn(20) {
		return pick(g.t, wrong...)
	}
	return right
}

func (g *generator) amount(choices ...int64) string {
	return new(big.Int).Mul(g.unit, big.NewInt(pick(g.t, choices...))).String()
}

// existing usually names a record that suits, else any record or none.
func (g *generator) existing(records table, suits func(obj) bool) string {
	ids := slices.Sorted(maps.Keys(records))
	suitable := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !suits(records[id]) })
	if len(suitable) > 0 && !g.oneIn(8) {
		return pick(g.t, suitable...)
	}
	return pick(g.t, append(ids, "missing")...)
}

func anyRecord(obj) bool { return true }

func where(field, values string) func(obj) bool {
	return func(record obj) bool { return oneOf(record[field], values) }
}

func (g *generator) unused(records table) string {
	if g.oneIn(16) {
		return g.existing(records, anyRecord)
	}
	g.names++
	return "id" + digits(g.names)
}

func (g *generator) run() string {
	return g.existing(g.model.runs, func(run obj) bool { return !ended(run) })
}

func (g *generator) soon() string { return digits(g.now + pick(g.t, 30, 30, 30, 10, 3, 1, 0)) }

func (g *generator) verdict(c obj) obj {
	return with(c, "authorizationCheckedAt", g.usually(digits(g.now), digits(g.now+1), digits(g.now-10), digits(g.now-11)),
		"policy", g.usually("ALLOW", "DENY", "INDETERMINATE"), "mandatoryChecksOk", g.usually(true, false))
}

func (g *generator) grant() obj {
	record := grantRecord("id", g.unused(g.model.grants), "expiresAt", g.usually(g.model.contract["deadline"], g.soon(), "5000"),
		"notBefore", g.usually("0", g.soon(), "5000"), "limit", g.amount(100, 100, 60, 60, 30, 30, 10, 101), "depth", "3",
		"actions", g.usually(set("write"), set("read", "write"), set(), set("drop")), "canDelegate", g.usually(true, false),
		"resources", g.usually(set("doc"), set("wiki", "doc"), set("vault")), "profile", g.usually("finite-v1", "other"))
	if len(g.model.grants) > 0 && !g.oneIn(3) {
		parent := g.existing(g.model.grants, anyRecord)
		record["parentId"], record["depth"] = parent, digits(max(0, 3-g.generation(parent)+g.usually(0, 1).(int)))
	}
	return obj{"type": "grant", "grant": record}
}

func (g *generator) generation(grantID string) int {
	if g.model.grants[grantID] == nil {
		return 1
	}
	return len(g.model.chain(grantID))
}

func (g *generator) admit() obj {
	m := g.model
	c := admit("runId", g.existing(m.runs, where("state", "READY RUNNING")), "operationId", g.unused(m.operations),
		"attemptId", g.unused(m.attempts), "grantId", g.existing(m.grants, func(r obj) bool { return r["revoked"] == false }),
		"subject", g.usually("agent", "other"), "amount", g.amount(0, 1, 10, 10, 10, 20, 30, 70),
		"action", g.usually(action(), action("capability", "read"), action("resource", "wiki"), action("payload", obj{})))
	if m.contract["requiresApproval"] == true || g.oneIn(4) {
		c = with(c, "approvalId", g.usually(g.existing(m.approvals, func(a obj) bool { return a["runId"] == c["runId"] }), absent{}))
	}
	return g.verdict(c)
}

func (g *generator) join() obj {
	run, ids := g.existing(g.model.runs, where("state", "WAITING")), set()
	for range pick(g.t, 0, 1, 2, 2, 3) {
		if id := g.existing(g.model.waits, where("runId", run)); !has(ids, id) {
			ids = append(ids, id)
		}
	}
	return join("runId", run, "waitIds", ids, "mode", g.word("ALL ANY"))
}

// kinds lists the command types, each as often as it should be drawn.
const kinds = `startRun continueRun activatePlan missionState grant grant grant revokeGrant approve approve withdrawApproval
	admit admit admit admit admit admit retry retry retry retry dispatch dispatch dispatch settle settle settle settle settle
	wait wait resume resume join join transition transition transition transition verify verify accept invalidate`

func (g *generator) command(kind string) obj {
	m := g.model
	switch kind {
	case "startRun":
		return startRun("runId", g.unused(m.runs))
	case "continueRun":
		run := g.run()
		return continueRun("runId", run, "segmentId", g.word("s1 s2 s3 p1 "+run+":segment:0"))
	case "activatePlan":
		return activatePlan("runId", g.run(), "planId", g.word("p1 p2 s1 initial"), "expectedPlan", g.word("initial initial p1"))
	case "missionState":
		return mission(g.word("OPEN OPEN OPEN SUSPENDED CLOSED CLOSED"))
	case "grant":
		return g.grant()
	case "revokeGrant":
		return revokeGrant("grantId", g.existing(m.grants, func(r obj) bool { return r["parentId"] != nil }))
	case "approve":
		return approve("id", g.unused(m.approvals), "runId", g.run(), "expiresAt", g.usually("5000", g.soon()),
			"uses", g.word("1 2 5 5 0"), "fingerprint", g.usually(writeDoc, fingerprint(action("payload", obj{}))))
	case "withdrawApproval":
		return withdrawApproval("approvalId", g.existing(m.approvals, anyRecord))
	case "admit":
		return g.admit()
	case "retry":
		return g.verdict(retry("operationId", g.existing(m.operations, where("effect", "CONFIRMED_NOT_APPLIED")),
			"attemptId", g.unused(m.attempts), "amount", g.amount(0, 10, 10, 70)))
	case "dispatch":
		return g.verdict(dispatch("attemptId", g.existing(m.attempts, where("status", "PREPARED")), "nodeId", g.usually(absent{}, "n")))
	case "settle":
		return settle("attemptId", g.existing(m.attempts, isOpen), "actualCost", g.amount(0, 0, 1, 10, 10, 11),
			"effect", g.word("CONFIRMED_NOT_APPLIED CONFIRMED_NOT_APPLIED CONFIRMED_APPLIED UNKNOWN"))
	case "wait":
		return wait("runId", g.run(), "waitId", g.unused(m.waits), "deadline", g.soon(), "kind", g.word("INPUT AUTHORIZATION EXTERNAL TIMER RECONCILIATION"))
	case "resume":
		return resume("waitId", g.existing(m.waits, anyRecord), "correlation", g.usually("k", "other"))
	case "join":
		return g.join()
	case "transition":
		to := g.usually(g.word("READY READY READY WAITING WAITING WAITING RUNNING COMPLETED"), "PAUSED", "CANCELING", "CANCELED", "FAILED", "REJECTED")
		return with(move(to.(string)), "runId", g.run())
	case "verify":
		results := obj{"built": g.word("PASS PASS PASS FAIL INCONCLUSIVE"), "tested": g.usually("PASS", "FAIL", "INCONCLUSIVE")}
		return verify("runId", g.run(), "revision", g.word("v1 v1 v2 s1"), "evidence", g.usually(set("log"), set()),
			"results", g.usually(results, with(results, "extra", "PASS"), with(results, "built", absent{})))
	case "accept":
		return accept("runId", g.existing(m.assessments, anyRecord), "verificationRevision", g.word("v1 v1 v2"), "decision", g.word("ACCEPTED ACCEPTED REJECTED DEFERRED"))
	default:
		return invalidate("runId", g.existing(m.assessments, anyRecord))
	}
}

// playMission draws a contract and a mission's commands, plays them on a pair, and reports each.
func playMission(t *rapid.T, each func(p *pair, c obj, code string)) {
	g := &generator{t: t, now: 100, unit: number(pick(t, "1", "1", "1844674407370955161", "9"+strings.Repeat("0", 96)))}
	p := newPair(contract("budget", g.amount(100), "requiresApproval", g.oneIn(4), "maxAttempts", g.word("1 2 2 3"), "deadline", g.word("1000 1000 125")))
	g.model = p.model
	play := func(c obj) {
		if g.oneIn(10) {
			c = with(c, "context", attribution())
		}
		each(p, c, string(p.apply(t, c, digits(g.now))))
	}
	for _, kind := range []string{"startRun", "grant", "approve"} {
		play(g.command(kind))
	}
	// A join needs several steps in a row, so some missions begin with them.
	if g.oneIn(3) {
		play(g.command("wait"))
		play(g.command("wait"))
		play(with(move("WAITING"), "runId", g.run()))
		for _, kind := range []string{"resume", "join", "join", "join"} {
			play(g.command(kind))
		}
	}
	for range 60 {
		g.now = max(20, g.now+pick(t, 0, 0, 1, 1, 2, -1))
		play(g.command(g.word(kinds)))
	}
	// Winding up takes the mission through its last states, which chance alone seldom reaches.
	for _, id := range slices.Sorted(maps.Keys(p.model.runs)) {
		play(with(move("FAILED"), "runId", id))
	}
	for _, id := range slices.Sorted(maps.Keys(p.model.attempts)) {
		play(mission("CLOSED"))
		play(notApplied("attemptId", id))
	}
	play(mission("CLOSED"))
	for range 4 {
		play(g.command(g.word(kinds)))
	}
}
