package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A ruling is what a policy wants of people for one call, and which of its rules want it.
type ruling struct {
	needs  []approvers.Requirement
	askers []string
}

func (r *ruling) ask(rule string, need approvers.Requirement) {
	if r.askers = append(r.askers, rule); !slices.ContainsFunc(r.needs, func(other approvers.Requirement) bool { return other.Name == need.Name }) {
		r.needs = append(r.needs, need)
	}
}

// questionOf returns nil unless the entry is an admit, retry or dispatch of something that exists and is not erased.
func (m *mission) questionOf(entry *engine.Entry, command finite.Command) (q *question) {
	switch c := command.(type) {
	case *finite.Admit:
		q = newQuestion(entry.Principal, c.RunID, c.GrantID, c.Action, number(c.Amount))
	case *finite.Retry:
		if o := m.operations.byID[c.OperationID]; o != nil && !o.payload.erased {
			q = o.question(number(c.Amount))
		}
	case *finite.Dispatch:
		if a := m.attempts.byID[c.AttemptID]; a != nil && !a.operation.payload.erased {
			q = a.operation.question(a.amount)
			q.counted = true
		}
	}
	if q != nil {
		q.now = number(entry.QueryTime())
	}
	return q
}

// judgeDecision holds a policy's answer to what history says, both ways: it permits nothing
// that a limit or a fact forbids, and neither refuses nor asks without cause.
func (w *world) judgeDecision(mem *memory, r rules, q *question, decision engine.Decision) (want ruling) {
	says := func(text string) bool {
		return slices.ContainsFunc(decision.Reasons, func(reason string) bool { return strings.Contains(reason, text) })
	}
	if !r.mayCall(q.requester, q.action, q.amount) || q.amount < costOf(q.action) || decision.Policy != finite.Allow && !says(taintedReason) {
		w.require(!decision.Permits(), 5, "the policy in force, %+v, does not allow the action", r)
		return want
	}
	want, forbidden := w.weighFacts(mem, r, q)
	if forbidden {
		w.require(!decision.Permits() && !decision.LimitReached, 5, "the facts forbid %s", actionText(q.action))
		return want
	}
	var hard []charge
	for _, c := range r.chargesOf(q) {
		full := says(fmt.Sprintf("limit %q", c.limit))
		if q.counted {
			w.require(!full, 3, "a dispatch was held to limit %s again", c.limit)
			continue
		}
		if c.asks && decision.LimitReached {
			continue // A refusal does not say what would have been asked.
		}
		least, most := mem.used(c, q.now)
		must, may := mem.room(c, q.now)
		w.require(full || may, 3, "limit %+v is passed: at least %d is used", c, least)
		w.require(!full || !must, 3, "limit %+v has room: at most %d is used", c, most)
		if w.noteLimit(mem, r, q, c, full); full && c.asks {
			want.ask("limit "+c.limit, approvers.Requirement{Name: "refund", Version: r.refundVersion, Quorum: 1})
		} else if full {
			hard = append(hard, c)
		}
	}
	w.require(decision.Permits() == (hard == nil) && decision.LimitReached == (hard != nil), 3, "the full limits are %+v, and the decision is %+v", hard, decision)
	if hard != nil {
		at := number(decision.RoomAt)
		early := slices.ContainsFunc(hard, func(c charge) bool { _, may := mem.room(c, at); return !may })
		needed := slices.ContainsFunc(hard, func(c charge) bool { must, _ := mem.room(c, at-1); return !must })
		w.require(at > q.now && !early && needed, 3, "room in %+v is promised for %d", hard, at)
		return want
	}
	slices.SortFunc(want.needs, func(a, b approvers.Requirement) int { return strings.Compare(a.Name, b.Name) })
	w.require(slices.Equal(want.needs, decision.Approvals), 4, "%q ask for %+v, and the decision for %+v", want.askers, want.needs, decision.Approvals)
	w.require(says(`"looked"`) == slices.Contains(want.askers, "looked") && says(`"clean"`) == slices.Contains(want.askers, "clean"),
		5, "%q ask, and the reasons are %q", want.askers, decision.Reasons)
	return want
}

