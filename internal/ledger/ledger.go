// Package ledger keeps values in a store outside every mission, such as the bundle in
// force. Each change is a line of a hash chain, which audits export and verify.
package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/store"
)

// prefix is not UTF-8, so no mission's name starts with it.
const prefix = "\xff"

// Journal returns the name of a ledger's journal in a store.
func Journal(ledger string) string { return prefix + ledger }

// NameOf returns the ledger that a journal belongs to, or false for a mission's.
func NameOf(journal string) (ledger string, ok bool) { return strings.CutPrefix(journal, prefix) }

// An attachment has a record of its own, so that polling a value does not read it.
const (
	// KindHead is the kind of record that each ledger has exactly one of.
	KindHead       = "ledger"
	kindValue      = "ledgerValue"
	kindAttachment = "ledgerAttachment"
	kindKept       = "ledgerKept"
)

// HeadKey names a ledger's head record.
var HeadKey = store.Key{Kind: KindHead, ID: "-"}

// A head is the end of a ledger's chain.
type head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// A Record is one value of a ledger. T must have a JSON form.
type Record[T any] struct {
	Store store.Store
	// Ledger names the chain, and ID tells its records apart, if it has several.
	Ledger, ID string
}

// Latest is a record as it stood at one moment.
type Latest[T any] struct {
	// Value is zero unless Found.
	Value T
	Found bool
	// Attachment is set by [Record.ReadAttached].
	Attachment []byte
	// Now is the database's clock, or zero if it has none.
	Now time.Time

	head head
}

// Entries returns the length of the ledger at that moment.
func (l Latest[T]) Entries() uint64 { return l.head.Seq }

// Clock returns the database's time at that moment, or else the machine's.
func (l Latest[T]) Clock() time.Time {
	if l.Now.IsZero() {
		return time.Now().UTC()
	}
	return l.Now
}

// A Change replaces a record's value.
type Change[T any] struct {
	// Type says what happened, for whoever reads the chain.
	Type string
	// Time is the machine's if it is zero.
	Time  time.Time
	Value T
	// Attachment, unless it is nil, replaces the record's. The chain holds only its digest.
	Attachment []byte
	// Keep leaves the attachment in the store after the next one has come; see [KeptAttachment].
	Keep bool
	// Index are further records, of kinds of the caller's own. The chain does not hold them.
	Index []store.Write
}

// KeptAttachment returns the attachment with a digest, or nil if the ledger does not keep it.
func KeptAttachment(ctx context.Context, from store.Reader, ledger, digest string) ([]byte, error) {
	reading, err := from.Read(ctx, Journal(ledger), []store.Key{{Kind: kindKept, ID: digest}})
	if err != nil {
		return nil, err
	}
	return reading.Values[0], nil
}

// At returns the value that the entry with a number set, and the zero value if there is no such entry.
func (r Record[T]) At(ctx context.Context, seq uint64) (value T, err error) {
	lines, err := r.Store.Journal(ctx, Journal(r.Ledger), seq-1, 1)
	if err != nil || len(lines) == 0 {
		return value, err
	}
	entry, err := Parse[T](lines[0])
	return entry.Value, err
}

// Read returns the record's value.
func (r Record[T]) Read(ctx context.Context) (Latest[T], error) { return r.read(ctx, r.Store) }

// ReadAttached returns the record's value and its attachment.
func (r Record[T]) ReadAttached(ctx context.Context) (Latest[T], error) {
	return r.read(ctx, r.Store, store.Key{Kind: kindAttachment, ID: r.ID})
}

func (r Record[T]) read(ctx context.Context, from store.Reader, attachment ...store.Key) (Latest[T], error) {
	reading, err := from.Read(ctx, Journal(r.Ledger), append([]store.Key{HeadKey, {Kind: kindValue, ID: r.ID}}, attachment...))
	if err != nil {
		return Latest[T]{}, err
	}
	latest := Latest[T]{Found: reading.Values[1] != nil, Now: reading.Now}
	if reading.Values[0] != nil {
		err = json.Unmarshal(reading.Values[0], &latest.head)
	}
	if err == nil && latest.Found {
		err = json.Unmarshal(reading.Values[1], &latest.Value)
	}
	if err != nil {
		return Latest[T]{}, fmt.Errorf("a record of ledger %q is damaged: %w", r.Ledger, err)
	}
	if len(attachment) > 0 {
		latest.Attachment = reading.Values[2]
	}
	return latest, nil
}

// Append makes a change, or fails with [store.ErrConflict] if the ledger has changed since after was read.
func (r Record[T]) Append(ctx context.Context, after Latest[T], change Change[T]) error {
	batch, err := r.batch(&after.head, change)
	if err != nil {
		return err
	}
	return r.Store.Commit(ctx, batch)
}

// Update makes the change that decide returns, if any, while nobody else can change the ledger.
func (r Record[T]) Update(ctx context.Context, decide func(Latest[T]) (*Change[T], error)) error {
	return r.Store.Exclusive(ctx, Journal(r.Ledger), func(reader store.Reader) (store.Batch, error) {
		latest, err := r.read(ctx, reader)
		if err != nil {
			return store.Batch{}, err
		}
		change, err := decide(latest)
		if err != nil || change == nil {
			return store.Batch{}, err
		}
		return r.batch(&latest.head, *change)
	})
}

// batch returns the batch that makes a change, and moves end past it.
func (r Record[T]) batch(end *head, change Change[T]) (store.Batch, error) {
	value, err := json.Marshal(change.Value, json.Deterministic(true))
	if err != nil {
		return store.Batch{}, err
	}
	if change.Time.IsZero() {
		change.Time = time.Now()
	}
	next := line{Ledger: r.Ledger, Seq: end.Seq + 1, Time: change.Time.UTC(), Type: change.Type, ID: r.ID, Value: value, Prev: end.Hash}
	writes := []store.Write{{Key: store.Key{Kind: kindValue, ID: r.ID}, Value: value}}
	if change.Attachment != nil {
		next.Attachment = chain.Hash(change.Attachment)
		writes = append(writes, store.Write{Key: store.Key{Kind: kindAttachment, ID: r.ID}, Value: change.Attachment})
		if next.Kept = change.Keep; next.Kept {
			writes = append(writes, store.Write{Key: store.Key{Kind: kindKept, ID: next.Attachment}, Value: change.Attachment})
		}
	}
	writes = append(writes, change.Index...)
	object, err := json.Marshal(&next)
	if err != nil {
		return store.Batch{}, err
	}
	sealed, hash := chain.Seal(object, nil)
	*end = head{Seq: next.Seq, Hash: hash}
	written, err := json.Marshal(end)
	return store.Batch{
		Mission: Journal(r.Ledger), After: next.Seq - 1, Entries: [][]byte{sealed},
		Writes: append(writes, store.Write{Key: HeadKey, Value: written}),
	}, err
}
