package audit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/engine/sqlite"
	hashes "github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// Claims are all the heads that checkpoints list. Each must hold, not only a journal's last: whoever
// rewrote a chain may have waited for a signer to sign its new end.
type claims struct {
	keys note.Verifiers
	// scratch has each claim under an id that sorts by journal and entry.
	scratch *sqlite.Store
	commits uint64
	// previous is the last note in the ledger, and kept are those from elsewhere that it has not had yet.
	previous string
	kept     []string
	journals map[string]*claimed
	// begun says that entries have been checked, so that it is too late for more claims.
	begun bool

	// next reads the claims on one journal.
	journal string
	next    store.Range
	page    []store.Row
}

// claimed is the highest entry of a journal that a checkpoint lists, and the highest that was verified.
type claimed struct{ last, in, reached uint64 }

const claimsJournal = "claims"

func openClaims(ctx context.Context, keys []PublicKey) (*claims, error) {
	scratch, err := sqlite.OpenScratch(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary store: %w", err)
	}
	var verifiers []note.Verifier
	for _, key := range keys {
		if !slices.ContainsFunc(verifiers, func(v note.Verifier) bool {
			return v.Name() == key.verifier.Name() && v.KeyHash() == key.verifier.KeyHash()
		}) {
			verifiers = append(verifiers, key.verifier)
		}
	}
	return &claims{keys: note.VerifierList(verifiers...), scratch: scratch, journals: map[string]*claimed{}}, nil
}

func claimID(journal string, seq uint64) string {
	return fmt.Sprintf("%x %020d ", sha256.Sum256([]byte(journal)), seq)
}

// addCheckpoint checks a note's signature, and takes in its claims.
func (c *claims) addCheckpoint(ctx context.Context, signed string) (*checkpoint.Checkpoint, error) {
	if c.begun {
		return nil, &Fault{Reason: "a checkpoint follows entries; an export has its checkpoints first"}
	}
	opened, err := note.Open([]byte(signed), c.keys)
	if unknown, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		by := unknown.Note.UnverifiedSigs[0]
		return nil, &Fault{Reason: fmt.Sprintf("a checkpoint is signed by the key %.100q (%08x), which is not among those given", by.Name, by.Hash)}
	} else if err != nil {
		return nil, &Fault{Reason: "a checkpoint is not what was signed: " + err.Error()}
	}
	parsed, err := checkpoint.Parse(opened.Text)
	if err != nil {
		return nil, &Fault{Reason: err.Error()}
	}
	batch := store.Batch{Mission: claimsJournal, After: c.commits, Entries: [][]byte{nil}}
	for _, head := range parsed.Heads {
		id := fmt.Sprint(claimID(head.Journal, head.Seq), parsed.Number, " ", head.Hash)
		batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Kind: claimsJournal, ID: id}, Value: []byte{1}})
		if known := c.journals[head.Journal]; known == nil || known.last < head.Seq {
			c.journals[head.Journal] = &claimed{last: head.Seq, in: parsed.Number}
		}
	}
	c.commits++
	return parsed, c.scratch.Commit(ctx, batch)
}

// readCheckpoint takes a note from the record. Seq is its place in the ledger, or 0 in an export of some missions.
func (v *verification) readCheckpoint(ctx context.Context, signed string, seq uint64) error {
	c := v.claims
	switch {
	case c == nil:
		return nil
	case seq == 0 && !v.Partial:
		return &Fault{Reason: "the export is of some missions only, so it cannot show that none was dropped; pass --partial if that is what you expect"}
	}
	parsed, err := c.addCheckpoint(ctx, signed)
	if err != nil {
		return err
	}
	if seq > 0 && (parsed.Number != seq || parsed.Previous != hashes.Hash([]byte(c.previous))) {
		return &Fault{Reason: fmt.Sprintf("checkpoint %d does not follow the one before it: some were removed or replaced", parsed.Number)}
	}
	c.previous, c.kept = signed, slices.DeleteFunc(c.kept, func(kept string) bool { return kept == signed })
	if v.Checkpoints++; parsed.Time.After(v.SignedAt) {
		v.SignedAt = parsed.Time
	}
	return nil
}