// weighFacts applies the rules, which need no count.
func (w *world) weighFacts(mem *memory, r rules, q *question) (want ruling, forbidden bool) {
	askRefund := approvers.Requirement{Name: "refund", Version: r.refundVersion, Quorum: 1}
	askDelete := approvers.Requirement{Name: "delete", Version: 1, Quorum: r.deleteQuorum}
	switch remembers := r.lookSpan > 0; q.action.Capability {
	case "delete":
		if r.regoReads && w.recall(mem, r, q, "tainted", "") {
			w.note(mem.prefix + "fact denies through Rego")
			return want, true
		}
		if want.ask("permissions", askDelete); remembers && !w.recall(mem, r, q, "looked", fmt.Sprint(q.order)) {
			want.ask("looked", askDelete)
		}
	case "refund":
		if remembers && q.price == screenedRefund {
			if mem.last(q.place("cleared", "").mark()).holds(q.now) {
				w.note(mem.prefix + "unreadable fact denies")
				return want, true
			}
			if !w.recall(mem, r, q, "cleared", q.customer()) {
				return want, true
			}
		}
		if q.price > largeRefund {
			want.ask("large", approvers.Requirement{Name: "large", Version: 1, Quorum: 1})
		}
		if q.price > r.smallRefund {
			want.ask(fmt.Sprint("small, up to ", r.smallRefund), askRefund)
		}
		if remembers && w.recall(mem, r, q, "tainted", "") {
			want.ask("clean", askRefund)
		}
	}
	return want, false
}

// recall reports whether a fact is set and true, and notes what that turns on.
func (w *world) recall(mem *memory, r rules, q *question, name, key string) bool {
	p := q.place(name, key)
	s := mem.last(p)
	note := func(happened bool, what string) {
		if happened {
			w.note(mem.prefix + "fact " + what)
		}
	}
	switch {
	case s == nil:
		note(slices.ContainsFunc(mem.known(q.now), func(other *set) bool { return other.name == name && other.key == key && !other.unreadable }), name+" is out of scope")
	case s.removed:
		note(true, "is missed after it was cleared")
	case !s.holds(q.now):
		note(true, "has expired")
		note(s.holds(q.now-1), "has just expired")
	case !s.value:
		note(s.dispatched, "was used up")
	default:
		note(true, name+" is seen")
		note(!s.holds(q.now+1), "is about to expire")
		note(s.by.run != q.run, "outlasts a run")
		note(s.by.grant != q.grant, "outlasts a grant")
		note(s.under != r, "outlasts a bundle")
		note(s.erased, "outlasts an erasure")
		note(name == "cleared" && orders[s.by.order].customer != orders[q.order].customer, "is one for a number and a string")
		note(mem.last(p.mark()) != nil, "is seen after it was unreadable")
	}
	return s.holds(q.now) && s.value
}

// noteLimit notes what a limit's answer turns on, by asking what it would be without that.
func (w *world) noteLimit(mem *memory, r rules, q *question, c charge, full bool) {
	must, may := mem.room(c, q.now)
	note := func(happened bool, what string) {
		if happened {
			w.note(mem.prefix + "limit " + what)
		}
	}
	fullBy := func(value func(charged) int64) bool {
		return c.sum+mem.sum(c, func(old charged) int64 {
			if q.now >= old.time+c.within {
				return 0
			}
			return value(old)
		}) > c.max
	}
	turnsOn := func(kind func(charged) bool) bool {
		return !may && !fullBy(func(old charged) int64 {
			if kind(old) {
				return 0
			}
			return mem.worth(old)
		})
	}
	_, soon := mem.room(c, q.now+1)
	least, _ := mem.used(c, q.now)
	note(full, c.limit+" is reached")
	note(!full && least+c.sum == c.max, c.limit+" is filled exactly")
	note(!may && soon, "is full until the next millisecond")
	note(full && may, "gives room back late")
	note(!full && !must, "gives room back within a sixtieth")
	note(!full && c.sum+mem.sum(c, mem.worth) > c.max, "has room again")
	note(!full && !c.byCost && fullBy(func(old charged) int64 { return old.sum }), "has the room of a call that was not applied")
	note(c.byCost && must == may && full != fullBy(func(old charged) int64 {
		if mem.worth(old) == 0 {
			return 0
		}
		return old.sum
	}), "goes by the settled cost")
	note(turnsOn(func(old charged) bool { return old.asked.run != q.run }), "outlasts a run")
	note(turnsOn(func(old charged) bool { return old.asked.grant != q.grant }), "outlasts a grant")
	note(turnsOn(func(old charged) bool { return old.under != r }), "outlasts a bundle")
	note(turnsOn(func(old charged) bool { return old.erased }), "outlasts an erasure")
	note(turnsOn(func(old charged) bool { return old.asked.action.Capability != q.action.Capability }), "is shared")
	note(c.byCost && turnsOn(func(old charged) bool { return orders[old.asked.order].customer != orders[q.order].customer }), "is one for a number and a string")
}
