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
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// signedHeads are all the heads that checkpoints list. Each must match, not only a journal's last:
// whoever rewrote a chain may have waited for a signer to sign its new end.
type signedHeads struct {
	keys note.Verifiers
	// scratch has each head under an id that sorts by journal and entry.
	scratch *sqlite.Store
	commits uint64
	// previous is the last note read from the record. kept are the notes from elsewhere not yet found in it.
	previous string
	kept     []string
	journals map[string]*signedRange
	// entriesSeen says that entries have been checked, so it is too late for more checkpoints.
	entriesSeen bool

	// These are a cursor over the heads of one journal.
	journal string
	next    store.Range
	page    []store.Row
}

// A signedRange has a journal's last signed entry, the checkpoint that signed it, and the last entry verified so far.
type signedRange struct{ last, checkpoint, verified uint64 }

const scratchName = "claims"

func openSignedHeads(ctx context.Context, keys []PublicKey) (*signedHeads, error) {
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
	return &signedHeads{keys: note.VerifierList(verifiers...), scratch: scratch, journals: map[string]*signedRange{}}, nil
}

func signedHeadID(journal string, seq uint64) string {
	return fmt.Sprintf("%x %020d ", sha256.Sum256([]byte(journal)), seq)
}

// addCheckpoint checks a note's signature, and stores the heads that it lists.
func (s *signedHeads) addCheckpoint(ctx context.Context, signed string) (*checkpoint.Checkpoint, error) {
	if s.entriesSeen {
		return nil, &Fault{Reason: "a checkpoint follows entries; an export has its checkpoints first"}
	}
	opened, err := note.Open([]byte(signed), s.keys)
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
	batch := store.Batch{Mission: scratchName, After: s.commits, Entries: [][]byte{nil}}
	for _, head := range parsed.Heads {
		id := fmt.Sprint(signedHeadID(head.Journal, head.Seq), parsed.Number, " ", head.Hash)
		batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Kind: scratchName, ID: id}, Value: []byte{1}})
		if known := s.journals[head.Journal]; known == nil || known.last < head.Seq {
			s.journals[head.Journal] = &signedRange{last: head.Seq, checkpoint: parsed.Number}
		}
	}
	s.commits++
	return parsed, s.scratch.Commit(ctx, batch)
}

// readCheckpoint takes a note from the record. Seq is its place in the ledger, or 0 in an export of some missions.
func (v *verification) readCheckpoint(ctx context.Context, signed string, seq uint64) error {
	s := v.signed
	switch {
	case s == nil:
		return nil
	case seq == 0 && !v.Partial:
		return &Fault{Reason: "the export is of some missions only, so it cannot show that none was dropped; pass --partial if that is what you expect"}
	}
	parsed, err := s.addCheckpoint(ctx, signed)
	if err != nil {
		return err
	}
	if seq > 0 && (parsed.Number != seq || parsed.Previous != chain.Hash([]byte(s.previous))) {
		return &Fault{Reason: fmt.Sprintf("checkpoint %d does not follow the one before it: some were removed or replaced", parsed.Number)}
	}
	s.previous, s.kept = signed, slices.DeleteFunc(s.kept, func(kept string) bool { return kept == signed })
	if v.Checkpoints++; parsed.Time.After(v.SignedAt) {
		v.SignedAt = parsed.Time
	}
	return nil
}

// checkSigned compares a journal's next entry with the checkpoints. For the line that ends a pruned
// mission, prunedAfter is the hash of the last entry that was removed.
func (v *verification) checkSigned(ctx context.Context, journal string, seq uint64, hash, prunedAfter string) error {
	s := v.signed
	if s == nil {
		return nil
	}
	if err := v.checkKeptFound(); err != nil {
		return err
	}
	known := s.journals[journal]
	if known == nil || seq > known.last {
		v.Unsigned++
	}
	switch _, isLedger := ledger.NameOf(journal); {
	case known == nil && v.Partial && !isLedger:
		// Its checkpoint could have been swapped for that of another mission.
		return faultIn(journal, "none of these checkpoints lists it, so nothing of it is signed")
	case known == nil:
		return nil
	case prunedAfter != "" && known.verified == 0:
		if err := s.check(ctx, journal, seq-1, prunedAfter); err != nil {
			return err
		}
	case prunedAfter != "" || seq != known.verified+1:
		return faultIn(journal, fmt.Sprintf("entry %d is out of turn after entry %d", seq, known.verified))
	}
	if known.verified = seq; seq > known.last {
		return nil
	}
	return s.check(ctx, journal, seq, hash)
}

// check compares an entry's hash with every head that was signed for it. Call it in the order of entries.
func (s *signedHeads) check(ctx context.Context, journal string, seq uint64, hash string) (err error) {
	here := signedHeadID(journal, seq)
	if s.journal != journal {
		s.journal, s.page = journal, nil
		s.next = store.Range{Kind: scratchName, Mission: scratchName, AfterMission: scratchName, AfterID: here, Limit: 16}
	}
	for ; ; s.page = s.page[1:] {
		if len(s.page) == 0 {
			if s.page, err = s.scratch.Scan(ctx, s.next); err != nil || len(s.page) == 0 {
				return err
			}
			s.next.AfterID = s.page[len(s.page)-1].ID
		}
		rest, isHere := strings.CutPrefix(s.page[0].ID, here)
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

// checkKeptFound fails if a checkpoint that was kept elsewhere is not in the record. It runs before
// any head is compared, since its error says more.
func (v *verification) checkKeptFound() error {
	s := v.signed
	if s.entriesSeen = true; len(s.kept) == 0 || v.Partial || v.Checkpoints == 0 {
		return nil
	}
	return &Fault{Reason: fmt.Sprintf("checkpoint %d, which was kept elsewhere, is not among the %d here: the record is older than that, or was cut short",
		numberOf(s.kept[0]), v.Checkpoints)}
}

// checkNoneLost fails if the record lacks an entry that a checkpoint lists.
func (v *verification) checkNoneLost() error {
	s := v.signed
	switch {
	case s == nil:
		return nil
	case v.Checkpoints == 0:
		return &Fault{Reason: "there is no checkpoint, so nothing is signed: none was made, or they were removed"}
	}
	if err := v.checkKeptFound(); err != nil {
		return err
	}
	for _, journal := range slices.Sorted(maps.Keys(s.journals)) {
		switch known := s.journals[journal]; {
		case known.verified == 0 && !v.Partial:
			return faultIn(journal, fmt.Sprintf("it was dropped: checkpoint %d signed its entry %d", known.checkpoint, known.last))
		case known.verified > 0 && known.verified < known.last:
			return faultIn(journal, fmt.Sprintf("it was cut short after entry %d: checkpoint %d signed its entry %d", known.verified, known.checkpoint, known.last))
		}
	}
	return nil
}
