package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// now is the event of the entry that is being judged.
func (m *mission) now() *event { return m.events[len(m.events)-1] }

// judgeAsked judges the answer that the policy really gave to an admit, retry or dispatch.
func (w *world) judgeAsked(m *mission, c *call, entry *engine.Entry) {
	q := m.now().asked
	if q == nil || entry.Decision == nil || len(entry.Decision.Reasons) == 0 {
		return
	}
	if given, ok := w.decisions[entry.Decision.Reasons[0]]; ok {
		c.ruling = w.judgeDecision(&m.memory, given.rules, q, given.Decision)
		if given.LimitReached {
			at := number(given.RoomAt)
			m.edge = pick(w, at, at-m.memory.lateness(given.rules, q, at))
		}
	}
}

// lateness is how long before the promised time a call could have had room.
func (mem *memory) lateness(r rules, q *question, promised int64) (most int64) {
	for _, c := range r.chargesOf(q) {
		for _, old := range mem.charges {
			if early := promised - old.time - c.within; old.limit == c.limit && old.per == c.per && early <= c.within/60 {
				most = max(most, early)
			}
		}
	}
	return most
}

// remember enters a judged entry in the mission's memory, under the policy that permitted it.
func (m *mission) remember(c *call, entry *engine.Entry) {
	e := m.now()
	if settle, ok := entry.Parsed.(*finite.Settle); ok {
		a := m.attempts.byID[settle.AttemptID]
		e.attempt, e.reported, e.undone, e.cost, e.result = a, true, a.status == finite.AttemptFailed, a.cost, a.result
		if a.status.Open() {
			e.cost += a.amount
		}
	}
	var under rules
	if c != nil && c.permit != nil {
		under = c.permit.release.rules
	}
	m.memory.enter(e, under)
	// A clearance names facts by the engine's ids, which mean nothing else to the oracle.
	for _, fact := range entry.Facts {
		for i, id := range fact.IDs {
			p := e.attempt.operation.question(0).place(fact.Name, "").mark()
			if !fact.Unreadable {
				p.key, p.unreadable = fact.Keys[i], false
			}
			m.places[id] = p
		}
		if fact.Lasts > 0 {
			m.edge = e.time + int64(fact.Lasts)
		}
	}
}

func selects(filter *engine.FactFilter, p place) bool {
	return p.name == filter.Name && p.of == cmp.Or(filter.Of, p.of) && p.key == cmp.Or(filter.Key, p.key)
}

func (w *world) clearFacts(n *node, m *mission) {
	known := m.memory.known(m.time)
	if len(known) == 0 {
		return
	}
	target := pick(w, known...)
	if at := slices.IndexFunc(known, func(s *set) bool { return s.unreadable }); at >= 0 && w.chance(70) {
		target = known[at]
	}
	filter, before := engine.FactFilter{Name: target.name, Of: pick(w, "", target.of), Key: pick(w, "", target.key)}, uint64(len(m.journal))
	c := n.track(&call{mission: m, who: w.usually(ann), clears: &filter})
	_, err := n.ClearFacts(w.ctx, c.who, m.id, filter)
	if n.end(c, err); err != nil {
		w.checkAcknowledged(c, err, engine.MemoryEntry)
		return
	}
	for _, s := range m.memory.known(m.time) {
		w.require(!selects(&filter, s.place) || s.seq > before || !s.holds(max(m.time, n.now())), 9, "%+v is not cleared", s.place)
	}
}

func (w *world) judgeClearance(m *mission, c *call, entry *engine.Entry) {
	w.require(owns(entry.Principal, m.contract.Resources...), 7, "only an owner of the whole mission clears a fact")
	for _, id := range entry.Cleared {
		p := m.places[id[strings.LastIndex(id, "\t")+1:]]
		w.require(selects(c.clears, p), 7, "%+v was cleared for %+v", p, *c.clears)
		if m.now().cleared = append(m.now().cleared, p); p.unreadable {
			w.note("unreadable fact cleared")
		}
	}
}

