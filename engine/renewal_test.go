package engine_test

import (
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/testkit"
)

func TestACountThatOutlivedASweepIsRemovedByALaterOne(t *testing.T) {
	w := newWorld(t, func(w *world) { w.config.MaxMemory = 1 })
	for _, call := range []struct {
		at      uint64
		id, per string
	}{{0, "first", "a"}, {hour / 2, "second", "a"}, {hour + hour/4, "sweeping", ""}, {3 * hour, "in its place", "b"}} {
		w.now.Store(start + call.at)
		w.amend(func(_ *engine.Query, decision *engine.Decision) error {
			if call.per != "" {
				decision.Charges = []engine.Charge{{Limit: "n", Per: call.per, Sum: decimal(1), Max: decimal(9), Within: hour}}
			}
			return nil
		})
		testkit.Check(t, testkit.ErrorOf(w.Begin(w.ctx, bot, engine.Call{Mission: "m", Action: refund(call.id)})))
	}
}
