package engine_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A remoteStore is like the SQL stores: it checks what a batch takes to be absent,
// and has a clock of its own.
type remoteStore struct {
	engine.Store
	reads, conflicts atomic.Int64
	// ahead is how far its clock is from the machine's.
	ahead atomic.Int64
}

func (s *remoteStore) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	s.reads.Add(1)
	reading, err := s.Store.Read(ctx, mission, keys)
	reading.ChecksAbsent, reading.Now = true, time.UnixMilli(start).Add(time.Duration(s.ahead.Load()))
	return reading, err
}

func (s *remoteStore) Commit(ctx context.Context, batch engine.Batch) error {
	reading, err := s.Store.Read(ctx, batch.Mission, batch.Absent)
	if err == nil && slices.ContainsFunc(reading.Values, func(value []byte) bool { return value != nil }) {
		err = engine.ErrConflict
	} else if err == nil {
		err = s.Store.Commit(ctx, batch)
	}
	if err != nil {
		s.conflicts.Add(1)
	}
	return err
}

// whileBusy runs a test, in stopped time, on an engine that has ceased to read. An
// earlier engine left an operation in flight, which this one has never seen.
func whileBusy(t *testing.T, test func(w *world, store *remoteStore, earlier *finite.Admit)) {
	synctest.Test(t, func(t *testing.T) {
		store := new(remoteStore)
		w := newWorld(t, func(w *world) { store.Store, w.store, w.config.Clock = w.store, store, nil })
		earlier := w.dispatched(refund("earlier"), 1)
		w.Engine = w.anotherEngine()
		w.ok(bot, w.admit(bot, refund("first"), 1))
		w.ok(bot, w.admit(bot, refund("second"), 1))

		before := store.reads.Load()
		call := w.dispatched(refund("third"), 1)
		w.ok(host, &finite.Settle{AttemptID: call.AttemptID, Effect: finite.Applied})
		equal(t, "the reads for a whole tool call", store.reads.Load()-before, 0)
		test(w, store, earlier)
	})
}

func TestABusyMissionStillKnowsWhatItHasNotRead(t *testing.T) {
	for name, test := range map[string]struct {
		want   finite.Code
		repeat func(admit, earlier *finite.Admit)
	}{
		"operation": {finite.ErrDuplicateID, func(admit, earlier *finite.Admit) { admit.OperationID = earlier.OperationID }},
		"attempt":   {finite.ErrDuplicateID, func(admit, earlier *finite.Admit) { admit.AttemptID = earlier.AttemptID }},
		"action":    {engine.ErrOutcomeUnknown, func(admit, earlier *finite.Admit) { admit.Action = earlier.Action }},
	} {
		for mode, options := range map[string][]engine.ApplyOption{"for real": nil, "dry run": {engine.DryRun()}} {
			t.Run(name+", "+mode, func(t *testing.T) {
				whileBusy(t, func(w *world, _ *remoteStore, earlier *finite.Admit) {
					admit := w.admit(bot, refund("new"), 1)
					test.repeat(admit, earlier)
					wantCode(w.t, test.want, errorOf(w.Apply(w.ctx, bot, "m", admit, options...)))
				})
			})
		}
	}
}

func TestGuarantee5ABusyMissionSeesARevocationFromAnotherProcess(t *testing.T) {
	for _, options := range [][]engine.ApplyOption{nil, {engine.DryRun()}} {
		whileBusy(t, func(w *world, _ *remoteStore, _ *finite.Admit) {
			admit := w.admit(bot, refund("new"), 1)
			w.ok(bot, admit)
			must(w.anotherEngine().Apply(w.ctx, owner, "m", &finite.RevokeGrant{GrantID: "bot"}))
			wantCode(w.t, finite.ErrAuthorityDenied, errorOf(w.Apply(w.ctx, host, "m", &finite.Dispatch{AttemptID: admit.AttemptID}, options...)))
		})
	}
}

func TestABusyMissionKeepsTheStoresTime(t *testing.T) {
	whileBusy(t, func(w *world, store *remoteStore, _ *finite.Admit) {
		time.Sleep(100 * time.Millisecond)
		w.ok(bot, w.admit(bot, refund("soon"), 1))
		equal(w.t, "the time between reads", w.last().Time, q(start+100))

		store.ahead.Store(int64(time.Hour))
		time.Sleep(150 * time.Millisecond)
		w.ok(bot, w.admit(bot, refund("later"), 1))
		equal(w.t, "the time after the store's clock jumped", w.last().Time, q(start+hour))
	})
}

func TestReplicasThatTakeTurnsStopPresuming(t *testing.T) {
	whileBusy(t, func(w *world, store *remoteStore, _ *finite.Admit) {
		replicas := []*engine.Engine{w.anotherEngine(), w.Engine}
		for i := range 20 {
			must(replicas[i%2].Apply(w.ctx, bot, "m", w.admit(bot, refund("turn"), 1)))
		}
		equal(w.t, "the commits that failed", store.conflicts.Load(), 1)
	})
}
