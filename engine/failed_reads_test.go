package engine_test

import (
	"context"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A failingLaterStore fails every read after the first few.
type failingLaterStore struct {
	engine.Store
	reads int
}

func (s *failingLaterStore) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	if s.reads--; s.reads < 0 {
		return engine.Reading{}, errInjected
	}
	return s.Store.Read(ctx, mission, keys)
}

func TestGuarantee1ReconcileSurvivesAFailureOfAnyRead(t *testing.T) {
	w := newWorld(t)
	first := w.dispatched(refund("A"), 5)
	w.ok(host, &finite.Settle{AttemptID: first.AttemptID, Effect: finite.NotApplied})
	w.ok(bot, &finite.Retry{OperationID: first.OperationID, AttemptID: "second", Amount: q(5)})
	for reads := 0; ; reads++ {
		config := w.config
		config.Store = &failingLaterStore{w.store, reads}
		outcome, err := testkit.Must(engine.New(config)).Reconcile(w.ctx, "m", first.AttemptID, applies(5))
		if err == nil {
			testkit.Equal(t, "the effect", outcome.Effect, finite.NotApplied)
			return
		}
		wantCode(t, engine.ErrStoreUnavailable, err)
	}
}

type failingScanStore struct{ engine.Store }

func (failingScanStore) Scan(context.Context, engine.Range) ([]engine.Row, error) {
	return nil, errInjected
}

func TestFreeLapsedReportsAFailedScanAsARefusal(t *testing.T) {
	w := newWorld(t)
	config := w.config
	config.Store = failingScanStore{w.store}
	refusal := wantCode(t, engine.ErrStoreUnavailable, testkit.Must(engine.New(config)).FreeLapsed(w.ctx))
	testkit.Equal(t, "the cause", refusal.Cause, errInjected)
}

// An overtakenStore lets another process write before one of its reads.
type overtakenStore struct {
	engine.Store
	reads    int
	overtake func()
}

func (s *overtakenStore) Read(ctx context.Context, mission string, keys []engine.Key) (engine.Reading, error) {
	if s.reads--; s.reads == 0 {
		s.overtake()
	}
	return s.Store.Read(ctx, mission, keys)
}

func TestACoveredCallGoesOnWhicheverReadLosesARace(t *testing.T) {
	for reads, overtaken := 1, true; overtaken; reads++ {
		w, _ := stands(t, standing)
		admitted := w.admit(bot, refundFor("ada", "A"), 1)
		w.ok(bot, admitted)
		config := w.config
		overtaken, config.Store = false, &overtakenStore{w.store, reads, func() {
			w.ok(bot, &finite.StartRun{RunID: "other"})
			overtaken = true
		}}
		cold := testkit.Must(engine.New(config))
		testkit.Check(t, testkit.ErrorOf(cold.Apply(w.ctx, host, "m", &finite.Dispatch{AttemptID: admitted.AttemptID})))
		testkit.Check(t, testkit.ErrorOf(cold.Begin(w.ctx, bot, engine.Call{Mission: "m", RunID: "r", Action: refundFor("ada", "B")})))
	}
}
