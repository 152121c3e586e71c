//go:build unix

package crash

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

const (
	slots      = 48
	teamLimit  = 150
	childLimit = 100
	// openingRevision counts the commands of [Worker.Open].
	openingRevision = 4
)

var children = [2]string{"left", "right"}

// team stands beside the children's indexes for their parent.
const team = 2

// A move is a call in a history. Its slot decides the operation, grant and amount.
type move struct {
	verb string
	slot int
	// ticket is set on an agent's report, if some worker has handed one out by then.
	ticket string
}

// anyGrant reports whether the slot's call leaves the grant to the engine.
func (m move) anyGrant() bool { return m.slot%3 == 0 }
func (m move) child() int     { return m.slot % 2 }
func (m move) amount() uint64 { return uint64(5 + m.slot%11) }
func (m move) cost() uint64   { return m.amount() / 2 }
func (m move) budget() uint64 { return uint64(teamLimit - 30 + 40*(m.slot%4)) }

// books is the sequential specification of one mission.
type books struct {
	revision, budget, spent, reserved uint64
	drawn                             [3]uint64
	revoked                           [3]bool
	attempts                          [slots]finite.AttemptStatus
	grants                            [slots]int
	costs                             [slots]uint64
}

// after returns the books after a move, and the code that refuses it.
func (b books) after(m move) (books, finite.Code) {
	code := b.play(m)
	return b, code
}

func (b *books) play(m move) finite.Code {
	status := b.attempts[m.slot]
	switch m.verb {
	case "revoke":
		b.revoked[m.child()] = true
		b.revision++
	case "amend":
		if m.budget() < b.spent+b.reserved {
			return finite.ErrBudgetExhausted
		}
		b.budget = m.budget()
		b.revision++
	case "admit":
		if status != "" {
			return finite.ErrDuplicateID
		}
		return b.admit(m, m.child())
	case "dispatch":
		return b.dispatch(m)
	case "begin":
		switch status {
		case "":
			if code := b.admit(m, b.grantFor(m)); code != "" {
				return code
			}
		case finite.AttemptDispatched:
			return engine.ErrOutcomeUnknown
		case finite.AttemptSucceeded:
			return engine.ErrAlreadyApplied
		default:
		}
		return b.dispatch(m)
	case "settle", "finish":
		return b.settle(m, m.cost())
	case "report":
		return b.settle(m, m.amount())
	}
	return ""
}

// grantFor goes through the grants in the order in which they expire.
func (b *books) grantFor(m move) int {
	if !m.anyGrant() {
		return m.child()
	}
	for child := range children {
		if !b.revoked[child] && b.drawn[child]+m.amount() <= childLimit {
			return child
		}
	}
	return team
}

func (b *books) admit(m move, grant int) finite.Code {
	used := b.spent + b.reserved + m.amount()
	switch {
	case b.revoked[grant]:
		return finite.ErrAuthorityDenied
	case used > b.budget:
		return finite.ErrBudgetExhausted
	case used > teamLimit || grant != team && b.drawn[grant]+m.amount() > childLimit:
		return finite.ErrGrantBudgetExhausted
	}
	b.attempts[m.slot], b.grants[m.slot] = finite.AttemptPrepared, grant
	b.reserved, b.drawn[grant], b.revision = b.reserved+m.amount(), b.drawn[grant]+m.amount(), b.revision+1
	return ""
}

func (b *books) dispatch(m move) finite.Code {
	switch status := b.attempts[m.slot]; {
	case status == "":
		return finite.ErrNotFound
	case status != finite.AttemptPrepared:
		return finite.ErrAttemptState
	case b.revoked[b.grants[m.slot]]:
		return finite.ErrAuthorityDenied
	}
	b.attempts[m.slot] = finite.AttemptDispatched
	b.revision++
	return ""
}

