package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/writ/writ/internal/store"
)

const (
	// maxBufferBytes is large, so that a sorted buffer has several records for each page that it touches.
	maxBufferBytes = 12 << 20
	// recordsPerCommit is small, so that a read does not wait long for the store.
	recordsPerCommit = 256
)

// A bufferedScratch gathers one mission's records, and writes each full buffer in
// the order of its keys while the next one fills.
type bufferedScratch struct {
	store            store.Store
	filling, writing buffer
	// written gives the outcome of writing, and is nil once that is known.
	written chan error
	// commits counts each mission's. Only the goroutine that writes uses it.
	commits map[string]uint64
}

type buffer struct {
	mission string
	values  map[store.Key][]byte
	bytes   int
}

func (b *buffer) find(mission string, key store.Key) (value []byte, found bool) {
	if mission == b.mission {
		value, found = b.values[key]
	}
	return value, found
}

// ScratchIn returns a scratch that keeps its records in a store, which must be empty.
func ScratchIn(empty store.Store) Scratch {
	return &bufferedScratch{store: empty, commits: map[string]uint64{}}
}

func (s *bufferedScratch) Write(ctx context.Context, mission string, writes []store.Write) error {
	if mission != s.filling.mission || s.filling.bytes > maxBufferBytes {
		if err := s.startWriting(ctx); err != nil {
			return err
		}
		s.filling = buffer{mission: mission, values: map[store.Key][]byte{}}
	}
	for _, write := range writes {
		const overhead = 96
		s.filling.values[write.Key] = write.Value
		s.filling.bytes += len(write.Key.ID) + len(write.Value) + overhead
	}
	return nil
}

func (s *bufferedScratch) startWriting(ctx context.Context) error {
	if err := s.wait(); err != nil || len(s.filling.values) == 0 {
		return err
	}
	s.filling, s.writing, s.written = buffer{}, s.filling, make(chan error, 1)
	go func(full buffer, outcome chan<- error) { outcome <- s.commit(ctx, full) }(s.writing, s.written)
	return nil
}

func (s *bufferedScratch) commit(ctx context.Context, full buffer) error {
	writes := make([]store.Write, 0, len(full.values))
	for key, value := range full.values {
		writes = append(writes, store.Write{Key: key, Value: value})
	}
	slices.SortFunc(writes, func(a, b store.Write) int {
		return cmp.Or(strings.Compare(a.Key.Kind, b.Key.Kind), strings.Compare(a.Key.ID, b.Key.ID))
	})
	for some := range slices.Chunk(writes, recordsPerCommit) {
		// Only the records are needed, so one stand-in takes the entries' place.
		batch := store.Batch{Mission: full.mission, After: s.commits[full.mission], Entries: [][]byte{[]byte("{}")}, Writes: some}
		if err := s.store.Commit(ctx, batch); err != nil {
			return err
		}
		s.commits[full.mission]++
	}
	return nil
}

func (s *bufferedScratch) wait() (err error) {
	if s.written != nil {
		err, s.written, s.writing = <-s.written, nil, buffer{}
	}
	return err
}

func (s *bufferedScratch) Read(ctx context.Context, mission string, keys []store.Key) (store.Reading, error) {
	reading, err := s.store.Read(ctx, mission, keys)
	if err != nil {
		return reading, err
	}
	for i, key := range keys {
		if value, found := s.filling.find(mission, key); found {
			reading.Values[i] = value
		} else if value, found := s.writing.find(mission, key); found {
			reading.Values[i] = value
		}
	}
	return reading, nil
}

func (s *bufferedScratch) Scan(ctx context.Context, r store.Range) ([]store.Row, error) {
	if err := cmp.Or(s.startWriting(ctx), s.wait()); err != nil {
		return nil, err
	}
	return s.store.Scan(ctx, r)
}
