package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/ledger"
)

// MaxLineBytes is the longest line of an export. It has room for the largest kept result in base64.
const MaxLineBytes = engine.MaxKeptBytes * 3 / 2

// ErrEmpty means that an export has no entries, as when the command that was to write it failed.
var ErrEmpty = errors.New("the export holds no entries, so there is nothing to verify")

var hashForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A Verifier checks a record. What it finds wrong is a [*Fault].
//
// A chain shows that nothing was changed, unless the chain was cut short or written
// anew. To rule those out, give the keys of its checkpoints, or heads that were kept elsewhere.
type Verifier struct {
	// Heads are hashes from earlier verifications. Each must be that of a verified entry.
	Heads []string
	// Keys, if there are any, must have signed every checkpoint, of which there must be at least one.
	Keys []PublicKey
	// Kept are checkpoints that were kept elsewhere. They need Keys, and the record must have each.
	Kept []string
	// Partial accepts that missions which checkpoints list are not there, as in an export of some missions.
	Partial bool
	// Redacted accepts that content is missing with no erasure on record.
	Redacted bool

	// OnMission, if set, is told of each mission once it is verified, and OnPruned of each that was pruned.
	OnMission func(Head)
	OnPruned  func(Pruned)
	// OnLedger, if set, is told of each ledger once it is verified.
	OnLedger func(LedgerHead)
	// OnRestore, if set, is told of each restore and move that is on record.
	OnRestore func(Restore)
	// OnBundle, if set, is given each archive that is as its ledger says. Its error ends the verification.
	OnBundle func(Bundle) error
	// OnProgress, if set, is told the number of entries so far, after each one.
	OnProgress func(entries uint64)
}

// Totals count what was verified.
type Totals struct {
	// Entries are those of missions. Of them, Erased have lost their content on record, and Missing otherwise.
	Missions, Entries, Erased, Missing uint64
	Ledgers, Pruned                    uint64
	// These are counted only with keys. Unsigned are the entries, of ledgers too, that
	// no checkpoint covers yet, and SignedAt is the time of the last one.
	Checkpoints, Unsigned uint64
	SignedAt              time.Time
}

type verification struct {
	Verifier
	Totals
	*chain
	unseen  map[string]bool
	ledgers map[string]*ledger.Chain
	// claims is nil without keys.
	claims *claims
	// missing has, by mission, the entries without content that no erasure has named yet.
	missing map[string]seqSet
	// awaited are the bundles whose archives have not come yet.
	awaited  []Bundle
	deciders labels
}

// run gives read a new verification, and then looks for what it did not find.
func (v Verifier) run(ctx context.Context, read func(*verification) error) (_ Totals, err error) {
	run := &verification{Verifier: v, unseen: map[string]bool{}, ledgers: map[string]*ledger.Chain{}, missing: map[string]seqSet{}, deciders: labels{}}
	for _, hash := range v.Heads {
		if run.unseen[hash] = true; !hashForm.MatchString(hash) {
			return Totals{}, fmt.Errorf("%.100q is not a head; one is sha256: and 64 lower-case hex digits", hash)
		}
	}
	if len(v.Keys) == 0 && (len(v.Kept) > 0 || v.Partial) {
		return Totals{}, errors.New("checkpoints can be checked only with a key; pass --key")
	}
	if run.chain, err = openChain(ctx, nil); err != nil {
		return Totals{}, err
	}
	defer run.close()
	run.visit = func(entry *engine.Entry) error { return run.count(ctx, entry) }
	if len(v.Keys) > 0 {
		if run.claims, err = openClaims(ctx, v.Keys); err != nil {
			return Totals{}, err
		}
		defer run.claims.scratch.Close()
	}
	for _, note := range v.Kept {
		run.claims.kept = append(run.claims.kept, note)
		if _, err := run.claims.addCheckpoint(ctx, note); err != nil {
			return Totals{}, fmt.Errorf("of the checkpoints that were kept elsewhere: %w", err)
		}
	}
	if err = read(run); err == nil {
		run.endLedgers()
		err = cmp.Or(run.checkHeads(), run.endClaims(), run.checkNothingMissing(), run.checkArchives())
	}
	return run.Totals, err
}

