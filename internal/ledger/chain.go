package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/store"
)

// A line is an entry of a ledger.
type line struct {
	Ledger string `json:"ledger"`
	Seq    uint64 `json:"seq"`
	// Unchained is an entry of format 1, which had no hash. A line with it has no more, and is only in exports.
	Unchained *string        `json:"unchained,omitzero"`
	Time      time.Time      `json:"time,omitzero"`
	Type      string         `json:"type,omitzero"`
	ID        string         `json:"id,omitzero"`
	Value     jsontext.Value `json:"value,omitzero"`
	// Attachment is a digest, and Kept says that the store keeps that attachment for good.
	Attachment string `json:"attachment,omitzero"`
	Kept       bool   `json:"kept,omitzero"`
	Prev       string `json:"prev,omitzero"`
	Hash       string `json:"hash,omitzero"`
}

// An Entry is what a line says.
type Entry[T any] struct {
	Time       time.Time `json:"time"`
	Type       string    `json:"type"`
	Value      T         `json:"value"`
	Attachment string    `json:"attachment"`
	Kept       bool      `json:"kept"`
}

// Parse reads a line without checking it.
func Parse[T any](text []byte) (entry Entry[T], err error) {
	if err := json.Unmarshal(text, &entry); err != nil {
		return entry, fmt.Errorf("not an entry of this ledger: %.300s", err.Error())
	}
	return entry, nil
}

// IsLine reports whether a line of an export is a ledger's.
func IsLine(text []byte) bool { return bytes.HasPrefix(text, []byte(`{"ledger":`)) }

// ExportLine returns a stored entry as an export has it: unchanged, unless it is of format 1
// and so does not say whose it is.
func ExportLine(ledger string, seq uint64, entry []byte) ([]byte, error) {
	if IsLine(entry) {
		return entry, nil
	}
	return json.Marshal(&line{Ledger: ledger, Seq: seq, Unchained: new(string(entry))}, jsontext.AllowInvalidUTF8(true))
}

// A Chain follows one ledger from its first line.
type Chain struct {
	Ledger string
	head
	// records has the digest of each record that the lines give. It is nil until a line has a hash.
	records map[store.Key]string
}

// Add checks the next line, as [ExportLine] gives it. Entries of format 1 are folded into
// the hash that the first chained line links to.
func (c *Chain) Add(text []byte) error {
	var next line
	if err := json.Unmarshal(text, &next, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("not a ledger entry: %.300s", err.Error())
	}
	switch {
	case next.Ledger != c.Ledger:
		return fmt.Errorf("it belongs to ledger %.300q", next.Ledger)
	case next.Seq != c.Seq+1:
		return fmt.Errorf("it is entry %d, where entry %d should be", next.Seq, c.Seq+1)
	case next.Unchained != nil:
		bare, err := ExportLine(c.Ledger, next.Seq, []byte(*next.Unchained))
		if err != nil || c.records != nil || !bytes.Equal(bare, text) {
			return errors.New("it has no hash, and is not an entry of format 1")
		}
		c.head = head{Seq: next.Seq, Hash: chain.Hash(append([]byte(c.Hash), text...))}
		return nil
	}
	if err := chain.Check(text, nil, ""); err != nil {
		return err
	}
	if next.Prev != c.Hash {
		return errors.New("it does not link to the entry before it")
	}
	if c.head = (head{Seq: next.Seq, Hash: next.Hash}); c.records == nil {
		c.records = map[store.Key]string{}
	}
	c.records[store.Key{Kind: kindValue, ID: next.ID}] = chain.Hash(next.Value)
	if next.Attachment != "" {
		c.records[store.Key{Kind: kindAttachment, ID: next.ID}] = next.Attachment
	}
	return nil
}

// Compare names a record in a store that is not what the chain gives, or returns "".
// The ledger may be written meanwhile: catchUp must add the lines up to the given length.
func (c *Chain) Compare(ctx context.Context, source store.Store, catchUp func(length uint64) error) (difference string, err error) {
	keys := slices.AppendSeq([]store.Key{HeadKey}, maps.Keys(c.records))
	for _, kind := range []string{kindValue, kindAttachment} {
		for row, err := range store.Rows(ctx, source, kind, Journal(c.Ledger)) {
			if err != nil {
				return "", err
			}
			if key := (store.Key{Kind: kind, ID: row.ID}); c.records[key] == "" {
				keys = append(keys, key)
			}
		}
	}
	reading, err := source.Read(ctx, Journal(c.Ledger), keys)
	if err != nil || c.records == nil && len(keys) == 1 && reading.Values[0] == nil {
		return "", err
	}
	var stored head
	if json.Unmarshal(reading.Values[0], &stored) == nil {
		if err := catchUp(stored.Seq); err != nil {
			return "", err
		}
	}
	if stored != c.head {
		return "its head record differs from what the journal gives", nil
	}
	for i, key := range keys[1:] {
		if value := reading.Values[i+1]; value == nil || chain.Hash(value) != c.records[key] {
			return fmt.Sprintf("the %s record %q differs from what the journal gives", key.Kind, key.ID), nil
		}
	}
	return "", nil
}

// Migrate returns the batch that gives a record of format 1 its place in the chain, and adds its line.
func (c *Chain) Migrate(id string, value jsontext.Value, attachment []byte) (store.Batch, error) {
	record := Record[jsontext.Value]{Ledger: c.Ledger, ID: id}
	return record.batch(&c.head, Change[jsontext.Value]{Type: "migrated", Value: value, Attachment: attachment, Keep: true})
}
