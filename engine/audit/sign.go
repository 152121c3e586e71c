package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

const (
	// maxHeads is how many journals one checkpoint lists, and sweepRows how many of each kind a round looks at.
	maxHeads  = 500
	sweepRows = 1000
	// maxGrown bounds the journals that wait for a checkpoint. The sweep finds any others.
	maxGrown = 100_000
)

// headKeys name the records that have a journal's last number and hash.
var headKeys = []store.Key{state.HeadKey, state.PrunedKey, ledger.HeadKey}

// A Signer makes a store's checkpoints. Any number of signers with the same key may share a store.
//
// It signs the journals that [Signer.Observe] has told it of. To find those that other processes wrote,
// it looks at all missions when it starts, and then at 1,000 in each round. If it finds the store behind
// a checkpoint, it holds every mission, as [Hold] does.
//
// Whoever can write to the store can still remove the newest checkpoints, which only a copy kept
// elsewhere shows, and can append entries, which are then signed like any others.
type Signer struct {
	store engine.Store
	key   SigningKey
	copy  string

	mu    sync.Mutex
	grown map[string]bool

	// round is held during Sign, and guards the rest.
	round  sync.Mutex
	sweeps []sweep
	// due are the journals for the next rounds. It is filled only when empty, so that a busy store cannot keep [Round.More] set.
	due map[string]bool
	// last is the newest note by this key that the store was seen to have.
	last string
}

// A sweep scans the head records of one kind, a page in each round, and starts again at their end.
type sweep struct {
	next    store.Range
	wrapped bool
}

// NewSigner returns a signer. If copyFile is not empty, it keeps the last checkpoint in that file too,
// which should be out of reach of a restore and of whoever can write to the store. A checkpoint that the
// store turns out to lack is kept beside it, with ".lost-" and its number added to the name.
func NewSigner(of engine.Store, key SigningKey, copyFile string) *Signer {
	s := &Signer{store: of, key: key, copy: copyFile, grown: map[string]bool{}, due: map[string]bool{}}
	for _, key := range headKeys {
		s.sweeps = append(s.sweeps, sweep{next: store.Range{Kind: key.Kind, Limit: sweepRows}})
	}
	return s
}

// Observe suits [engine.Config.Observe].
func (s *Signer) Observe(entry *engine.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.grown) < maxGrown {
		s.grown[entry.Mission] = true
	}
}

// A Round is what one call of [Signer.Sign] did.
type Round struct {
	// Number is that of the new checkpoint, or 0 if nothing had grown.
	Number uint64
	// Journals counts those that it lists.
	Journals int
	// Behind says what the store has lost, if anything. Its missions are then held.
	Behind []string
	// More says that another round should follow at once.
	More bool
}

// Sign makes at most one checkpoint, of up to 500 journals, and none if nothing has grown.
// Its work does not grow with the store, unless it has to hold the missions.
func (s *Signer) Sign(ctx context.Context) (round Round, err error) {
	s.round.Lock()
	defer s.round.Unlock()
	if err := s.checkNotBehind(ctx, &round); err != nil {
		return round, err
	}
	if len(s.due) == 0 {
		if err := s.findDue(ctx); err != nil {
			return round, err
		}
	}
	var journals []string
	for journal := range s.due {
		if journals = append(journals, journal); len(journals) == maxHeads {
			break
		}
	}
	slices.Sort(journals)
	if err = s.sign(ctx, journals, &round); err == nil {
		for _, journal := range journals {
			delete(s.due, journal)
		}
	} else if !errors.Is(err, engine.ErrConflict) {
		return round, err
	}
	round.More = len(s.due) > 0 || slices.ContainsFunc(s.sweeps, func(w sweep) bool { return !w.wrapped })
	return round, s.updateCopy(ctx)
}

