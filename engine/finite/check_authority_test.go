package finite_test

import (
	"slices"
	"testing"

	"github.com/writ/writ/engine/finite"
)

// A setup is one way to reach the authority check: a mission with an approval and the chain root, middle, g,
// and an admit, retry or dispatch that passes at time 500 until a fault alters it.
type setup struct {
	contract, root, middle, leaf, approval obj
	// admit is the command under test, or the one that makes the operation at the time admitted.
	admit    obj
	admitted string
	// meanwhile is applied just before the command under test, which takes the fields in final.
	meanwhile []obj
	final     []any
}

func (p *setup) chain(field string, value any) {
	p.root[field], p.middle[field], p.leaf[field] = value, value, value
}

func (p *setup) then(commands ...obj) { p.meanwhile = append(p.meanwhile, commands...) }
func (p *setup) send(pairs ...any)    { p.final = append(p.final, pairs...) }

func (p *setup) check(t *testing.T, kind string, want finite.Code) {
	t.Helper()
	m := newPair(p.contract)
	m.given(t, "100", startRun(), startRun("runId", "r2"), obj{"type": "grant", "grant": p.root},
		obj{"type": "grant", "grant": p.middle}, obj{"type": "grant", "grant": p.leaf}, obj{"type": "approve", "approval": p.approval})
	final := p.admit
	first := with(p.admit, "authorizationCheckedAt", p.admitted)
	switch kind {
	case "dispatch":
		m.given(t, p.admitted, first)
		final = dispatch()
	case "retry":
		m.given(t, p.admitted, first, notApplied())
		final = retry()
	}
	m.given(t, "100", p.meanwhile...)
	m.expect(t, with(with(final, "authorizationCheckedAt", "500"), p.final...), "500", want)
}

func newSetup() *setup {
	return &setup{
		contract: contract(), root: grantRecord("id", "root", "subject", "owner", "limit", "50"),
		middle: grantRecord("id", "middle", "parentId", "root", "depth", "1", "subject", "lead", "limit", "50"),
		leaf:   grantRecord("parentId", "middle", "depth", "0", "limit", "20"), approval: approvalRecord(),
		admit: admit("approvalId", "ap"), admitted: "100",
	}
}

type fault struct {
	name  string
	code  finite.Code
	kinds string
	apply func(p *setup)
}

const withVerdict = "admit retry dispatch"

// sibling reserves an amount in another run, under a grant that hangs from the given parent.
func sibling(parent any, amount string) []obj {
	id := "sibling" + amount
	return []obj{
		grant("id", id, "parentId", parent, "depth", "0", "limit", amount),
		admit("runId", "r2", "operationId", id, "attemptId", id, "grantId", id, "amount", amount),
	}
}

// faultsInOrder has one fault for each check, in the order that the checks run.
var faultsInOrder = []fault{
	{"operation id in use", "DUPLICATE_ID", "admit", func(p *setup) { p.then(sibling(absent{}, "1")...); p.send("operationId", "sibling1") }},
	{"no attempts left", "RETRY_LIMIT", "retry", func(p *setup) { p.contract["maxAttempts"] = "1" }},
	{"fenced off", "STALE_OWNER", "dispatch", func(p *setup) { p.then(continueRun()) }},
	{"no such run", "NOT_FOUND", "admit", func(p *setup) { p.send("runId", "missing") }},
	{"run paused", "EXECUTION_BLOCKED", withVerdict, func(p *setup) { p.then(move("PAUSED")) }},
	{"at the deadline", "DEADLINE", withVerdict, func(p *setup) { p.contract["deadline"] = "500"; p.chain("expiresAt", "500") }},
	{"checks failed", "POLICY_CHECK_ERROR", withVerdict, func(p *setup) { p.send("mandatoryChecksOk", false) }},
	{"denied", "POLICY_DENIED", withVerdict, func(p *setup) { p.send("policy", "DENY") }},
	{"verdict too old", "AUTHORITY_STALE", withVerdict, func(p *setup) { p.send("authorizationCheckedAt", "489") }},
	{"no such grant", "NOT_FOUND", "admit", func(p *setup) { p.send("grantId", "missing") }},
	{"the parent's subject", "SUBJECT_MISMATCH", "admit", func(p *setup) { p.send("subject", "lead") }},
	{"root revoked", "AUTHORITY_DENIED", withVerdict, func(p *setup) { p.then(revokeGrant("grantId", "root")) }},
	{"no such approval", "NOT_FOUND", "admit", func(p *setup) { p.send("approvalId", "missing") }},
	{"approval withdrawn", "APPROVAL_INVALID", withVerdict, func(p *setup) { p.then(withdrawApproval()) }},
	{"approval used up", "APPROVAL_CONSUMED", "admit", func(p *setup) { p.approval["uses"] = "0" }},
	{"attempt id in use", "DUPLICATE_ID", "admit retry", func(p *setup) { p.then(sibling(absent{}, "2")...); p.send("attemptId", "sibling2") }},
	{"one over the budget", "BUDGET_EXHAUSTED", "admit retry", func(p *setup) { p.then(sibling(absent{}, "91")...) }},
	{"one over the limit", "GRANT_BUDGET_EXHAUSTED", "admit retry", func(p *setup) { p.leaf["limit"] = "10"; p.send("amount", "11") }},
}