func (v *verification) count(ctx context.Context, entry *engine.Entry) error {
	delete(v.unseen, entry.Hash)
	if v.Entries++; entry.Seq == 1 {
		v.Missions++
	}
	if v.noteErasure(entry); entry.Decision != nil {
		v.deciders.add(entry.Decision.Context.PolicyRevision)
	}
	if v.OnProgress != nil {
		v.OnProgress(v.Entries)
	}
	return v.checkSigned(ctx, entry.Mission, entry.Seq, entry.Hash, "")
}

func (v *verification) readPruned(ctx context.Context, line []byte) error {
	pruned, err := parsePruned(line)
	if err == nil {
		err = v.checkSigned(ctx, pruned.Mission, pruned.Seq, pruned.Hash, pruned.Prev)
	}
	if err != nil {
		return err
	}
	delete(v.unseen, pruned.Prev)
	delete(v.unseen, pruned.Hash)
	if v.Pruned++; v.OnPruned != nil {
		v.OnPruned(pruned)
	}
	return nil
}

func (v *verification) endMission() {
	if v.OnMission != nil && v.head.Entries > 0 {
		v.OnMission(v.head)
	}
}

func (v *verification) checkHeads() error {
	if i := slices.IndexFunc(v.Heads, func(hash string) bool { return v.unseen[hash] }); i >= 0 {
		return &Fault{Reason: fmt.Sprintf("no entry has the hash %s: a journal was truncated, rewritten or dropped since that was its head", v.Heads[i])}
	}
	return nil
}

// Export checks what [Export] wrote, however it was saved.
func (v Verifier) Export(ctx context.Context, export io.Reader) (Totals, error) {
	return v.run(ctx, func(run *verification) error { return run.readExport(ctx, export) })
}

func (v *verification) readExport(ctx context.Context, export io.Reader) error {
	var number uint64
	for line, err := range replay.Parse(linesOf(export)) {
		if number++; err == nil {
			err = v.readLine(ctx, line)
		}
		if fault, ok := errors.AsType[*Fault](err); ok {
			fault.Line = number
		}
		if err != nil {
			return err
		}
	}
	if v.endMission(); len(v.Heads) == 0 && v.Entries+v.Ledgers+v.Pruned == 0 {
		return ErrEmpty
	}
	return nil
}

func linesOf(export io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		text := bufio.NewReaderSize(transform.NewReader(export, unicode.BOMOverride(transform.Nop)), 1<<16)
		for {
			line, err := nextLine(text)
			last := err != nil
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if !yield(bytes.TrimSpace(line), err) || last {
				return
			}
		}
	}
}

