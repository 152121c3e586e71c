//go:build unix

package crash

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/writ/writ/engine/finite"
)

const (
	slots      = 48
	teamLimit  = 150
	childLimit = 100
	// openingRevision counts the commands of [Worker.Open].
	openingRevision = 4
)

var children = [2]string{"left", "right"}

// A move is a call in a history. Its slot decides the attempt, grant and amount.
type move struct {
	verb string
	slot int
}

func (m move) child() int     { return m.slot % 2 }
func (m move) amount() uint64 { return uint64(5 + m.slot%11) }
func (m move) cost() uint64   { return m.amount() / 2 }

// books is the sequential specification of one mission.
type books struct {
	revision, spent, reserved uint64
	drawn                     [2]uint64
	revoked                   [2]bool
	attempts                  [slots]finite.AttemptStatus
}

// after returns the books after a move, and the code that refuses it.
func (b books) after(m move) (books, finite.Code) {
	status, child := &b.attempts[m.slot], m.child()
	switch m.verb {
	case "read":
		return b, ""
	case "revoke":
		b.revoked[child] = true
	case "admit":
		switch {
		case *status != "":
			return b, finite.ErrDuplicateID
		case b.revoked[child]:
			return b, finite.ErrAuthorityDenied
		case b.spent+b.reserved+m.amount() > teamLimit || b.drawn[child]+m.amount() > childLimit:
			return b, finite.ErrGrantBudgetExhausted
		}
		*status, b.reserved, b.drawn[child] = finite.AttemptPrepared, b.reserved+m.amount(), b.drawn[child]+m.amount()
	case "dispatch":
		switch {
		case *status == "":
			return b, finite.ErrNotFound
		case *status != finite.AttemptPrepared:
			return b, finite.ErrAttemptState
		case b.revoked[child]:
			return b, finite.ErrAuthorityDenied
		}
		*status = finite.AttemptDispatched
	case "settle":
		switch *status {
		case "":
			return b, finite.ErrNotFound
		case finite.AttemptPrepared:
			return b, finite.ErrAttemptState
		case finite.AttemptDispatched:
			*status, b.reserved, b.spent = finite.AttemptSucceeded, b.reserved-m.amount(), b.spent+m.cost()
			b.drawn[child] -= m.amount() - m.cost()
		default:
		}
	}
	b.revision++
	return b, ""
}

var model = porcupine.Model{
	Init: func() any { return books{revision: openingRevision} },
	Step: func(state, input, output any) (bool, any) {
		next, code := state.(books).after(input.(move))
		got := output.(Reply)
		return got.Code == code && (code != "" || (got.Revision == next.revision && got.Spent == next.spent && got.Reserved == next.reserved)), next
	},
}

func (m move) call(mission string) (method string, argument any) {
	id := fmt.Sprint(m.slot)
	who, command := host, finite.Command(nil)
	switch m.verb {
	case "read":
		return "Read", mission
	case "revoke":
		who, command = owner, &finite.RevokeGrant{GrantID: children[m.child()]}
	case "admit":
		who, command = agent, &finite.Admit{
			RunID: "run", OperationID: id, AttemptID: id, GrantID: children[m.child()], Subject: agent.ID,
			Action: refundAction(id, m.amount()), Amount: finite.Q(m.amount()),
		}
	case "dispatch":
		command = &finite.Dispatch{AttemptID: id}
	case "settle":
		command = &finite.Settle{AttemptID: id, Effect: finite.Applied, ActualCost: finite.Q(m.cost())}
	}
	return "Apply", Command{Mission: mission, Who: who, JSON: orDie(finite.MarshalCommand(command))}
}

// race has three callers in each worker go through the slots at about the same
// pace. The last worker only reads, so no write of its own refreshes its cache.
func race(t *testing.T, mission string, workers []*process) (history []porcupine.Operation) {
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
		began   = time.Now()
	)
	for caller := range 3 * len(workers) {
		callers.Go(func() {
			for pace := range slots {
				m := move{[]string{"admit", "admit", "dispatch", "dispatch", "settle", "read"}[rand.N(6)], max(0, pace-rand.N(4))}
				if caller == 0 && pace == slots*3/4 {
					m.verb = "revoke"
				}
				if caller%len(workers) == len(workers)-1 {
					m.verb = "read"
					time.Sleep(rand.N(5 * time.Millisecond))
				}
				method, argument := m.call(mission)
				called := time.Since(began)
				reply, alive := workers[caller%len(workers)].try(method, argument)
				returned := time.Since(began)
				if !alive {
					t.Error("a worker died")
					return
				}
				mu.Lock()
				history = append(history, porcupine.Operation{ClientId: caller, Input: m, Call: int64(called), Output: reply, Return: int64(returned)})
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return history
}

func TestGuarantee3HistoriesFromSeveralProcessesAreLinearizable(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) {
		workers := []*process{s.start(), s.start(), s.start(), s.start()}
		codes := map[finite.Code]int{}
		for round := range max(2, *rounds/5) {
			mission := fmt.Sprint("race-", round)
			workers[0].expect("", "Open", Opening{Mission: mission, Limit: teamLimit, ChildLimit: childLimit})
			for _, p := range workers {
				p.expect("", "Read", mission)
			}
			history := race(t, mission, workers)
			if !porcupine.CheckOperations(model, history) {
				for _, operation := range history {
					t.Logf("%+v", operation)
				}
				t.Fatal("the history is not linearizable")
			}
			for _, operation := range history {
				codes[operation.Output.(Reply).Code]++
			}

			end := slices.MaxFunc(history, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) }).Return
			stale := porcupine.Operation{Input: move{verb: "read"}, Call: end + 1, Output: Reply{Revision: openingRevision}, Return: end + 2}
			if porcupine.CheckOperations(model, append(history, stale)) {
				t.Fatal("the model accepts a stale read")
			}
		}
		s.verify("race-0")
		t.Log(codes)
		for _, code := range []finite.Code{"", finite.ErrDuplicateID, finite.ErrAttemptState, finite.ErrGrantBudgetExhausted} {
			if codes[code] == 0 {
				t.Errorf("no call ended with the code %q", code)
			}
		}
	})
}