func (b *books) settle(m move, cost uint64) finite.Code {
	switch b.attempts[m.slot] {
	case "":
		return finite.ErrNotFound
	case finite.AttemptPrepared:
		return finite.ErrAttemptState
	case finite.AttemptDispatched:
		b.attempts[m.slot], b.costs[m.slot], b.reserved, b.spent = finite.AttemptSucceeded, cost, b.reserved-m.amount(), b.spent+cost
		b.drawn[b.grants[m.slot]] -= m.amount() - cost
	default:
		if cost != b.costs[m.slot] {
			return finite.ErrResultConflict
		}
		// The bare command counts even when it repeats itself.
		if m.verb != "settle" {
			return ""
		}
	}
	b.revision++
	return ""
}

var model = porcupine.Model{
	Init: func() any { return books{revision: openingRevision, budget: 2 * teamLimit} },
	Step: func(state, input, output any) (bool, any) {
		m, got := input.(move), output.(Reply)
		next, code := state.(books).after(m)
		if code != "" || m.verb == "begin" || m.verb == "finish" || m.verb == "report" {
			return got.Code == code, next
		}
		return got.Code == "" && got.Revision == next.revision && got.Spent == next.spent && got.Reserved == next.reserved, next
	},
}

func (m move) call(mission string) (method string, argument any) {
	id := fmt.Sprint(m.slot)
	who, command := host, finite.Command(nil)
	switch m.verb {
	case "read":
		return "Read", mission
	case "begin":
		call := map[string]any{"id": id, "run": testkit.Run, "capability": "refund", "resource": "orders", "payload": testkit.Refund(id, m.amount()).Payload}
		if !m.anyGrant() {
			call["grant"] = children[m.child()]
		}
		return "Begin", Command{Mission: mission, Who: agent, JSON: testkit.Must(json.Marshal(call))}
	case "finish":
		return "Finish", Report{Mission: mission, ID: id, Who: host, Effect: finite.Applied, Cost: m.cost()}
	case "report":
		return "Finish", Report{Mission: mission, ID: id, Who: agent, Ticket: m.ticket, Effect: finite.Applied, Cost: m.amount()}
	case "revoke":
		who, command = owner, &finite.RevokeGrant{GrantID: children[m.child()]}
	case "amend":
		who, command = owner, &finite.AmendMission{Budget: new(finite.Q(m.budget()))}
	case "admit":
		who, command = agent, &finite.Admit{
			RunID: testkit.Run, OperationID: id, AttemptID: id, GrantID: children[m.child()], Subject: agent.ID,
			Action: testkit.Refund(id, m.amount()), Amount: finite.Q(m.amount()),
		}
	case "dispatch":
		command = &finite.Dispatch{AttemptID: id}
	case "settle":
		command = &finite.Settle{AttemptID: id, Effect: finite.Applied, ActualCost: finite.Q(m.cost())}
	}
	return "Apply", Command{Mission: mission, Who: who, JSON: testkit.Must(finite.MarshalCommand(command))}
}

var verbs = strings.Fields("admit admit dispatch settle begin begin begin finish report report read amend")

// race has three callers in each worker go through the slots at about the same
// pace. The last worker only reads, so no write of its own refreshes its cache.
func race(t *testing.T, mission string, workers []*process) (history []porcupine.Operation) {
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
		began   = time.Now()
		tickets [slots]string
	)
	for caller := range 3 * len(workers) {
		callers.Go(func() {
			for pace := range slots {
				m := move{verb: verbs[rand.N(len(verbs))], slot: max(0, pace-rand.N(4))}
				mu.Lock()
				if m.ticket = tickets[m.slot]; m.verb == "report" && m.ticket == "" {
					m.verb = "begin"
				}
				mu.Unlock()
				if caller == 0 && pace == slots*3/4 {
					m.verb = "revoke"
				}
				if caller%len(workers) == len(workers)-1 {
					m.verb = "read"
					time.Sleep(rand.N(5 * time.Millisecond)) // or the reads would all end before the writes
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
				tickets[m.slot] = cmp.Or(reply.Ticket, tickets[m.slot])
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
		for _, code := range []finite.Code{"", finite.ErrDuplicateID, finite.ErrAttemptState, finite.ErrGrantBudgetExhausted, engine.ErrOutcomeUnknown, engine.ErrAlreadyApplied} {
			if codes[code] == 0 {
				t.Errorf("no call ended with the code %q", code)
			}
		}
	})
}