func (s *Signer) findDue(ctx context.Context) error {
	s.mu.Lock()
	s.due, s.grown = s.grown, map[string]bool{}
	s.mu.Unlock()
	for i := range s.sweeps {
		if err := s.sweep(ctx, &s.sweeps[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Signer) sweep(ctx context.Context, w *sweep) error {
	rows, err := s.store.Scan(ctx, w.next)
	if err == nil && len(rows) == 0 && w.next.AfterMission != "" {
		w.next.AfterMission, w.next.AfterID, w.wrapped = "", "", true
		rows, err = s.store.Scan(ctx, w.next)
	}
	if err != nil || len(rows) == 0 {
		w.wrapped = w.wrapped || err == nil
		return err
	}
	journals := make([]string, len(rows))
	for i, row := range rows {
		journals[i] = row.Mission
	}
	signed, err := checkpoint.ReadSigned(ctx, s.store, journals)
	if err != nil {
		return err
	}
	for i, row := range rows {
		head := checkpoint.Head{Journal: row.Mission}
		_ = json.Unmarshal(row.Value, &head) // A damaged one differs, and is looked at again.
		if head != signed[i].Head && !signed[i].Broken && row.Mission != ledger.Journal(checkpoint.Ledger) {
			s.due[row.Mission] = true
		}
		w.next.AfterMission, w.next.AfterID = row.Mission, row.ID
	}
	return nil
}

// sign fails with a conflict if another signer was quicker.
func (s *Signer) sign(ctx context.Context, journals []string, round *Round) error {
	if len(journals) == 0 {
		return nil
	}
	// Read the checkpoints before the heads, or another signer could make a head seem to have gone back.
	last, err := checkpoint.Record(s.store).Read(ctx)
	if err != nil {
		return err
	}
	if last.Entries() < numberOf(s.last) {
		return engine.ErrConflict // The store has just gone back, which the next round finds.
	}
	signed, err := checkpoint.ReadSigned(ctx, s.store, journals)
	if err != nil {
		return err
	}
	next := checkpoint.Checkpoint{Number: last.Entries() + 1, Time: last.Clock(), Previous: chain.Hash([]byte(last.Value))}
	change := ledger.Change[string]{Type: "checkpoint", Time: next.Time}
	var broken []string
	for _, was := range signed {
		head, follows, err := s.currentHead(ctx, was.Head)
		switch {
		case err != nil:
			return err
		case was.Broken || head == was.Head:
			continue
		case follows:
			next.Heads, was.Head, was.Checkpoint = append(next.Heads, head), head, next.Number
		default:
			was.Broken = true
			broken = append(broken, faultIn(was.Journal, fmt.Sprintf("it no longer has entry %d as checkpoint %d signed it", was.Seq, was.Checkpoint)).Error())
		}
		write, err := was.Write()
		if err != nil {
			return err
		}
		change.Index = append(change.Index, write)
	}
	if len(broken) > 0 {
		if err := restore.Record(ctx, s.store, chain.Hash([]byte(broken[0])), broken[0]); err != nil {
			return err
		}
		round.Behind = append(round.Behind, broken...)
	}
	if len(change.Index) == 0 {
		return nil
	}
	if change.Value, err = s.key.sign(next.Text()); err != nil {
		return err
	}
	if err := checkpoint.Record(s.store).Append(ctx, last, change); err != nil {
		return err
	}
	round.Number, round.Journals, s.last = next.Number, len(next.Heads), change.Value
	return nil
}

// currentHead returns a journal's head, and whether it comes after an earlier one that the journal still has.
func (s *Signer) currentHead(ctx context.Context, earlier checkpoint.Head) (head checkpoint.Head, follows bool, err error) {
	// The entry is read first, since pruning may take it away.
	then := checkpoint.Head{Journal: earlier.Journal}
	if head = then; earlier.Seq > 0 {
		lines, err := s.store.Journal(ctx, earlier.Journal, earlier.Seq-1, 1)
		if err != nil {
			return head, false, err
		}
		if len(lines) > 0 {
			_ = json.Unmarshal(lines[0], &then) // A damaged entry is not the one that was signed.
		}
	}
	reading, err := s.store.Read(ctx, earlier.Journal, headKeys)
	if err != nil {
		return head, false, err
	}
	at := slices.IndexFunc(reading.Values, func(value []byte) bool { return value != nil })
	if at < 0 || json.Unmarshal(reading.Values[at], &head) != nil || head.Seq == 0 || !hashForm.MatchString(head.Hash) {
		return checkpoint.Head{Journal: earlier.Journal}, false, nil //nolint:nilerr // A journal without a head has lost what was signed.
	}
	return head, head.Seq > earlier.Seq && (then == earlier || headKeys[at] == state.PrunedKey), nil
}
