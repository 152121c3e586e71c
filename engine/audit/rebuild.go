package audit

import (
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/internal/state"
)

// A Rebuilder checks entries one at a time, for tests that watch a journal grow.
type Rebuilder = replay.Rebuilder

// NewRebuilder returns a rebuilder that keeps its records in an empty store.
func NewRebuilder(scratch engine.Store) *Rebuilder {
	return replay.New(replay.ScratchIn(scratch), nil)
}

// Snapshot loads a whole mission from a store, without asking any policy. It is
// for scenarios and tests: its cost grows with the mission, and it fails with
// [engine.ErrConflict] if the mission changes meanwhile.
func Snapshot(ctx context.Context, store engine.Store, mission string) (*finite.State, error) {
	return state.Snapshot(ctx, store, mission)
}
