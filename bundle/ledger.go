package bundle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
)

const storeTimeout = 30 * time.Second

// The archive has a record of its own, so that polling reads only the head.
var (
	headKey    = engine.Key{Kind: "bundle", ID: "head"}
	archiveKey = engine.Key{Kind: "bundleArchive", ID: "head"}
)

// A ledger is the part of a store that remembers the bundles of one name.
type ledger struct {
	store   engine.Store
	mission string
	clock   func() time.Time
}

// A mark identifies a release.
type mark struct {
	Sequence uint64 `json:"sequence"`
	Digest   string `json:"digest"`
}

func (b *Bundle) mark() mark { return mark{b.Sequence, b.Digest} }

// A head is what every process on a store must agree on.
type head struct {
	// Entries is the journal's length, on which each change is conditional.
	Entries uint64 `json:"entries"`
	// Highest is the last release activated, or zero.
	Highest mark   `json:"highest"`
	KeyID   string `json:"keyId"`
	// Expired lists the releases seen to have expired that the sequence alone
	// would let in.
	Expired []mark `json:"expired,omitempty"`

	// now is the later of this machine's clock and the database's.
	now time.Time
}

// An event is a journal entry.
type event struct {
	Type     string    `json:"type"`
	Time     time.Time `json:"time"`
	Sequence uint64    `json:"sequence"`
	Digest   string    `json:"digest"`
	Revision string    `json:"revision"`
	KeyID    string    `json:"keyId"`
}

// A storeError says nothing about a bundle, so the same one is worth trying again.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (h head) empty() bool { return h.Highest == mark{} }

// checkOrder refuses a release that may not follow m.
func (m mark) checkOrder(next mark) error {
	switch {
	case m == mark{} || m == next || next.Sequence > m.Sequence:
		return nil
	case next.Sequence < m.Sequence:
		return fmt.Errorf("%w: its sequence is %d and %d has been used; to go back, release the old policy with a higher sequence",
			ErrRollback, next.Sequence, m.Sequence)
	default:
		return fmt.Errorf("%w: %d has been used with other content (digest %.12s, not %.12s); release it with a higher sequence",
			ErrReused, m.Sequence, m.Digest, next.Digest)
	}
}

func (h head) hasExpired(b *Bundle) bool { return slices.Contains(h.Expired, b.mark()) }

func (l ledger) head(ctx context.Context) (head, error) {
	h, _, err := l.read(ctx, headKey)
	return h, err
}

func (l ledger) headAndArchive(ctx context.Context) (head, []byte, error) {
	h, values, err := l.read(ctx, headKey, archiveKey)
	if err != nil {
		return h, nil, err
	}
	return h, values[1], nil
}

func (l ledger) read(ctx context.Context, keys ...engine.Key) (head, [][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var h head
	reading, err := l.store.Read(ctx, l.mission, keys)
	if err == nil && reading.Values[0] != nil {
		err = json.Unmarshal(reading.Values[0], &h)
	}
	if err != nil {
		return h, nil, storeError{fmt.Errorf("cannot read the bundle's record in the store: %w", err)}
	}
	if h.now = l.clock(); reading.Now.After(h.now) {
		h.now = reading.Now
	}
	return h, reading.Values, nil
}

// activate makes b the highest release, unless the ledger has moved on from h.
func (l ledger) activate(ctx context.Context, h head, b *Bundle) error {
	h.Highest, h.KeyID = b.mark(), b.KeyID
	h.Expired = slices.DeleteFunc(slices.Clone(h.Expired), func(m mark) bool { return h.Highest.checkOrder(m) != nil })
	return l.commit(ctx, h, "bundleActivated", b, engine.Write{Key: archiveKey, Value: b.Archive})
}

// expire records that b has expired, unless the ledger has moved on from h.
func (l ledger) expire(ctx context.Context, h head, b *Bundle) error {
	h.Expired = append(slices.Clone(h.Expired), b.mark())
	return l.commit(ctx, h, "bundleExpired", b)
}

func (l ledger) commit(ctx context.Context, h head, what string, b *Bundle, writes ...engine.Write) error {
	entry, err := json.Marshal(event{what, h.now.UTC(), b.Sequence, b.Digest, b.Revision, b.KeyID})
	if err != nil {
		return err
	}
	after := h.Entries
	h.Entries++
	record, err := json.Marshal(h)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err = l.store.Commit(ctx, engine.Batch{
		Mission: l.mission,
		After:   after,
		Entries: [][]byte{entry},
		Writes:  append(writes, engine.Write{Key: headKey, Value: record}),
	})
	if err != nil {
		return storeError{fmt.Errorf("cannot record sequence %d in the store: %w", b.Sequence, err)}
	}
	return nil
}