// checkSigned holds a journal's next entry against the checkpoints. One that ends a pruned mission has
// the hash of the entry before it too, and stands for all that went.
func (v *verification) checkSigned(ctx context.Context, journal string, seq uint64, hash, prunedAfter string) error {
	c := v.claims
	if c == nil {
		return nil
	}
	if err := v.endCheckpoints(); err != nil {
		return err
	}
	known := c.journals[journal]
	if known == nil || seq > known.last {
		v.Unsigned++
	}
	switch _, isLedger := ledger.Named(journal); {
	case known == nil && v.Partial && !isLedger:
		// Its checkpoint could have been swapped for that of another mission.
		return faultIn(journal, "none of these checkpoints lists it, so nothing of it is signed")
	case known == nil:
		return nil
	case prunedAfter != "" && known.reached == 0:
		if err := c.check(ctx, journal, seq-1, prunedAfter); err != nil {
			return err
		}
	case prunedAfter != "" || seq != known.reached+1:
		return faultIn(journal, fmt.Sprintf("entry %d is out of turn after entry %d", seq, known.reached))
	}
	if known.reached = seq; seq > known.last {
		return nil
	}
	return c.check(ctx, journal, seq, hash)
}

func (c *claims) check(ctx context.Context, journal string, seq uint64, hash string) (err error) {
	here := claimID(journal, seq)
	if c.journal != journal {
		c.journal, c.page = journal, nil
		c.next = store.Range{Kind: claimsJournal, Mission: claimsJournal, AfterMission: claimsJournal, AfterID: here, Limit: 16}
	}
	for ; ; c.page = c.page[1:] {
		if len(c.page) == 0 {
			if c.page, err = c.scratch.Scan(ctx, c.next); err != nil || len(c.page) == 0 {
				return err
			}
			c.next.AfterID = c.page[len(c.page)-1].ID
		}
		rest, isHere := strings.CutPrefix(c.page[0].ID, here)
		if !isHere {
			return nil
		}
		if number, signed, _ := strings.Cut(rest, " "); signed != hash {
			fault := faultIn(journal, fmt.Sprintf("checkpoint %s signed another hash for it: this entry, or one before it, was rewritten", number))
			fault.Seq = seq
			return fault
		}
	}
}

// endCheckpoints finds a checkpoint that was kept elsewhere and is not here, before its claims can fail in a less telling way.
func (v *verification) endCheckpoints() error {
	c := v.claims
	if c.begun = true; len(c.kept) == 0 || v.Partial || v.Checkpoints == 0 {
		return nil
	}
	return &Fault{Reason: fmt.Sprintf("checkpoint %d, which was kept elsewhere, is not among the %d here: the record is older than that, or was cut short",
		numberOf(c.kept[0]), v.Checkpoints)}
}

// endClaims finds what the checkpoints list and the record lacks.
func (v *verification) endClaims() error {
	c := v.claims
	switch {
	case c == nil:
		return nil
	case v.Checkpoints == 0:
		return &Fault{Reason: "there is no checkpoint, so nothing is signed: none was made, or they were removed"}
	}
	if err := v.endCheckpoints(); err != nil {
		return err
	}
	for _, journal := range slices.Sorted(maps.Keys(c.journals)) {
		switch known := c.journals[journal]; {
		case known.reached == 0 && !v.Partial:
			return faultIn(journal, fmt.Sprintf("it was dropped: checkpoint %d signed its entry %d", known.in, known.last))
		case known.reached > 0 && known.reached < known.last:
			return faultIn(journal, fmt.Sprintf("it was cut short after entry %d: checkpoint %d signed its entry %d", known.reached, known.in, known.last))
		}
	}
	return nil
}
