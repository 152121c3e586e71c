// Package checkpoint has the text of a checkpoint, and the places where a store keeps them.
//
// A checkpoint is a signed note. It lists the heads of some journals that have grown, and has the
// hash of the checkpoint before it. So the last one stands for all that any of them lists.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// Ledger names the ledger of checkpoints. Its entry N holds checkpoint N.
const Ledger = "checkpoints"

// Record returns the record that holds a store's last checkpoint.
func Record(from store.Store) ledger.Record[string] {
	return ledger.Record[string]{Store: from, Ledger: Ledger}
}

// A Checkpoint is what a note says.
type Checkpoint struct {
	Number uint64
	Time   time.Time
	// Previous is the hash of the whole note before, or of no bytes.
	Previous string
	Heads    []Head
}

// A Head says that the entry of a journal with a number has a hash.
type Head struct {
	Journal string `json:"-"`
	Seq     uint64 `json:"seq"`
	Hash    string `json:"hash"`
}

// Text returns what is signed.
func (c *Checkpoint) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "writ checkpoint %d\ntime %s\nprevious %s\n", c.Number, c.Time.UTC().Format(time.RFC3339Nano), c.Previous)
	for _, head := range c.Heads {
		kind := "mission"
		name, isLedger := ledger.NameOf(head.Journal)
		if isLedger {
			kind = "ledger"
		}
		fmt.Fprintf(&text, "%s %q %d %s\n", kind, name, head.Seq, head.Hash)
	}
	return text.String()
}

var (
	headerLines = regexp.MustCompile(`^writ checkpoint ([1-9]\d{0,17})\ntime (\S+)\nprevious (\S+)\n`)
	headLine    = regexp.MustCompile(`^(mission|ledger) (".*") ([1-9]\d{0,17}) (\S+)\n$`)

	errForm = errors.New("it is not a checkpoint of Writ's")
)

// Parse reads a note, or its text. It checks no signature.
func Parse(note string) (*Checkpoint, error) {
	if end := strings.Index(note, "\n\n"); end >= 0 {
		note = note[:end+1]
	}
	found := headerLines.FindStringSubmatch(note)
	if found == nil {
		return nil, errForm
	}
	c := &Checkpoint{Previous: found[3]}
	c.Number, _ = strconv.ParseUint(found[1], 10, 64) // The patterns let only numbers through.
	var err error
	if c.Time, err = time.Parse(time.RFC3339Nano, found[2]); err != nil {
		return nil, errForm
	}
	for line := range strings.Lines(note[len(found[0]):]) {
		if found = headLine.FindStringSubmatch(line); found == nil {
			return nil, errForm
		}
		head := Head{Hash: found[4]}
		head.Seq, _ = strconv.ParseUint(found[3], 10, 64)
		if head.Journal, err = strconv.Unquote(found[2]); err != nil {
			return nil, errForm
		}
		if found[1] == "ledger" {
			head.Journal = ledger.Journal(head.Journal)
		}
		c.Heads = append(c.Heads, head)
	}
	return c, nil
}

// Signed is an index record: how far one journal is signed. Signers and exports use it, and verification does not.
type Signed struct {
	Head `json:",embed"`
	// Checkpoint is the number of the checkpoint with that head.
	Checkpoint uint64 `json:"in"`
	// Broken says that the journal no longer has that head, and so is never signed again.
	Broken bool `json:"broken,omitzero"`
}

func keyOf(journal string) store.Key { return store.Key{Kind: "signed", ID: journal} }

// Write returns the record for the ledger's index.
func (s Signed) Write() (store.Write, error) {
	value, err := json.Marshal(s)
	return store.Write{Key: keyOf(s.Journal), Value: value}, err
}

// ReadSigned returns how far each of some journals is signed. The Seq is 0 where it is not.
func ReadSigned(ctx context.Context, from store.Reader, journals []string) ([]Signed, error) {
	keys, signed := make([]store.Key, len(journals)), make([]Signed, len(journals))
	for i, journal := range journals {
		keys[i], signed[i].Journal = keyOf(journal), journal
	}
	reading, err := from.Read(ctx, ledger.Journal(Ledger), keys)
	for i := 0; err == nil && i < len(keys); i++ {
		if reading.Values[i] != nil {
			err = json.Unmarshal(reading.Values[i], &signed[i])
		}
	}
	return signed, err
}