var otherFaultsAndBoundaries = []fault{
	{"nothing wrong", accepted, withVerdict, func(*setup) {}},
	{"run running", accepted, withVerdict, func(p *setup) { p.then(move("RUNNING")) }},
	{"another run paused", accepted, withVerdict, func(p *setup) { p.then(with(move("PAUSED"), "runId", "r2")) }},
	{"new plan", accepted, withVerdict, func(p *setup) { p.then(activatePlan()) }},
	{"new segment", accepted, "admit retry", func(p *setup) { p.then(continueRun()) }},
	{"run waiting", "EXECUTION_BLOCKED", "admit retry", func(p *setup) { p.then(wait(), move("WAITING")) }},
	{"run canceling", "EXECUTION_BLOCKED", withVerdict, func(p *setup) { p.then(move("RUNNING"), move("CANCELING")) }},
	{"run failed", "EXECUTION_BLOCKED", withVerdict, func(p *setup) { p.then(move("FAILED")) }},
	{"mission suspended", "EXECUTION_BLOCKED", withVerdict, func(p *setup) { p.then(mission("SUSPENDED")) }},
	{"mission reopened", accepted, withVerdict, func(p *setup) { p.then(mission("SUSPENDED"), mission("OPEN")) }},
	{"just before the deadline", accepted, withVerdict, func(p *setup) { p.contract["deadline"] = "501"; p.chain("expiresAt", "501") }},
	{"indeterminate", "POLICY_DENIED", withVerdict, func(p *setup) { p.send("policy", "INDETERMINATE") }},
	{"verdict at its greatest age", accepted, withVerdict, func(p *setup) { p.send("authorizationCheckedAt", "490") }},
	{"verdict from the future", "AUTHORITY_STALE", withVerdict, func(p *setup) { p.send("authorizationCheckedAt", "501") }},
	{"subject in another case", "SUBJECT_MISMATCH", "admit", func(p *setup) { p.send("subject", "Agent") }},
	{"grant revoked", "AUTHORITY_DENIED", withVerdict, func(p *setup) { p.then(revokeGrant()) }},
	{"parent revoked", "AUTHORITY_DENIED", withVerdict, func(p *setup) { p.then(revokeGrant("grantId", "middle")) }},
	{"at the grant's expiry", "AUTHORITY_DENIED", withVerdict, func(p *setup) { p.leaf["expiresAt"] = "500" }},
	{"just before the grant's expiry", accepted, withVerdict, func(p *setup) { p.leaf["expiresAt"] = "501" }},
	{"at notBefore", accepted, withVerdict, func(p *setup) { p.leaf["notBefore"], p.admitted = "500", "600" }},
	{"just before notBefore", "AUTHORITY_DENIED", withVerdict, func(p *setup) { p.leaf["notBefore"], p.admitted = "501", "600" }},
	{"capability not granted", "AUTHORITY_DENIED", "admit", func(p *setup) { p.send("action", action("capability", "read")) }},
	{"resource not granted", "AUTHORITY_DENIED", "admit", func(p *setup) { p.send("action", action("resource", "wiki")) }},
	{"a star is no wildcard", "AUTHORITY_DENIED", "admit", func(p *setup) { p.contract["resources"] = set("*"); p.chain("resources", set("*")) }},
	{"approval neither required nor named", accepted, withVerdict, func(p *setup) { p.admit = admit() }},
	{"approval required and named", accepted, withVerdict, func(p *setup) { p.contract["requiresApproval"] = true }},
	{"approval required but not named", "NOT_FOUND", "admit", func(p *setup) { p.contract["requiresApproval"], p.admit = true, admit() }},
	{"approval for another run", "APPROVAL_INVALID", "admit", func(p *setup) { p.approval["runId"] = "r2" }},
	{"approval for another payload", "APPROVAL_INVALID", "admit", func(p *setup) { p.send("action", action("payload", obj{"value": 2})) }},
	{"approval for other preconditions", "APPROVAL_INVALID", "admit", func(p *setup) { p.send("action", action("preconditions", obj{})) }},
	{"at the approval's expiry", "APPROVAL_INVALID", withVerdict, func(p *setup) { p.approval["expiresAt"] = "500" }},
	{"just before the approval's expiry", accepted, withVerdict, func(p *setup) { p.approval["expiresAt"] = "501" }},
	{"the approval's last use", accepted, "admit", func(p *setup) {
		p.approval["uses"] = "2"
		p.then(with(p.admit, "operationId", "o0", "attemptId", "a0"))
	}},
	{"a use is not given back", "APPROVAL_CONSUMED", "admit", func(p *setup) {
		p.then(with(p.admit, "operationId", "o0", "attemptId", "a0"), notApplied("attemptId", "a0"))
	}},
	{"the last of the budget", accepted, withVerdict, func(p *setup) { p.then(sibling(absent{}, "90")...) }},
	{"the last of the limit", accepted, withVerdict, func(p *setup) { p.leaf["limit"] = "10" }},
	{"the last of the root's limit", accepted, withVerdict, func(p *setup) { p.then(sibling("root", "40")...) }},
	{"one over the root's limit", "GRANT_BUDGET_EXHAUSTED", "admit retry", func(p *setup) { p.then(sibling("root", "41")...) }},
	{"spending counts against the root", "GRANT_BUDGET_EXHAUSTED", "admit retry", func(p *setup) {
		p.then(append(sibling("root", "41"), notApplied("attemptId", "sibling41", "actualCost", "41"), continueRun(), activatePlan())...)
	}},
	{"spending counts against the budget", "BUDGET_EXHAUSTED", "admit retry", func(p *setup) {
		p.then(append(sibling(absent{}, "91"), notApplied("attemptId", "sibling91", "actualCost", "91"), continueRun(), activatePlan())...)
	}},
	{"what was not spent is free again", accepted, "admit retry", func(p *setup) {
		p.then(append(sibling("root", "50"), notApplied("attemptId", "sibling50", "actualCost", "40"))...)
	}},
}

var kindsWithVerdict = []string{"admit", "retry", "dispatch"}

func TestAuthorityChecks(t *testing.T) {
	for _, kind := range kindsWithVerdict {
		for _, f := range slices.Concat(faultsInOrder, otherFaultsAndBoundaries) {
			if oneOf(kind, f.kinds) {
				t.Run(kind+"/"+f.name, func(t *testing.T) {
					p := newSetup()
					f.apply(p)
					p.check(t, kind, f.code)
				})
			}
		}
	}
}

func TestTheAuthorityCheckGivesTheFirstOfAnyTwoFaults(t *testing.T) {
	for _, kind := range kindsWithVerdict {
		faults := slices.DeleteFunc(slices.Clone(faultsInOrder), func(f fault) bool { return !oneOf(kind, f.kinds) })
		for i, first := range faults {
			for _, second := range faults[i+1:] {
				t.Run(kind+"/"+first.name+"/"+second.name, func(t *testing.T) {
					p := newSetup()
					second.apply(p)
					first.apply(p)
					for _, c := range p.meanwhile {
						if record, ok := c["grant"].(obj); ok {
							record["expiresAt"] = p.contract["deadline"]
						}
					}
					p.check(t, kind, first.code)
				})
			}
		}
	}
}
