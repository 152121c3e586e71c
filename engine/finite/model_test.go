package finite_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/writ/writ/engine/finite"
)

// A model is the protocol written as plainly as possible. Its records are their own JSON, and it
// keeps no counter or total: whatever it needs, it finds by scanning everything.
type model struct {
	contract     obj
	revision     int
	missionState string
	revisions    [][2]string // run and verification revision

	runs, grants, approvals, operations, attempts, waits, assessments table
}

type table map[string]obj

func newModel(terms obj) *model {
	return &model{
		contract: terms, missionState: "OPEN", runs: table{}, grants: table{}, approvals: table{},
		operations: table{}, attempts: table{}, waits: table{}, assessments: table{},
	}
}

// need refuses the command unless ok. Every command makes all its checks before it writes.
func need(ok bool, code finite.Code) {
	if !ok {
		panic(code)
	}
}

func (t table) find(id any) obj {
	name, _ := id.(string)
	need(t[name] != nil, "NOT_FOUND")
	return t[name]
}

func (t table) fresh(id any) string {
	need(t[id.(string)] == nil, "DUPLICATE_ID")
	return id.(string)
}

func (t table) some(match func(obj) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t)), match)
}

func number(value any) *big.Int {
	n, ok := new(big.Int).SetString(fmt.Sprint(value), 10)
	if !ok {
		panic(fmt.Sprintf("%v is not a number", value))
	}
	return n
}

func less(a, b any) bool                 { return number(a).Cmp(number(b)) < 0 }
func atMost(a, b any) bool               { return !less(b, a) }
func plus(a, b any) string               { return new(big.Int).Add(number(a), number(b)).String() }
func oneOf(value any, words string) bool { return has(strings.Fields(words), value) }
func has(list, member any) bool          { return slices.Contains(list.([]string), member.(string)) }
func appended(list, member any) []string { return append(set(list.([]string)...), member.(string)) }
func ended(run obj) bool                 { return oneOf(run["state"], "COMPLETED FAILED CANCELED REJECTED") }
func isOpen(attempt obj) bool            { return oneOf(attempt["status"], "PREPARED DISPATCHED UNKNOWN") }

func subset(inner, outer any) bool {
	return !slices.ContainsFunc(inner.([]string), func(member string) bool { return !has(outer, member) })
}

func material(action any) obj   { return obj{"action": action, "profile": "finite-v1"} }
func digest(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// fingerprint holds for actions in plain ASCII, where encoding/json writes the canonical form.
func fingerprint(action any) string { return digest(string(encode(material(action)))) }

func containment(parent, child obj) finite.Containment {
	if parent["profile"] != "finite-v1" || child["profile"] != "finite-v1" {
		return "INDETERMINATE"
	}
	if parent["canDelegate"] == true && child["parentId"] == parent["id"] && less(child["depth"], parent["depth"]) &&
		subset(child["actions"], parent["actions"]) && subset(child["resources"], parent["resources"]) &&
		atMost(parent["notBefore"], child["notBefore"]) && less(child["notBefore"], child["expiresAt"]) &&
		atMost(child["expiresAt"], parent["expiresAt"]) && atMost(child["limit"], parent["limit"]) {
		return "CONTAINED"
	}
	return "NOT_CONTAINED"
}

func (m *model) chain(id any) []obj {
	if id == nil {
		return nil
	}
	grant := m.grants.find(id)
	return append(m.chain(grant["parentId"]), grant)
}

// drawn adds up the attempts under a grant, or with nil those of the whole mission.
func (m *model) drawn(grantID any) (spent, reserved string) {
	spent, reserved = "0", "0"
	for _, attempt := range m.attempts {
		chain := m.chain(m.operations.find(attempt["operationId"])["grantId"])
		switch {
		case grantID != nil && !slices.ContainsFunc(chain, func(g obj) bool { return g["id"] == grantID }):
		case isOpen(attempt):
			reserved = plus(reserved, attempt["amount"])
		default:
			spent = plus(spent, attempt["actualCost"])
		}
	}
	return spent, reserved
}

func (m *model) state() obj {
	grants := table{}
	for id, grant := range m.grants {
		spent, reserved := m.drawn(id)
		grants[id] = with(grant, "spent", spent, "reserved", reserved)
	}
	spent, reserved := m.drawn(nil)
	return obj{
		"contract": m.contract, "revision": digits(m.revision), "missionState": m.missionState, "spent": spent,
		"reserved": reserved, "runs": m.runs, "grants": grants, "approvals": m.approvals, "operations": m.operations,
		"attempts": m.attempts, "waits": m.waits, "assessments": m.assessments,
	}
}

func (m *model) apply(c obj, now string) (code finite.Code) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
			m.revision++
		case finite.Code:
			code = thrown
		default:
			panic(thrown)
		}
	}()
	modelCommands[c["type"].(string)](m, c, now)
	return accepted
}

func (m *model) checkAuthority(operation, verdict obj, now string) {
	run := m.runs.find(operation["runId"])
	need(m.missionState == "OPEN" && oneOf(run["state"], "READY RUNNING"), "EXECUTION_BLOCKED")
	need(less(now, m.contract["deadline"]), "DEADLINE")
	need(verdict["mandatoryChecksOk"] == true, "POLICY_CHECK_ERROR")
	need(verdict["policy"] == "ALLOW", "POLICY_DENIED")
	checked := verdict["authorizationCheckedAt"]
	need(atMost(checked, now) && atMost(now, plus(checked, m.contract["maxAuthorizationAgeMs"])), "AUTHORITY_STALE")
	need(m.grants.find(operation["grantId"])["subject"] == operation["subject"], "SUBJECT_MISMATCH")
	action := operation["action"].(obj)
	for _, g := range m.chain(operation["grantId"]) {
		need(g["revoked"] == false && atMost(g["notBefore"], now) && less(now, g["expiresAt"]) &&
			has(g["actions"], action["capability"]) && has(g["resources"], action["resource"]), "AUTHORITY_DENIED")
	}
	if m.contract["requiresApproval"] == true || operation["approvalId"] != nil {
		approval := m.approvals.find(operation["approvalId"])
		need(approval["withdrawn"] == false && approval["runId"] == operation["runId"] &&
			approval["fingerprint"] == operation["fingerprint"] && less(now, approval["expiresAt"]), "APPROVAL_INVALID")
	}
}

func (m *model) reserve(operation, c obj) {
	id := m.attempts.fresh(c["attemptId"])
	need(atMost(plus(plus(m.drawn(nil)), c["amount"]), m.contract["budget"]), "BUDGET_EXHAUSTED")
	for _, g := range m.chain(operation["grantId"]) {
		need(atMost(plus(plus(m.drawn(g["id"])), c["amount"]), g["limit"]), "GRANT_BUDGET_EXHAUSTED")
	}
	m.attempts[id] = obj{
		"id": id, "operationId": operation["id"], "status": "PREPARED", "effect": "NOT_DISPATCHED",
		"amount": c["amount"], "actualCost": nil, "epoch": m.runs.find(operation["runId"])["epoch"],
	}
	operation["effect"], operation["attemptIds"] = "NOT_DISPATCHED", appended(operation["attemptIds"], id)
}
