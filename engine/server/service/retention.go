package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/ledger"
)

// Retention makes the service erase and prune on a schedule. One replica does each run, and a run
// that fails is tried again after an hour. It needs EraseAfterDays or PruneAfterDays.
type Retention struct {
	// EraseAfterDays is the age at which a call loses its payload and result; see [audit.Erasure].
	EraseAfterDays uint16 `json:"erase_after_days"`
	// PruneAfterDays is how long a mission stays once it is closed, and PruneTo is the directory,
	// which must exist, that it is then exported to; see [audit.Pruning]. Set both or neither.
	PruneAfterDays uint16 `json:"prune_after_days"`
	PruneTo        string `json:"prune_to"`
	// EveryHours is the time between runs. The default is 24.
	EveryHours uint16 `json:"every_hours"`
}

func (r *Retention) validate() error {
	switch {
	case r == nil:
	case (r.PruneAfterDays == 0) != (r.PruneTo == ""):
		return errors.New("retention.prune_after_days and retention.prune_to go together")
	case r.EraseAfterDays == 0 && r.PruneAfterDays == 0:
		return errors.New("retention needs erase_after_days or prune_after_days, from 1 up")
	}
	return nil
}

func (r *Retention) checkStore(store engine.Store) error {
	if err := r.validate(); r == nil || err != nil {
		return err
	}
	if _, ok := store.(engine.Remover); !ok {
		return errors.New("retention: nothing can be removed from this kind of store")
	}
	if info, err := os.Stat(r.PruneTo); r.PruneTo != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("retention.prune_to: %q is not a directory; make it, on a disk that lasts", r.PruneTo)
	}
	return nil
}

// A retentionRun is the stored record of the last run, so that neither a restart nor another replica repeats it.
type retentionRun struct {
	Started  time.Time `json:"started"`
	Finished bool      `json:"finished,omitzero"`
	Erased   uint64    `json:"erasedEntries,omitzero"`
	Pruned   uint64    `json:"prunedMissions,omitzero"`
}

const (
	retentionPoll = time.Minute
	// retentionRetry is when a run that failed or was killed is due again.
	retentionRetry = time.Hour
	day            = 24 * time.Hour
)

func (r *Retention) runIfDue(ctx context.Context, store engine.Remover, logger zerolog.Logger) error {
	record := ledger.Record[retentionRun]{Store: store, Ledger: "retention"}
	last, err := record.Read(ctx)
	pause := retentionRetry
	if last.Value.Finished {
		pause = time.Duration(cmp.Or(r.EveryHours, 24)) * time.Hour
	}
	// Without Abs, a run that was recorded while the clock was far ahead would put off all later ones.
	if err != nil || last.Clock().Sub(last.Value.Started).Abs() < pause {
		return err
	}
	run := retentionRun{Started: last.Clock()}
	if err := record.Append(ctx, last, ledger.Change[retentionRun]{Type: "started", Value: run}); errors.Is(err, engine.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	if err := errors.Join(r.remove(ctx, scrubLater{store}, &run, logger), store.Scrub(ctx)); err != nil {
		return err
	}
	run.Finished = true
	logger.Info().Uint64("erasedEntries", run.Erased).Uint64("prunedMissions", run.Pruned).Msg("retention has run")
	return record.Update(ctx, func(ledger.Latest[retentionRun]) (*ledger.Change[retentionRun], error) {
		return &ledger.Change[retentionRun]{Type: "finished", Value: run}, nil
	})
}

// remove erases first, so that no export has what is due to be erased.
func (r *Retention) remove(ctx context.Context, store engine.Remover, run *retentionRun, logger zerolog.Logger) (err error) {
	if r.EraseAfterDays > 0 {
		totals, err := audit.Erasure{OlderThan: time.Duration(r.EraseAfterDays) * day, By: "retention"}.Run(ctx, store)
		run.Erased = totals.Erased
		if err != nil {
			return err
		}
		if totals.StillOpen+totals.InChain > 0 {
			logger.Warn().Uint64("stillOpen", totals.StillOpen).Uint64("ofFormat1", totals.InChain).
				Msg("some entries that are due cannot be erased; writ audit erase --older-than lists them")
		}
	}
	if r.PruneAfterDays > 0 {
		run.Pruned, err = audit.Pruning{Dir: r.PruneTo, OlderThan: time.Duration(r.PruneAfterDays) * day, By: "retention"}.Run(ctx, store)
	}
	return err
}

// scrubLater lets an erasure and a pruning share one scrub.
type scrubLater struct{ engine.Remover }

func (scrubLater) Scrub(context.Context) error { return nil }