// checkMemory holds the counts and facts, as an owner sees them, to the oracle's.
func (w *world) checkMemory(m *mission) {
	reader, page := testkit.NewEngine(engine.Config{Store: w.store}), engine.Page{Limit: 1000}
	var got, want []string
	for _, f := range testkit.Must(reader.Facts(w.ctx, host, m.id, page)).Items {
		got = append(got, fmt.Sprint(place{f.Name, f.Of, f.Key, f.Unreadable != ""}, string(f.Value) == "true", f.Call, f.Time))
	}
	for _, s := range m.memory.known(m.time) {
		shown := s.place
		if s.erased {
			shown.key = ""
		}
		want = append(want, fmt.Sprint(shown, s.value, s.attempt.operation.id, quantity(s.time)))
	}
	slices.Sort(got)
	slices.Sort(want)
	w.require(slices.Equal(got, want), 9, "the facts of %s are %q, not %q", m.id, got, want)

	w.checkCounts(m, testkit.Must(reader.Counts(w.ctx, host, m.id, page)).Items)
}

// checkCounts adds up those counts of a limit whose keys are erased.
func (w *world) checkCounts(m *mission, counts []engine.Count) {
	shown, bounds, counted := map[[2]string]engine.Decimal{}, map[[2]string][2]int64{}, map[[2]string]bool{}
	for _, count := range counts {
		id := [2]string{count.Limit, count.Per}
		shown[id] = shown[id].Add(count.Used)
	}
	for _, c := range slices.Backward(m.memory.charges) {
		if id := [2]string{c.limit, c.per}; !counted[id] {
			if counted[id] = true; shown[id].IsZero() && m.erased > 0 {
				id[1] = ""
			}
			least, most := m.memory.used(c.charge, m.time)
			bounds[id] = [2]int64{bounds[id][0] + least, bounds[id][1] + most}
		}
	}
	decimal := func(n int64) engine.Decimal {
		return testkit.Must(engine.ParseDecimal(fmt.Sprintf("%d.%06d", n/unit, n%unit)))
	}
	for id, bound := range bounds {
		least, most := bound[0], bound[1]
		w.require(!shown[id].Less(decimal(least)) && !decimal(most).Less(shown[id]), 3, "the count %q of %s is %s, not from %d to %d", id, m.id, shown[id], least, most)
		delete(shown, id)
	}
	w.require(len(shown) == 0, 3, "%s has counts that no call made: %v", m.id, shown)
}

// replay puts the whole history to a policy that was never in force. Its decisions must follow from
// its own memory, of the calls that really ran and that it would have let run.
func (w *world) replay() {
	r := w.newRules()
	candidate := testkit.Must(policy.Load(r.source()))
	decided := map[*event]engine.Decision{}
	var progress audit.Tally
	var seq int
	w.narratef("the candidate has %+v", r)
	_, err := audit.Replay{
		Candidate: engine.AuthorizerFunc(func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
			decision, err := candidate.Authorize(ctx, query)
			if m := w.mission(query.Mission.ID); query.Memory != nil {
				decided[m.events[seq]] = decision
			}
			return decision, err
		}),
		OnProgress: func(tally audit.Tally) {
			if seq++; tally.Missions != progress.Missions {
				seq = 1
			}
			progress = tally
		},
	}.Run(w.ctx, w.store)
	w.require(err == nil, 9, "the replay failed: %v", err)
	for _, m := range w.missions {
		if m.erased > 0 {
			w.require(!slices.ContainsFunc(m.events, func(e *event) bool { _, asked := decided[e]; return asked && e.erased }), 9, "an erased entry of %s was replayed", m.id)
			continue
		}
		own, unwanted := &memory{prefix: "replay: "}, map[*attempt]bool{}
		for _, e := range m.events {
			decision, asked := decided[e]
			if asked && e.asked != nil {
				w.judgeDecision(own, r, e.asked, decision)
			}
			if (e.admitted || e.dispatched) && w.require(asked, 9, "it was not replayed") && !decision.Permits() {
				unwanted[e.attempt] = true
				own.enter(&event{attempt: e.attempt, reported: true, undone: true}, r)
				w.note("replay: call refused that really ran")
			}
			if !unwanted[e.attempt] {
				own.enter(e, r)
			}
			if w.violation != "" {
				w.violation += fmt.Sprintf("\nin a replay under %+v of\n%s", r, m.journal[e.seq-1].Line())
				return
			}
		}
	}
}
