//go:build unix

package crash

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

const (
	mission   = "shop"
	refundCap = 5000
)

var unlimited = Opening{Mission: mission, Limit: 1 << 40, ChildLimit: 1 << 40}

// traffic sends refunds to workers, and remembers what they acknowledged.
type traffic struct {
	*site
	// passing are the refusals that may occur, besides those that the policy gives.
	passing []finite.Code
	// rationed makes some refunds compete for a limit.
	rationed bool

	limited atomic.Int64
	mu      sync.Mutex
	refunds []Refund
	facts   map[fact]bool
}

// A fact is something that the journal must show.
type fact struct{ kind, id string }

func (tr *traffic) acknowledged(kind, id string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.facts == nil {
		tr.facts = map[fact]bool{}
	}
	tr.facts[fact{kind, id}] = true
}

func (tr *traffic) newRefund(amount uint64) Refund {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	n := len(tr.refunds)
	refund := Refund{Mission: mission, ID: fmt.Sprint("refund-", n), Amount: amount, Way: way(n) % ways}
	if tr.rationed && n%3 == 0 {
		refund.Ration = fmt.Sprint("ration-", n/15)
	}
	tr.refunds = append(tr.refunds, refund)
	return refund
}

// anyRefund returns a new refund, or one that another caller may be sending right now.
func (tr *traffic) anyRefund() Refund {
	if rand.N(3) > 0 {
		return tr.newRefund([]uint64{1, 7, 30, 99, 150, refundCap + 1}[rand.N(6)])
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.refunds[len(tr.refunds)-1-rand.N(min(len(tr.refunds), 12))]
}

// send makes one call, and approves what it asks for.
func (tr *traffic) send(p *process, refund Refund) (reply Reply, alive bool) {
	reply, alive = p.try("Do", refund)
	switch {
	case !alive:
	case reply.Error == "" || reply.Code == engine.ErrAlreadyApplied:
		tr.acknowledged(string(reply.Effect), refund.ID)
		if effects := tr.effects.attempts(refund.ID); reply.Effect == finite.Applied && !slices.Equal(effects, []string{reply.Result}) {
			tr.t.Errorf("%s has the result %q, and took effect as %q", refund.ID, reply.Result, effects)
		}
	case reply.Code == finite.ErrAuthorityDenied && refund.Amount > refundCap:
		tr.acknowledged("denied", refund.ID)
	case reply.Code == engine.ErrLimitReached && refund.Ration != "":
		tr.limited.Add(1)
	case reply.Code == engine.ErrApprovalRequired:
		request := reply.Requests[0]
		tr.acknowledged("requested", request)
		if answer, alive := p.try("Approve", request); alive && answer.Error == "" {
			tr.acknowledged("approved", request)
		} else if alive && answer.Code != engine.ErrRequestClosed {
			tr.tolerate(answer)
		}
	default:
		tr.tolerate(reply)
	}
	return reply, alive
}

func (tr *traffic) tolerate(reply Reply) {
	if reply.Error != "" && !slices.Contains(tr.passing, reply.Code) {
		tr.t.Errorf("unexpected error: %s", reply.Error)
	}
}

// finish has a new worker resolve what is open and complete every refund that has room. It
// checks the record before it repeats anything, since a repeat would mend a loss.
func (tr *traffic) finish() {
	t := tr.t
	tr.checkRecord()
	p := tr.start()
	defer p.kill()
	testkit.Eventually(t, "nothing is reserved", func() bool {
		p.expect("", "Recover", mission)
		return p.expect("", "Read", mission).Reserved == 0
	})
	var total uint64
	ran, full := map[string]int{}, map[string]bool{}
	for _, refund := range tr.refunds {
		if refund.Amount <= refundCap {
			testkit.Eventually(t, refund.ID+" is applied or limited", func() bool {
				reply, _ := tr.send(p, refund)
				if reply.Effect == finite.Applied {
					total += refund.Amount
					ran[refund.Ration]++
				} else if reply.Code == engine.ErrLimitReached {
					full[refund.Ration] = true
				}
				return reply.Effect == finite.Applied || reply.Code == engine.ErrLimitReached
			})
		}
	}
	for ration := range full {
		if ran[ration] != rationSize {
			t.Errorf("%s is full with %d refunds", ration, ran[ration])
		}
	}
	p.kill()
	state := tr.checkRecord()
	for _, operation := range state.Operations {
		if large := finite.Q(100).Less(state.Attempts[operation.LastAttemptID].Amount); large != (operation.ApprovalUse == 1) {
			t.Errorf("%s ran on use %d of approval %q", operation.ID, operation.ApprovalUse, operation.ApprovalID)
		}
	}
	if number(state.Summary.Spent) != total || !state.Summary.Reserved.IsZero() {
		t.Errorf("%s is spent and %s reserved, for refunds of %d", state.Summary.Spent, state.Summary.Reserved, total)
	}
}

// checkRecord holds the store to what was acknowledged, and to the outside world.
func (tr *traffic) checkRecord() *finite.State {
	t := tr.t
	journal, state := tr.verify(mission)
	tr.checkMemory(journal, state)
	recorded := map[fact]bool{}
	for _, attempt := range state.Attempts {
		recorded[fact{string(attempt.Effect), attempt.OperationID}] = true
	}
	for _, entry := range journal {
		switch {
		case entry.Kind == engine.RequestEntry:
			recorded[fact{"requested", entry.RequestID}] = true
		case entry.Kind == engine.AnswerEntry:
			recorded[fact{"approved", entry.RequestID}] = true
		case entry.Kind == engine.RefusalEntry && entry.Type == "admit" && entry.Refusal.Code == finite.ErrAuthorityDenied:
			recorded[fact{"denied", entry.Parsed.(*finite.Admit).OperationID}] = true
		}
	}
	for fact := range tr.facts {
		if !recorded[fact] {
			t.Errorf("acknowledged and lost: %v", fact)
		}
	}
	for _, refund := range tr.refunds {
		switch effects := tr.effects.attempts(refund.ID); {
		case len(effects) > 1:
			t.Errorf("%s took effect %d times", refund.ID, len(effects))
		case len(effects) == 1:
			if attempt := state.Attempts[effects[0]]; attempt == nil || (attempt.Effect != finite.Applied && attempt.Effect != finite.Unknown) {
				t.Errorf("%s took effect, but its attempt is on record as %+v", refund.ID, attempt)
			}
		case recorded[fact{string(finite.Applied), refund.ID}]:
			t.Errorf("%s is on record as applied, but had no effect", refund.ID)
		}
	}
	t.Logf("%d refunds, %d acknowledged facts, %d entries, %d unknown outcomes", len(tr.refunds), len(tr.facts), len(journal), state.Summary.UnknownEffects)
	return state
}
