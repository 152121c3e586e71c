package simulation

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/testkit"
)

// An erasingStore is a node's connection as an erasure sees it: with one mission, and with the node's clock.
type erasingStore struct {
	*faultyStore
	mission string
}

func (s erasingStore) Journals(_ context.Context, after string, _ int) ([]string, error) {
	if after >= s.mission {
		return nil, nil
	}
	return []string{s.mission}, nil
}

func (s erasingStore) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	return timedReader{s.faultyStore, s.n}.Read(ctx, mission, keys)
}

func (s erasingStore) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	return s.faultyStore.Exclusive(ctx, mission, func(reader engine.Reader) (engine.Batch, error) { return decide(timedReader{reader, s.n}) })
}

func (s erasingStore) NeedsScrub(ctx context.Context) (bool, error) {
	return s.n.w.store.NeedsScrub(ctx)
}

func (s erasingStore) Scrub(ctx context.Context) error { return s.n.w.store.Scrub(ctx) }

type timedReader struct {
	engine.Reader
	n *node
}

func (r timedReader) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	reading, err := r.Reader.Read(ctx, mission, keys)
	reading.Now = time.UnixMilli(r.n.now())
	return reading, err
}

// erase removes what is old, or what is about one order. The oracle forgets nothing, so
// every later decision is held to the whole history.
func (w *world) erase(n *node, m *mission) {
	if !m.erasable || w.depth > 0 {
		return
	}
	erasure, order := audit.Erasure{By: host.ID, OlderThan: time.Millisecond}, -1
	if w.chance(25) {
		order = w.IntN(len(orders))
		erasure.OlderThan, erasure.Containing = 0, []string{fmt.Sprintf(`"order":%d`, order)}
	}
	due := slices.DeleteFunc(slices.Clone(m.operations.all), func(o *operation) bool {
		chosen := orderOf(o.action) == order || order < 0 && o.payload.time < n.now()-1
		return !chosen || o.last().status.Open() || o.approval != nil
	})
	m.keptHeads = append(m.keptHeads, m.head())
	c, before := n.track(&call{mission: m, who: host, erases: true}), len(m.journal)
	totals, err := erasure.Run(w.ctx, erasingStore{&faultyStore{w.store, n}, m.id})
	n.end(c, err)
	w.require(err == nil || n.faults > c.faults, 9, "the erasure failed: %v", err)
	if totals.StillOpen > 0 {
		w.note("erasure spared what is open")
	}
	if err == nil && len(m.journal) == before+len(c.entries) {
		for _, o := range due {
			w.require(o.payload.erased, 9, "call %s is not erased", o.id)
		}
	}
	w.repeatErased(n, m)
}

// repeatErased makes an erased call again under its id, then one that was rejected, and one that reads an erased fact.
func (w *world) repeatErased(n *node, m *mission) {
	if o := mostly(w, m.operations.all, func(o *operation) bool { return o.payload.erased }); o != nil {
		w.try(n, m, wish{who: o.requester, Call: engine.Call{Mission: m.id, OperationID: o.id, RunID: o.run.id, GrantID: o.grant.ID, Action: o.action, Amount: quantity(o.last().amount)}})
	}
	if r := mostly(w, m.requests.all, func(r *request) bool { return r.rejecter != "" }); r != nil && r.Action != nil {
		w.try(n, m, wish{who: r.Requester, Call: engine.Call{Mission: m.id, OperationID: w.newID("operation"), RunID: r.RunID, GrantID: r.GrantID, Action: *r.Action, Amount: r.Amount}})
	}
	if s := mostly(w, m.memory.known(m.time), func(s *set) bool { return s.erased && s.value }); s != nil {
		action := actionOn("refund", "orders", s.by.order, screenedRefund)
		if s.name == "looked" {
			action = actionOn("delete", "orders", s.by.order, 0)
		}
		w.try(n, m, wish{who: s.by.requester, Call: engine.Call{Mission: m.id, OperationID: w.newID("operation"), RunID: s.by.run, GrantID: s.by.grant, Action: action, Amount: quantity(costOf(action))}})
	}
}

func (w *world) judgeErasure(m *mission, c *call, entry *engine.Entry) {
	w.require(c.erases, 9, "something was erased, though nobody asked for that")
	for _, seq := range entry.Erases {
		e := m.events[seq-1]
		if e.erased = true; e.attempt != nil {
			w.require(!e.attempt.operation.last().status.Open(), 6, "entry %d was erased while call %s is open", seq, e.attempt.operation.id)
			e.attempt.result = ""
		}
		if opened := m.journal[seq-1]; opened.Kind == engine.RequestEntry {
			r := m.requests.byID[opened.RequestID]
			w.require(r.closed, 4, "request %s was erased while it is pending", r.ID)
			w.require(r.approval == nil || r.approval.usesLeft == 0 || r.approval.withdrawn || number(entry.Time) >= r.approval.expires, 4, "request %s was erased while its approval can be used", r.ID)
		}
	}
	for _, e := range m.events {
		if e.attempt != nil && slices.Contains(entry.Erases, e.attempt.operation.payload.seq) {
			w.require(e.erased || m.journal[e.seq-1].ContentHash == "", 9, "entry %d has kept its content, though its call is erased", e.seq)
		}
	}
	m.erased += len(entry.Erases)
	w.note("content erased")
}

// storedLine is an entry as the store must have it now.
func (m *mission) storedLine(at int) []byte {
	if m.events[at].erased {
		return m.journal[at].WithoutContent()
	}
	return m.journal[at].Line()
}

// verifyErased has an auditor who kept the head before each erasure verify what is left.
func (w *world) verifyErased() {
	for _, m := range w.missions {
		if m.erased == 0 {
			continue
		}
		var export bytes.Buffer
		testkit.Check(w.t, audit.Export(w.ctx, w.store, &export, m.id))
		totals, err := audit.Verifier{Heads: append(m.keptHeads, m.head())}.Export(w.ctx, &export)
		w.require(err == nil && int(totals.Erased) == m.erased, 9, "%s has %d erased entries, and verifies as %+v: %v", m.id, m.erased, totals, err)
		w.note("erased journal verified")
	}
}
