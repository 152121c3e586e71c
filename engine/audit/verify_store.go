package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/internal/state"
)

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
		if lost, err := replay.FindMissingJournal(ctx, store, key.Kind); err != nil {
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
	read := v.readFormat2Mission
	if isFormat1(store) {
		read = v.readFormat1Mission
	}
	if err := read(ctx, store, mission); err != nil {
		return cmp.Or(checkNotPruned(ctx, store, mission), err)
	}
	v.reportMission()
	return nil
}

func (v *verification) readFormat2Mission(ctx context.Context, store engine.Store, mission string) error {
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

func (v *verification) readFormat1Mission(ctx context.Context, store engine.Store, mission string) error {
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
