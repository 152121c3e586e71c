package mcpgate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

const (
	// strandedAfter is the age at which an attempt that was never dispatched is
	// taken for a crashed gate's. A live one dispatches within milliseconds.
	strandedAfter = 30 * time.Second
	sweepInterval = 10 * time.Second

	operationIDFormat = "mcp-%d-%s"
)

// newOperationID holds the time, which a prepared attempt does not record.
func newOperationID(now time.Time) string {
	return fmt.Sprintf(operationIDFormat, now.UnixMilli(), rand.Text())
}

func stranded(open engine.OperationDetails) bool {
	var (
		millis int64
		random string
	)
	_, err := fmt.Sscanf(open.ID, operationIDFormat, &millis, &random)
	return err == nil && open.Attempt.Status == finite.AttemptPrepared && time.Since(time.UnixMilli(millis)) > strandedAfter
}

// sweep frees the budget that crashed gates reserved and never used. It does not
// recover the run, which would fence off the gates that are alive.
func (g *Gate) sweep(ctx context.Context, mission string) {
	if last, ok := g.swept.Load(mission); ok && time.Since(last.(time.Time)) < sweepInterval {
		return
	}
	g.swept.Store(mission, time.Now())
	for open, err := range engine.All(func(page engine.Page) (engine.List[engine.OperationDetails], error) {
		return g.config.Engine.Unresolved(ctx, g.config.Host, mission, page)
	}) {
		if err == nil && stranded(open) {
			err = g.release(ctx, mission, open.ID)
		}
		if err != nil {
			g.config.Logger.Warn().Err(err).Str("mission", mission).Msg("cannot free what crashed gates reserved")
			return
		}
	}
}

// release settles at the revision at which the attempt was seen prepared, so never one that has since been dispatched.
func (g *Gate) release(ctx context.Context, mission, operationID string) (err error) {
	for range 5 {
		var (
			summary engine.Mission
			open    engine.OperationDetails
		)
		if summary, err = g.config.Engine.Mission(ctx, g.config.Host, mission); err != nil {
			return err
		}
		if open, err = g.config.Engine.Operation(ctx, g.config.Host, mission, operationID); err != nil || !stranded(open) {
			return err
		}
		settle := &finite.Settle{AttemptID: open.Attempt.ID, Effect: finite.NotApplied}
		if _, err = g.config.Engine.Apply(ctx, g.config.Host, mission, settle, engine.IfRevision(summary.Revision)); !errors.Is(err, finite.ErrRevisionConflict) {
			break
		}
	}
	return err
}
