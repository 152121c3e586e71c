package state

import (
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// An expiry puts a count, a fact or a standing approval in an index by time. It is not moved when the record's
// life is extended, since that would cost every call two writes. The sweep that finds it moves it.
type expiry struct {
	Kind string          `json:"kind"`
	ID   string          `json:"id"`
	Due  finite.Quantity `json:"due"`
}

const (
	// maxSwept bounds how many expiries one call removes.
	maxSwept   = 100
	sweepEvery = time.Minute
)

func expiryID(due finite.Quantity, id string) string {
	millis, _ := due.Uint64()
	return sortableID(millis) + id
}

// schedule sets how long a record lasts.
func (v *View) schedule(kind, id string, s *memoryMeta, until finite.Quantity) {
	if s.Until = until; !s.Due.IsZero() && (until.IsZero() || until.Less(s.Due)) {
		v.expiries.put(expiryID(s.Due, id), nil)
		s.Due = finite.Quantity{}
	}
	if _, reachable := until.Uint64(); reachable && s.Due.IsZero() && !until.IsZero() {
		s.Due = until
		v.expiries.put(expiryID(until, id), &expiry{Kind: kind, ID: id, Due: until})
	}
}

// Sweep removes some of the memory that has expired, in the host's name. It looks once a minute,
// unless there is more or it is urgent. Its entry moves the mission's time, so only a permitted call may cause it.
func (v *View) Sweep(host model.Principal, now finite.Quantity, urgent bool) {
	// A reader that holds the mission's lock cannot scan. The next call will do it.
	scanner, canScan := v.reader.(store.Scanner)
	if v.Head.Memory+v.Head.Standing == 0 || !canScan || now.Less(v.nextSweep) && !urgent {
		return
	}
	rows, err := scanner.Scan(v.ctx, store.Range{Kind: v.expiries.kind, Mission: v.Mission, Limit: maxSwept})
	if err != nil {
		v.Fail("%w", err)
	}
	var due []string
	for _, row := range rows {
		if row.ID < expiryID(now.Add(finite.Q(1)), "") {
			due = append(due, row.ID)
		}
	}
	if len(due) < maxSwept {
		v.nextSweep = model.Later(now, sweepEvery)
	}
	// The scan is not checked against the head, so each record is read again.
	entry := &model.Entry{Kind: model.MemoryEntry, Time: now, Principal: host}
	v.Prefetch(v.expiries.keys(due)...)
	for _, id := range due {
		if v.expiries.get(id) != nil {
			entry.Swept = append(entry.Swept, id)
		}
	}
	if len(entry.Swept) > 0 {
		v.Record(entry)
	}
}

// enactMemory skips records that are absent, as some are in a replay under another policy.
func (v *View) enactMemory(entry *model.Entry) {
	v.Prefetch(append(v.facts.keys(entry.Cleared), v.expiries.keys(entry.Swept)...)...)
	for _, id := range entry.Cleared {
		v.removeFact(id)
	}
	var due []store.Key
	for _, id := range entry.Swept {
		if found := v.expiries.get(id); found != nil && !entry.Time.Less(found.Due) {
			due = append(due, store.Key{Kind: found.Kind, ID: found.ID})
			v.expiries.put(id, nil)
		}
	}
	v.Prefetch(due...)
	for _, key := range due {
		switch key.Kind {
		case KindCount:
			renew(&v.counts, key.ID, entry.Time, func(*count) { v.Head.Memory-- })
		case KindFact:
			renew(&v.facts, key.ID, entry.Time, func(f *fact) { v.countFact(nameOf(key.ID), f, -1) })
		case KindStanding:
			renew(&v.standings, key.ID, entry.Time, func(*standingRef) { v.Head.Standing-- })
		}
	}
}

// renew puts a record that has left the index back in it or, if it has expired, removes it.
func renew[T any, P interface {
	*T
	meta() *memoryMeta
}](t *table[T], id string, now finite.Quantity, removed func(P)) {
	record := P(new(t.value(id)))
	s := record.meta()
	if !s.isLive(now) {
		t.put(id, nil)
		removed(record)
		return
	}
	s.Due = finite.Quantity{}
	t.view.schedule(t.kind, id, s, s.Until)
	t.put(id, record)
}