// nextLine is ReadBytes with a limit. A Scanner would search a long line again after every read.
func nextLine(text *bufio.Reader) (line []byte, err error) {
	for {
		part, err := text.ReadSlice('\n')
		if line = append(line, part...); len(line) > MaxLineBytes {
			return nil, &Fault{Reason: fmt.Sprintf("not a journal entry: it is longer than %d MiB", MaxLineBytes>>20)}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (v *verification) readLine(ctx context.Context, line replay.Line) error {
	switch {
	case len(line.Text) == 0:
		return nil
	case v.Entries == 0 && bytes.HasPrefix(line.Text, []byte("SQLite format 3\x00")):
		return errors.New("it is a SQLite database, not an export; use --db")
	case ledger.IsLine(line.Text):
		return v.readLedgerLine(ctx, line.Text)
	case isBundleLine(line.Text):
		return v.readBundleLine(line.Text)
	case isCheckpointLine(line.Text):
		var read checkpointLine
		_ = json.Unmarshal(line.Text, &read) // What is no text has no signature.
		return v.readCheckpoint(ctx, read.Note, 0)
	case isPrunedLine(line.Text):
		v.endMission()
		v.head = Head{}
		return v.readPruned(ctx, line.Text)
	case line.Err != nil:
		return unreadable(line.Text, v.head, line.Err)
	case line.Entry.Mission != v.head.Mission:
		v.endMission()
	}
	return v.extend(ctx, line.Entry)
}

// Store checks a store's journals, and that its records are what they give. The
// store may be written meanwhile. In a store of format 1, whose records a migration
// replaces, it checks only that each mission's head is its journal's end.
func (v Verifier) Store(ctx context.Context, store engine.Store) (Totals, error) {
	return v.run(ctx, func(run *verification) error { return run.readStore(ctx, store) })
}

func (v *verification) readStore(ctx context.Context, store engine.Store) error {
	err := eachJournal(ctx, store,
		func(ctx context.Context, name string) error { return v.readMission(ctx, store, name) },
		func(ctx context.Context, name string) error { return v.readLedger(ctx, store, name) })
	if err != nil {
		return err
	}
	for _, key := range headKeys {
		if lost, err := replay.LostJournal(ctx, store, key.Kind); err != nil {
			return err
		} else if lost != "" {
			return faultIn(lost, "the store has its records but no journal")
		}
	}
	return nil
}

func (v *verification) readMission(ctx context.Context, store engine.Store, mission string) error {
	reading, err := store.Read(ctx, mission, []engine.Key{state.PrunedKey, state.HeadKey})
	if err != nil {
		return err
	}
	if pruned := reading.Values[0]; pruned != nil {
		lines, err := store.Journal(ctx, mission, 0, 2)
		if err != nil {
			return err
		}
		if parsed, _ := parsePruned(pruned); parsed.Mission != mission || reading.Values[1] != nil || len(lines) != 1 || !bytes.Equal(lines[0], pruned) {
			return &Fault{Mission: mission, Reason: "its records say that it was pruned, and its journal does not agree"}
		}
		return v.readPruned(ctx, pruned)
	}
	read := v.readWholeMission
	if isFormat1(store) {
		read = v.readOldMission
	}
	if err := read(ctx, store, mission); err != nil {
		return cmp.Or(checkNotPruned(ctx, store, mission), err)
	}
	v.endMission()
	return nil
}

func (v *verification) readWholeMission(ctx context.Context, store engine.Store, mission string) error {
	if err := v.catchUp(ctx, store, mission); err != nil {
		return err
	}
	difference, err := v.CompareLive(ctx, store, mission, func(length uint64) error { return v.catchUpTo(ctx, store, mission, length) })
	if err == nil && difference != "" {
		return &Fault{Mission: mission, Reason: fmt.Sprintf("after entry %d, %s", v.head.Entries, difference)}
	}
	// An entry that was erased meanwhile has its erasure further on.
	for sought := uint64(0); err == nil && v.missing[mission].first() > sought; {
		sought = v.missing[mission].first()
		err = v.catchUp(ctx, store, mission)
	}
	return err
}

func (v *verification) readOldMission(ctx context.Context, store engine.Store, mission string) error {
	if err := v.catchUp(ctx, store, mission); err != nil {
		return err
	}
	stored, err := replay.StoredEnd(ctx, store, mission)
	if errors.Is(err, replay.ErrNoHead) {
		return &Fault{Mission: mission, Reason: err.Error()}
	}
	if err == nil {
		err = v.catchUpTo(ctx, store, mission, stored.Seq)
	}
	if err != nil || stored == (replay.End{Seq: v.head.Entries, Hash: v.head.Hash}) {
		return err
	}
	return &Fault{Mission: mission, Reason: fmt.Sprintf("after entry %d, its head record differs from what the journal gives", v.head.Entries)}
}
