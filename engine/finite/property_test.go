package finite_test

import (
	"flag"
	"math/big"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// TestMain seeds the property tests. The flags -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// outcomes lists the refusals that the generator must reach: all of each command's own, and all of
// the authority check's through admit.
var outcomes = map[string]string{
	"startRun":         "DUPLICATE_ID EXECUTION_BLOCKED",
	"continueRun":      "NOT_FOUND EXECUTION_BLOCKED DUPLICATE_ID",
	"activatePlan":     "NOT_FOUND EXECUTION_BLOCKED REVISION_CONFLICT DUPLICATE_ID",
	"missionState":     "EXECUTION_BLOCKED UNSETTLED_WORK",
	"grant":            "DUPLICATE_ID AUTHORITY_INDETERMINATE AUTHORITY_DENIED NOT_FOUND",
	"revokeGrant":      "NOT_FOUND",
	"approve":          "DUPLICATE_ID NOT_FOUND",
	"withdrawApproval": "NOT_FOUND",
	"admit": `DUPLICATE_ID NOT_FOUND EXECUTION_BLOCKED DEADLINE POLICY_CHECK_ERROR POLICY_DENIED AUTHORITY_STALE
		SUBJECT_MISMATCH AUTHORITY_DENIED APPROVAL_INVALID APPROVAL_CONSUMED BUDGET_EXHAUSTED GRANT_BUDGET_EXHAUSTED`,
	"retry":      "NOT_FOUND UNSAFE_RETRY RETRY_LIMIT EXECUTION_BLOCKED AUTHORITY_DENIED",
	"dispatch":   "NOT_FOUND ATTEMPT_STATE STALE_OWNER EXECUTION_BLOCKED AUTHORITY_DENIED",
	"settle":     "NOT_FOUND RESULT_CONFLICT ATTEMPT_STATE EXPOSURE_EXCEEDED",
	"wait":       "NOT_FOUND EXECUTION_BLOCKED DUPLICATE_ID DEADLINE",
	"resume":     "NOT_FOUND EXECUTION_BLOCKED CORRELATION_MISMATCH WAIT_EXPIRED",
	"join":       "NOT_FOUND EXECUTION_BLOCKED INVALID_JOIN JOIN_PENDING",
	"transition": "NOT_FOUND INVALID_TRANSITION UNSETTLED_WORK INVALID_WAIT",
	"verify":     "NOT_FOUND CRITERIA_MISMATCH DUPLICATE_ID",
	"accept":     "NOT_FOUND REVISION_CONFLICT VERIFICATION_NOT_PASSED",
	"invalidate": "NOT_FOUND",
}

func TestCoreAgreesWithTheModel(t *testing.T) {
	seen := map[[2]string]int{}
	rapid.Check(t, func(t *rapid.T) {
		playMission(t, func(_ *pair, c obj, code string) { seen[[2]string{c["type"].(string), code}]++ })
	})
	if testing.Short() {
		return // rapid plays too few missions to reach everything
	}
	for kind := range modelCommands {
		for _, code := range append(strings.Fields(outcomes[kind]), string(accepted)) {
			if seen[[2]string{kind, code}] == 0 {
				t.Errorf("no generated %s had the outcome %q", kind, code)
			}
		}
	}
}

func TestGuarantee3SpendingNeverPassesAnyLimit(t *testing.T) {
	filled := 0
	rapid.Check(t, func(t *rapid.T) {
		spentBefore := new(big.Int)
		playMission(t, func(p *pair, c obj, _ string) {
			within := func(name string, spent, reserved, limit finite.Quantity) {
				switch new(big.Int).Add(spent.Big(), reserved.Big()).Cmp(limit.Big()) {
				case 1:
					t.Fatalf("after %s, %s has spent %s and reserved %s of %s", encode(c), name, spent, reserved, limit)
				case 0:
					filled++
				}
			}
			summary := p.core.Summary
			within("the mission", summary.Spent, summary.Reserved, p.core.Contract.Budget)
			for id, g := range p.core.Grants {
				within(id, g.Spent, g.Reserved, g.Limit)
			}
			if summary.Spent.Big().Cmp(spentBefore) < 0 {
				t.Fatalf("%s lowered what was spent", encode(c))
			}
			spentBefore = summary.Spent.Big()
		})
	})
	if filled == 0 {
		t.Error("no mission came up to a limit")
	}
}

// nearChild draws a child that keeps or narrows most of its parent's terms, and may widen some.
func nearChild(t *rapid.T, parent obj) obj {
	step := func(field string, by ...int) string {
		return digits(max(0, int(number(parent[field]).Int64())+pick(t, by...)))
	}
	members := func(field string) []string {
		same := parent[field].([]string)
		return pick(t, same, same, same, same, same, same, same[len(same)/2:], set("a", "b", "c"))
	}
	return with(parent, "id", parent["id"].(string)+"'", "parentId", parent["id"],
		"actions", members("actions"), "resources", members("resources"), "canDelegate", below(t, 12) < 11,
		"notBefore", step("notBefore", 0, 0, 0, 0, 0, 1, 2, -1), "expiresAt", step("expiresAt", 0, 0, 0, 0, 0, -1, -2, 1),
		"limit", step("limit", 0, 0, 0, 0, 0, -1, -2, 1), "depth", step("depth", -1, -1, -1, -1, -1, -2, 0, 1))
}

func TestGuarantee3ContainmentIsTransitive(t *testing.T) {
	chains := 0
	rapid.Check(t, func(t *rapid.T) {
		contains := func(parent, child obj) bool {
			got, why := testkit.Must(finite.ParseGrant(encode(parent))).Contains(testkit.Must(finite.ParseGrant(encode(child))))
			if want := containment(parent, child); got != want || (why == "") != (got == finite.Contained) {
				t.Fatalf("%s over %s is %s (%q), want %s", encode(parent), encode(child), got, why, want)
			}
			return got == finite.Contained
		}
		for range 20 {
			top := grantRecord("actions", set("a", "b"), "resources", set("a", "b"), "notBefore", "10", "expiresAt", "14", "depth", "4")
			middle := nearChild(t, top)
			bottom := nearChild(t, middle)
			if contains(top, middle) && contains(middle, bottom) {
				chains++
				if !contains(top, with(bottom, "parentId", top["id"])) {
					t.Fatalf("%s escapes %s through %s", encode(bottom), encode(top), encode(middle))
				}
			}
		}
	})
	if chains < 20 {
		t.Errorf("only %d chains of three were contained", chains)
	}
}
