package simulation

import (
	"fmt"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A question is a call as a policy is asked about it.
type question struct {
	requester   engine.Principal
	run, grant  string
	action      finite.Action
	order       int
	price       int64
	amount, now int64
	// counted is set for a bare dispatch, whose call has counted since its admission.
	counted bool
}

func newQuestion(requester engine.Principal, run, grant string, action finite.Action, amount int64) *question {
	return &question{requester: requester, run: run, grant: grant, action: action, order: orderOf(action), price: priceOf(action), amount: amount}
}

func (o *operation) question(amount int64) *question {
	return newQuestion(o.requester, o.run.id, o.grant.ID, o.action, amount)
}

func (q *question) customer() string { return fmt.Sprint(orders[q.order].customer) }

// An event is what one entry means for memory, under any policy.
type event struct {
	seq    uint64
	time   int64
	erased bool
	// asked is set for an admit, retry or dispatch, whatever came of it.
	asked *question
	// attempt is the one that the flags are about. A report leaves it at a cost, and perhaps undone.
	attempt                                         *attempt
	admitted, dispatched, reported, undone, applied bool
	cost                                            int64
	result                                          string
	cleared                                         []place
}

// A memory is a mission's whole history, as some policies saw it. It keeps no totals and
// forgets nothing: each answer comes from a scan.
type memory struct {
	charges  []charged
	settings []set
	reports  []*event
	// prefix tells apart the landmarks of a replay.
	prefix string
}

type charged struct {
	charge
	*event
	under rules
	// moved is set once its span has started again. An uncertain one did so after the first had passed, as only a replay allows.
	moved, uncertain bool
}

// A set that is removed records that an owner cleared the place.
type set struct {
	setting
	*event
	by      *question
	under   rules
	removed bool
}

func (mem *memory) enter(e *event, r rules) {
	learn := func(q *question, settings []setting) {
		for _, s := range settings {
			mem.settings = append(mem.settings, set{setting: s, event: e, by: q, under: r})
		}
	}
	if e.admitted {
		for _, c := range r.chargesOf(e.asked) {
			mem.charges = append(mem.charges, charged{charge: c, event: e, under: r})
		}
	}
	if e.dispatched && !e.admitted {
		mem.restart(e)
	}
	if e.dispatched {
		learn(e.asked, r.setAtBegin(e.asked))
	}
	if e.reported {
		mem.reports = append(mem.reports, e)
	}
	if e.applied {
		q := e.attempt.operation.question(e.attempt.amount)
		learn(q, r.setOnceApplied(q, e.result))
	}
	for _, p := range e.cleared {
		mem.settings = append(mem.settings, set{setting: setting{place: p}, event: e, removed: true})
	}
}

// restart lets the spans of an attempt run from its bare dispatch.
func (mem *memory) restart(e *event) {
	for i, c := range mem.charges {
		if c.attempt == e.attempt {
			shortest, last := mem.spansSince(i)
			c.uncertain, c.event, c.within, mem.charges[i].moved = e.time >= c.time+shortest, e, last, true
			mem.charges = append(mem.charges, c)
		}
	}
}

// spansSince returns the shortest and the last span that a charge's count has had since.
func (mem *memory) spansSince(i int) (shortest, last int64) {
	of := mem.charges[i]
	shortest = of.within
	for _, c := range mem.charges[i:] {
		if c.limit == of.limit && c.per == of.per {
			shortest, last = min(shortest, c.within), c.within
		}
	}
	return shortest, last
}

// holdsRoom reports whether an attempt must still count in all its limits, and whether it may.
func (mem *memory) holdsRoom(a *attempt, now int64) (must, may bool) {
	must, may = true, true
	for i, c := range mem.charges {
		if c.attempt == a {
			shortest, last := mem.spansSince(i)
			must, may = must && now < c.time+shortest, may && now < c.time+last
		}
	}
	return must, may
}

// worth is what a charge amounts to after the last report on its attempt.
func (mem *memory) worth(c charged) int64 {
	if c.moved {
		return 0
	}
	for _, report := range slices.Backward(mem.reports) {
		switch {
		case report.attempt != c.attempt:
			continue
		case c.byCost:
			return report.cost * unit
		case report.undone:
			return 0
		}
		break
	}
	return c.sum
}

// sum adds up a value of each charge that a count has ever had.
func (mem *memory) sum(of charge, value func(charged) int64) (total int64) {
	for _, c := range mem.charges {
		if c.limit == of.limit && c.per == of.per && !c.moved {
			total += value(c)
		}
	}
	return total
}

// used returns the least and the most that a count may be. They differ by the calls whose room
// may come back late, and by those that a bundle with a shorter span may have let go.
func (mem *memory) used(of charge, now int64) (least, most int64) {
	shortest, longest := of.within, of.within
	for _, c := range slices.Backward(mem.charges) {
		if c.limit != of.limit || c.per != of.per {
			continue
		}
		shortest, longest = min(shortest, c.within), max(longest, c.within)
		if now < c.time+shortest && !c.uncertain {
			least += mem.worth(c)
		}
		if now < c.time+of.within+longest/60 {
			most += mem.worth(c)
		}
	}
	return least, most
}

// room reports whether a charge must fit, and whether it may.
func (mem *memory) room(c charge, now int64) (must, may bool) {
	least, most := mem.used(c, now)
	return most+c.sum <= c.max, least+c.sum <= c.max
}

// last returns what last happened to a place, or nil.
func (mem *memory) last(p place) *set {
	for i := range slices.Backward(mem.settings) {
		if mem.settings[i].place == p {
			return &mem.settings[i]
		}
	}
	return nil
}

func (s *set) holds(now int64) bool {
	return s != nil && !s.removed && (s.lasts == 0 || now < s.time+s.lasts)
}

// known returns all that holds.
func (mem *memory) known(now int64) (all []*set) {
	for i := range mem.settings {
		if s := &mem.settings[i]; s.holds(now) && mem.last(s.place) == s {
			all = append(all, s)
		}
	}
	return all
}
