package policy_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// sameRoom gives one answer about every count.
type sameRoom struct {
	engine.Memory
	fits bool
	err  error
}

func (m sameRoom) Room([]engine.Charge) ([]engine.Room, error) {
	return []engine.Room{{Fits: m.fits}}, m.err
}

func TestGuarantee3ALimitWhoseCountCannotBeReadDenies(t *testing.T) {
	p := load(t, tools(t, `"a": {"limits": [{"name": "n", "max": 1, "within": "1h"}]}`, ""))
	for _, memory := range []engine.Memory{nil, sameRoom{fits: true, err: errors.New("the store failed")}} {
		query := admit(t, "a", "{}", 1)
		query.Memory = memory
		decision := decide(t, p, query)
		testkit.Equal(t, "permitted", decision.Permits(), false)
		testkit.Contains(t, fmt.Sprint(decision.Reasons), `limit "n" cannot be evaluated`)
	}
}

func TestALimitOnAmountsChargesThemExactlyAndIsExplained(t *testing.T) {
	p := load(t, tools(t, `"a": {"limits": [{"name": "n", "sum": "amount", "max": 1, "within": "1h", "else": {"name": "lead"}}]}`, ""))
	for _, fits := range []bool{true, false} {
		query := admit(t, "a", "{}", 12345678901234567891)
		query.Memory = sameRoom{fits: fits}
		explained := p.Explain(t.Context(), query)
		testkit.Equal(t, "the charge", explained.Decision.Charges[0].Sum.String(), "12345678901234567891")
		testkit.Contains(t, fmt.Sprint(explained.Checks), "this call")
	}
}

func TestAStandingApprovalPastALimitOnAmountsCoversASmallerOne(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"standing": {}, "limits": [{"name": "n", "sum": "amount", "max": 1, "within": "1h", "else": {"name": "lead"}}]}`, ""))
	begin := func(amount uint64) error {
		action := testkit.Must(finite.NewAction("a", "orders", map[string]any{"n": amount}))
		return testkit.ErrorOf(d.Begin(t.Context(), bot, engine.Call{Mission: "m", Action: action, Amount: finite.Q(amount)}))
	}
	d.approve(begin(20), engine.Terms{Standing: true})
	testkit.Check(t, begin(10))
	wantError(t, begin(30), "APPROVAL_REQUIRED")
}
