package bundle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

const storeTimeout = 30 * time.Second

// A history is the ledger of the bundles of one name. Its attachment is the archive in force. Earlier ones are kept for audits.
type history struct {
	record ledger.Record[ledgerValue]
	clock  func() time.Time
}

func newHistory(in store.Store, name string, clock func() time.Time) history {
	return history{ledger.Record[ledgerValue]{Store: in, Ledger: "bundle:" + name}, clock}
}

// A releaseID identifies a release.
type releaseID struct {
	Sequence uint64 `json:"sequence"`
	Digest   string `json:"digest"`
}

func (b *Bundle) releaseID() releaseID { return releaseID{b.Sequence, b.Digest} }

// ledgerValue is what every process on a store must agree on.
type ledgerValue struct {
	// Bundle is the one that was last activated or seen to have expired.
	Bundle recordedBundle `json:"bundle,omitzero"`
	// Highest is the last release activated, or zero.
	Highest releaseID `json:"highest"`
	KeyID   string    `json:"keyId"`
	// Expired lists the releases seen to have expired, unless their sequence already rules them out.
	Expired []releaseID `json:"expired,omitempty"`
}

type recordedBundle struct {
	releaseID
	Revision string `json:"revision"`
	KeyID    string `json:"keyId"`
}

// A head is the ledger's value at one moment. A change made from it fails if the ledger has moved on.
type head struct {
	ledgerValue
	read ledger.Latest[ledgerValue]
	// now is the later of this machine's clock and the database's.
	now time.Time
}

// A storeError says nothing about a bundle, so the same one is worth trying again.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (h head) empty() bool { return h.Highest == releaseID{} }

// checkOrder refuses a release that may not follow m.
func (m releaseID) checkOrder(next releaseID) error {
	switch {
	case m == releaseID{} || m == next || next.Sequence > m.Sequence:
		return nil
	case next.Sequence < m.Sequence:
		return fmt.Errorf("%w: its sequence is %d and %d has been used; to go back, release the old policy with a higher sequence",
			ErrRollback, next.Sequence, m.Sequence)
	default:
		return fmt.Errorf("%w: %d has been used with other content (digest %.12s, not %.12s); release it with a higher sequence",
			ErrReused, m.Sequence, m.Digest, next.Digest)
	}
}

func (h head) hasExpired(b *Bundle) bool { return slices.Contains(h.Expired, b.releaseID()) }

func (l history) head(ctx context.Context) (head, error) { return l.read(ctx, l.record.Read) }

func (l history) headAndArchive(ctx context.Context) (head, []byte, error) {
	h, err := l.read(ctx, l.record.ReadAttached)
	return h, h.read.Attachment, err
}

func (l history) read(ctx context.Context, read func(context.Context) (ledger.Latest[ledgerValue], error)) (head, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	latest, err := read(ctx)
	if err != nil {
		return head{}, storeError{fmt.Errorf("cannot read the bundle's record in the store: %w", err)}
	}
	h := head{ledgerValue: latest.Value, read: latest, now: l.clock()}
	if latest.Now.After(h.now) {
		h.now = latest.Now
	}
	return h, nil
}

// activate makes b the highest release, unless the ledger has moved on from h.
func (l history) activate(ctx context.Context, h head, b *Bundle) error {
	h.Highest, h.KeyID = b.releaseID(), b.KeyID
	h.Expired = slices.DeleteFunc(slices.Clone(h.Expired), func(m releaseID) bool { return h.Highest.checkOrder(m) != nil })
	return l.commit(ctx, h, "bundleActivated", b, b.Archive)
}

// expire records that b has expired, unless the ledger has moved on from h.
func (l history) expire(ctx context.Context, h head, b *Bundle) error {
	h.Expired = append(slices.Clone(h.Expired), b.releaseID())
	return l.commit(ctx, h, "bundleExpired", b, nil)
}

func (l history) commit(ctx context.Context, h head, what string, b *Bundle, archive []byte) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	h.Bundle = recordedBundle{b.releaseID(), b.Revision, b.KeyID}
	change := ledger.Change[ledgerValue]{Type: what, Time: h.now, Value: h.ledgerValue, Attachment: archive, Keep: true}
	if err := l.record.Append(ctx, h.read, change); err != nil {
		return storeError{fmt.Errorf("cannot record sequence %d in the store: %w", b.Sequence, err)}
	}
	return nil
}
