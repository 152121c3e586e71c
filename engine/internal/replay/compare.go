package replay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"

	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

const (
	// mismatchesPerRead bounds the records that are in memory at once.
	mismatchesPerRead = 64
	// maxSnapshots bounds the digests that wait for the journal to be replayed.
	maxSnapshots = 1024
)

// Compare names the first of a mission's records in a store that is not what its
// journal, as applied so far, gives. It returns "" if there is none. For a store
// that may be written meanwhile, use [Rebuilder.CompareLive].
func (r *Rebuilder) Compare(ctx context.Context, source store.Store, mission string) (difference string, err error) {
	return r.CompareLive(ctx, source, mission, func(uint64) error { return nil })
}

// CompareLive is [Rebuilder.Compare] for a mission that need not stand still. A
// record that seems to differ is read again together with the journal's length,
// and is judged once catchUp has applied the entries up to that length, or as
// many as there are.
func (r *Rebuilder) CompareLive(ctx context.Context, source store.Store, mission string, catchUp func(length uint64) error) (difference string, err error) {
	start, err := r.rebuilt(ctx, mission, nil)
	if err != nil {
		return "", err
	}
	c := comparison{rebuilder: r, source: source, mission: mission, catchUp: catchUp, start: start.length}
	for _, kind := range state.Kinds() {
		for found, err := range mismatchesOf(kind, store.Rows(ctx, source, kind, mission), store.Rows(ctx, r.reader.scratch, kind, mission)) {
			if err != nil {
				return "", err
			}
			if c.mismatches = append(c.mismatches, found); len(c.mismatches) < mismatchesPerRead {
				continue
			}
			if difference, err = c.recheck(ctx, maxSnapshots); difference != "" || err != nil {
				return difference, err
			}
		}
	}
	return c.recheck(ctx, 0)
}

type comparison struct {
	rebuilder *Rebuilder
	source    store.Store
	mission   string
	catchUp   func(length uint64) error
	// start is the number of entries that were applied when the comparison began.
	start      uint64
	mismatches []mismatch
	snapshots  []snapshot
}

// recheck reads the mismatches again as a snapshot, and checks the snapshots once more than keep are
// waiting. Checking late keeps a fast writer from making ever more mismatches.
func (c *comparison) recheck(ctx context.Context, keep int) (difference string, err error) {
	if len(c.mismatches) > 0 {
		keys := make([]store.Key, len(c.mismatches))
		for i, found := range c.mismatches {
			keys[i] = found.key
		}
		seen, err := takeSnapshot(ctx, c.source, c.mission, keys)
		if err != nil {
			return "", err
		}
		if seen.length <= c.start {
			// Records change only with the journal, so no writer explains this.
			return c.mismatches[0].String(), nil
		}
		c.mismatches, c.snapshots = nil, append(c.snapshots, seen)
	}
	if len(c.snapshots) <= keep {
		return "", nil
	}
	for _, seen := range c.snapshots {
		if difference, err = c.checkSnapshot(ctx, seen); difference != "" || err != nil {
			return difference, err
		}
	}
	c.snapshots = nil
	return "", nil
}

func (c *comparison) checkSnapshot(ctx context.Context, seen snapshot) (difference string, err error) {
	if err := c.catchUp(seen.length); err != nil {
		return "", err
	}
	want, err := c.rebuilder.rebuilt(ctx, c.mission, seen.keys[:len(seen.keys)-1])
	if err != nil {
		return "", err
	}
	if want.length != seen.length {
		return mismatch{key: state.HeadKey, stored: true, rebuilt: true}.String(), nil
	}
	for i, key := range seen.keys {
		if seen.digests[i] != want.digests[i] {
			return mismatch{key: key, stored: seen.digests[i] != recordDigest{}, rebuilt: want.digests[i] != recordDigest{}}.String(), nil
		}
	}
	return "", nil
}

// A recordDigest is zero for a record that is absent.
type recordDigest [sha256.Size]byte

// A snapshot is some records, the last of them the head, as they stood at one moment.
type snapshot struct {
	keys    []store.Key
	digests []recordDigest
	// length is that of the journal according to the head, and 0 if that is damaged.
	length uint64
}

func takeSnapshot(ctx context.Context, source store.Reader, mission string, keys []store.Key) (snapshot, error) {
	seen := snapshot{keys: append(keys[:len(keys):len(keys)], state.HeadKey)}
	reading, err := source.Read(ctx, mission, seen.keys)
	if err == nil && len(reading.Values) != len(seen.keys) {
		err = fmt.Errorf("the store returned %d values for %d keys", len(reading.Values), len(seen.keys))
	}
	if err != nil {
		return snapshot{}, err
	}
	seen.digests = make([]recordDigest, len(seen.keys))
	for i, value := range reading.Values {
		if value != nil {
			seen.digests[i] = sha256.Sum256(value)
		}
	}
	if stored, err := state.Decode[state.Head](state.KindHead, mission, reading.Values[len(keys)]); err == nil {
		seen.length = stored.Seq
	}
	return seen, nil
}

// rebuilt reads records as the entries applied so far give them.
func (r *Rebuilder) rebuilt(ctx context.Context, mission string, keys []store.Key) (snapshot, error) {
	if err := r.Flush(ctx); err != nil {
		return snapshot{}, err
	}
	return takeSnapshot(ctx, r.reader, mission, keys)
}

// A mismatch is a record that only one side has, or that they have differently.
type mismatch struct {
	key             store.Key
	stored, rebuilt bool
}

func (m mismatch) String() string {
	how := "differs from what the journal gives"
	if !m.rebuilt {
		how = "is in the store but not in the journal"
	} else if !m.stored {
		how = "is missing from the store"
	}
	return fmt.Sprintf("the %s record %q %s", m.key.Kind, m.key.ID, how)
}

// mismatchesOf finds the mismatches of two lists of rows that are in order.
func mismatchesOf(kind string, stored, rebuilt iter.Seq2[store.Row, error]) iter.Seq2[mismatch, error] {
	return func(yield func(mismatch, error) bool) {
		nextStored, stopStored := iter.Pull2(stored)
		defer stopStored()
		nextRebuilt, stopRebuilt := iter.Pull2(rebuilt)
		defer stopRebuilt()
		have, haveErr, moreStored := nextStored()
		want, wantErr, moreRebuilt := nextRebuilt()
		for moreStored || moreRebuilt {
			if err := errors.Join(haveErr, wantErr); err != nil {
				yield(mismatch{}, err)
				return
			}
			m := mismatch{stored: moreStored && (!moreRebuilt || have.ID <= want.ID), rebuilt: moreRebuilt && (!moreStored || want.ID <= have.ID)}
			same := m.stored && m.rebuilt && bytes.Equal(have.Value, want.Value)
			if m.stored {
				m.key = store.Key{Kind: kind, ID: have.ID}
				have, haveErr, moreStored = nextStored()
			}
			if m.rebuilt {
				m.key = store.Key{Kind: kind, ID: want.ID}
				want, wantErr, moreRebuilt = nextRebuilt()
			}
			if !same && !yield(m, nil) {
				return
			}
		}
	}
}
