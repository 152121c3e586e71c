package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/ledger"
)

var hashForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A Verifier checks a store or an export, and stops at the first [*Fault].
//
// It checks each hash and link, that each accepted command had a permit, and that the core and
// the engine accept it again. That shows that nothing was changed, unless a journal was cut short or
// written anew. To rule those out, give the keys of the checkpoints, or heads that were kept elsewhere.
type Verifier struct {
	// Heads are hashes from earlier verifications. Each must be that of some verified
	// entry, so a journal may have grown since.
	Heads []string
	// Keys, if there are any, must have signed every checkpoint, of which there must be at least one.
	// After a change of key, give both. With keys, memory grows with the number of missions.
	Keys []PublicKey
	// Kept are checkpoints that were kept elsewhere. They need Keys, and the record must have each.
	Kept []string
	// Partial accepts an export of some missions, each of which a checkpoint must list. Such an
	// export cannot show that its checkpoints are the last ones, so trust only what is signed.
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

// A verification is one run of a [Verifier].
type verification struct {
	Verifier
	Totals
	*history
	unseenHeads map[string]bool
	ledgers     map[string]*ledger.Chain
	// signed is nil without keys.
	signed *signedHeads
	// missing has, by mission, the entries without content that no erasure has named yet.
	missing map[string]seqSet
	// pendingBundles are the bundles whose archives have not come yet.
	pendingBundles []Bundle
	usedLabels     labelSet
}

// run has read go through the record, and then checks that nothing expected was missing.
func (v Verifier) run(ctx context.Context, read func(*verification) error) (_ Totals, err error) {
	run := &verification{Verifier: v, unseenHeads: map[string]bool{}, ledgers: map[string]*ledger.Chain{}, missing: map[string]seqSet{}, usedLabels: labelSet{}}
	for _, hash := range v.Heads {
		if run.unseenHeads[hash] = true; !hashForm.MatchString(hash) {
			return Totals{}, fmt.Errorf("%.100q is not a head; one is sha256: and 64 lower-case hex digits", hash)
		}
	}
	if len(v.Keys) == 0 && (len(v.Kept) > 0 || v.Partial) {
		return Totals{}, errors.New("checkpoints can be checked only with a key; pass --key")
	}
	if run.history, err = openHistory(ctx, nil); err != nil {
		return Totals{}, err
	}
	defer run.close()
	run.visit = func(entry *engine.Entry) error { return run.count(ctx, entry) }
	if len(v.Keys) > 0 {
		if run.signed, err = openSignedHeads(ctx, v.Keys); err != nil {
			return Totals{}, err
		}
		defer run.signed.scratch.Close()
	}
	for _, note := range v.Kept {
		run.signed.kept = append(run.signed.kept, note)
		if _, err := run.signed.addCheckpoint(ctx, note); err != nil {
			return Totals{}, fmt.Errorf("of the checkpoints that were kept elsewhere: %w", err)
		}
	}
	if err = read(run); err == nil {
		run.reportLedgers()
		err = cmp.Or(run.checkHeads(), run.checkNoneLost(), run.checkNothingMissing(), run.checkArchives())
	}
	return run.Totals, err
}

// count takes note of an entry, and compares it with the checkpoints.
func (v *verification) count(ctx context.Context, entry *engine.Entry) error {
	delete(v.unseenHeads, entry.Hash)
	if v.Entries++; entry.Seq == 1 {
		v.Missions++
	}
	if v.noteErasure(entry); entry.Decision != nil {
		v.usedLabels.add(entry.Decision.Context.PolicyRevision)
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
	delete(v.unseenHeads, pruned.Prev)
	delete(v.unseenHeads, pruned.Hash)
	if v.Pruned++; v.OnPruned != nil {
		v.OnPruned(pruned)
	}
	return nil
}

func (v *verification) reportMission() {
	if v.OnMission != nil && v.head.Entries > 0 {
		v.OnMission(v.head)
	}
}

func (v *verification) checkHeads() error {
	if i := slices.IndexFunc(v.Heads, func(hash string) bool { return v.unseenHeads[hash] }); i >= 0 {
		return &Fault{Reason: fmt.Sprintf("no entry has the hash %s: a journal was truncated, rewritten or dropped since that was its head", v.Heads[i])}
	}
	return nil
}
