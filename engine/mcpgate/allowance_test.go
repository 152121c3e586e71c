package mcpgate

import (
	"fmt"
	"testing"

	"github.com/writ/writ/engine/finite"
)

func (w *world) connectWithBudget(s *script, budget ...uint64) *client {
	w.config.Caller, w.config.Allowance = As(Caller{Principal: agent}), &Allowance{Owner: owner}
	for _, amount := range budget {
		w.config.Allowance.Budget = new(finite.Q(amount))
	}
	return w.connect(s)
}

// spend calls a tool until it is over budget, and returns how often it ran.
func (c *client) spend(tool string) (ran int) {
	c.Helper()
	for ; ran < 1000; ran++ {
		if text := c.call(tool, `{}`); text != "done" {
			contains(c, text, "over budget")
			break
		}
	}
	return ran
}

func TestGuarantee3NoRestartOrNewBudgetResetsSpending(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	equal(t, "first call", w.connectWithBudget(s, 5).call("run", `{}`), "done")
	equal(t, "with no budget given", w.connectWithBudget(s).spend("run"), 4)
	equal(t, "with the same", w.connectWithBudget(s, 5).spend("run"), 0)
	equal(t, "with a higher", w.connectWithBudget(s, 8).spend("run"), 3)
	equal(t, "with a lower", w.connectWithBudget(s, 6).spend("run"), 0)
}

func TestGuarantee3ToolsThatAppearLaterShareTheBudget(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	c, other := w.connectWithBudget(s, 20), w.connectWithBudget(s)
	equal(t, "first call", c.call("run", `{}`), "done")
	s.define("later", "")
	var ids [][2]string
	for n := range 20 {
		arguments := fmt.Sprintf(`{"n":%d}`, n)
		ids = append(ids, [2]string{c.start("run", arguments), other.start("later", arguments)})
	}
	for _, id := range ids {
		c.await(id[0])
		other.await(id[1])
	}
	c.spend("later")
	equal(t, "calls", s.calls(), 20)
}

func TestANewToolDisturbsNoApprovalOrBlock(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	c := w.connectWithBudget(s)
	c.call("write", `{}`)
	w.approve()
	s.answerWith("")
	contains(t, c.call("run", `{}`), "OUTCOME UNKNOWN")
	s.answerWith(done)
	s.define("later", "")
	c = w.connectWithBudget(s)
	equal(t, "the new tool", c.call("later", `{}`), "done")
	equal(t, "the approved call", c.call("write", `{}`), "done")
	contains(t, c.call("run", `{}`), "OUTCOME UNKNOWN")
}

func TestAServerMayHaveMoreToolsThanAContract(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	for n := range 1200 {
		s.define(fmt.Sprint("tool", n), "")
	}
	c := w.connectWithBudget(s)
	equal(t, "a tool on the first page", c.call("run", `{}`), "done")
	contains(t, c.call("write", `{}`), waiting)
}

func TestGuarantee7NoNewToolOrBudgetUndoesAnOwnersStop(t *testing.T) {
	for name, stop := range map[string]finite.Command{
		"revoked":   &finite.RevokeGrant{GrantID: "budget-10:agent"},
		"suspended": &finite.SetMissionState{State: finite.Suspended},
	} {
		t.Run(name, func(t *testing.T) {
			w, s := newWorld(t), newScript(t)
			w.connectWithBudget(s, 10).call("run", `{}`)
			w.apply(owner, "mcp:files", stop)
			contains(t, w.connectWithBudget(s).call("run", `{}`), "is denied")
			s.define("later", "")
			contains(t, w.connectWithBudget(s).call("later", `{}`), "is denied")
			contains(t, w.connectWithBudget(s, 11).call("run", `{}`), "is denied")
			equal(t, "calls", s.calls(), 1)
		})
	}
}
