// Package memstore is an [engine.Store] that lives in memory, for tests, simulations and hosts that
// need nothing to outlast the process.
//
//	writ, err := engine.New(engine.Config{Store: memstore.New(), Authorizer: rules})
package memstore

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
)

var errIncomplete = errors.New("a batch needs a mission and at least one entry")

// A Store keeps missions in memory. It is safe for concurrent use, and shares
// no bytes with its callers.
type Store struct {
	missions sync.Map // name → *mission
}

var _ engine.Remover = (*Store)(nil)

type mission struct {
	// writer is held for a whole commit or exclusive turn. It is a channel so
	// that waiting for it can be cancelled.
	writer chan struct{}

	mu      sync.RWMutex
	journal [][]byte
	kinds   map[string]*table
}

// A table holds one mission's records of one kind.
type table struct {
	values map[string][]byte
	sorted []string // the ids in order, or nil until a scan needs them
}

// New returns an empty store.
func New() *Store { return new(Store) }

// Read implements [engine.Reader]. The store has no clock of its own.
func (s *Store) Read(ctx context.Context, name string, keys []engine.Key) (engine.Reading, error) {
	if err := ctx.Err(); err != nil {
		return engine.Reading{}, err
	}
	values := make([][]byte, len(keys))
	if m := s.find(name); m != nil {
		m.mu.RLock()
		for i, key := range keys {
			if t := m.kinds[key.Kind]; t != nil {
				values[i] = bytes.Clone(t.values[key.ID])
			}
		}
		m.mu.RUnlock()
	}
	return engine.Reading{Values: values}, nil
}

// Commit implements [engine.Store].
func (s *Store) Commit(ctx context.Context, batch engine.Batch) error {
	m, err := s.lock(ctx, batch.Mission)
	if err != nil {
		return err
	}
	defer m.unlock()
	return m.apply(batch)
}

// Exclusive implements [engine.Store].
func (s *Store) Exclusive(ctx context.Context, name string, decide func(engine.Reader) (engine.Batch, error)) error {
	m, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer m.unlock()
	batch, err := decide(s)
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	if batch.Mission != name {
		return errors.New("an exclusive batch must be for the mission that was locked")
	}
	return m.apply(batch)
}

// Scan implements [engine.Store].
func (s *Store) Scan(ctx context.Context, r engine.Range) ([]engine.Row, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names := []string{r.Mission}
	if r.Mission == "" {
		names = s.names()
	}
	var rows []engine.Row
	for _, name := range names {
		if m := s.find(name); m != nil && name >= r.AfterMission && len(rows) < r.Limit {
			rows = m.scan(rows, name, r)
		}
	}
	return rows, nil
}

// Journal implements [engine.Store].
func (s *Store) Journal(ctx context.Context, name string, after uint64, limit int) ([][]byte, error) {
	m := s.find(name)
	if err := ctx.Err(); err != nil || m == nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	var entries [][]byte
	for i := after; i < uint64(len(m.journal)) && len(entries) < limit; i++ {
		entries = append(entries, bytes.Clone(m.journal[i]))
	}
	return entries, nil
}

// Journals implements [engine.Store].
func (s *Store) Journals(ctx context.Context, after string, limit int) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names := following(s.names(), after)
	return names[:max(0, min(limit, len(names)))], nil
}

func (s *Store) find(name string) *mission {
	m, _ := s.missions.Load(name)
	found, _ := m.(*mission)
	return found
}

// names returns, in order, the missions that have a journal.
func (s *Store) names() []string {
	var names []string
	s.missions.Range(func(name, value any) bool {
		m := value.(*mission)
		m.mu.RLock()
		defer m.mu.RUnlock()
		if len(m.journal) > 0 {
			names = append(names, name.(string))
		}
		return true
	})
	slices.Sort(names)
	return names
}

func (s *Store) lock(ctx context.Context, name string) (*mission, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m := s.find(name)
	if m == nil {
		stored, _ := s.missions.LoadOrStore(name, &mission{writer: make(chan struct{}, 1), kinds: map[string]*table{}})
		m = stored.(*mission)
	}
	select {
	case m.writer <- struct{}{}:
		return m, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m *mission) unlock() { <-m.writer }

func (m *mission) apply(batch engine.Batch) error {
	if batch.Mission == "" || len(batch.Entries) == 0 {
		return errIncomplete
	}
	if err := sqlstore.CheckRemoval(batch); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if uint64(len(m.journal)) != batch.After {
		return engine.ErrConflict
	}
	if batch.Removal != nil {
		m.remove(batch.Removal)
	}
	for _, entry := range batch.Entries {
		m.journal = append(m.journal, bytes.Clone(entry))
	}
	for _, w := range batch.Writes {
		t := m.kinds[w.Key.Kind]
		if t == nil {
			t = &table{values: map[string][]byte{}}
			m.kinds[w.Key.Kind] = t
		}
		before := len(t.values)
		if w.Value == nil {
			delete(t.values, w.Key.ID)
		} else {
			t.values[w.Key.ID] = overwrite(t.values[w.Key.ID], w.Value)
		}
		if len(t.values) != before {
			t.sorted = nil
		}
	}
	return nil
}

func (m *mission) remove(removal *engine.Removal) {
	for number, entry := range removal.Replaced {
		m.journal[number-1] = bytes.Clone(entry)
	}
	for _, kind := range removal.Kinds {
		m.journal = nil
		delete(m.kinds, kind)
	}
}

// NeedsScrub implements [engine.Remover]. The store has no files.
func (s *Store) NeedsScrub(context.Context) (bool, error) { return false, nil }

// Scrub implements [engine.Remover].
func (s *Store) Scrub(context.Context) error { return nil }

// overwrite returns a copy of value, in old's memory if it fits. Readers never see old itself.
func overwrite(old, value []byte) []byte {
	if old == nil {
		return bytes.Clone(value)
	}
	return append(old[:0], value...)
}

func (m *mission) scan(rows []engine.Row, name string, r engine.Range) []engine.Row {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.kinds[r.Kind]
	if t == nil {
		return rows
	}
	if t.sorted == nil {
		t.sorted = slices.Sorted(maps.Keys(t.values))
	}
	ids := t.sorted
	if name == r.AfterMission {
		ids = following(ids, r.AfterID)
	}
	for _, id := range ids[:min(len(ids), r.Limit-len(rows))] {
		rows = append(rows, engine.Row{Mission: name, ID: id, Value: bytes.Clone(t.values[id])})
	}
	return rows
}

// following returns the part of a sorted list that comes after a string.
func following(sorted []string, after string) []string {
	i, found := slices.BinarySearch(sorted, after)
	if found {
		i++
	}
	return sorted[i:]
}
