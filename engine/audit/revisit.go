package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A Revisit is an entry, and what an authorizer makes of it now.
type Revisit struct {
	Entry *engine.Entry
	// Command is the entry's with its payload, or nil.
	Command finite.Command
	// Decision is nil if no policy was asked then, or if the command is erased or only an excerpt.
	// An authorizer that fails refuses.
	Decision *engine.Decision
	// Change says how Decision differs from the one on record, and is empty if it does not.
	Change ChangeKind
}

// revisitTimeout leaves an authorizer the time to explain itself.
const revisitTimeout = 5 * time.Minute

// RevisitEntry puts one entry to an authorizer with exactly the queries that the engine asked
// then. It verifies the journal up to there, and the error for a damaged one is a [*Fault].
func RevisitEntry(ctx context.Context, store engine.Store, mission string, seq uint64, authorizer engine.Authorizer) (*Revisit, error) {
	if err := checkMissionExists(ctx, store, mission); err != nil {
		return nil, err
	}
	if pruned, err := prunedLine(ctx, store, mission); err != nil || pruned != nil {
		return nil, cmp.Or(err, fmt.Errorf("mission %.300q was pruned, so its entries are only in its export", mission))
	}
	history, err := openHistory(ctx, store)
	if err != nil {
		return nil, err
	}
	defer history.close()
	var revisit *Revisit
	history.visit = func(entry *engine.Entry) error {
		if entry.Seq != seq {
			return nil
		}
		decision, err := history.Decide(ctx, entry, authorizer, revisitTimeout)
		if failure, ok := errors.AsType[*engine.Refusal](err); ok && failure.Code != engine.ErrStoreUnavailable {
			decision, err = &engine.Decision{}, ctx.Err()
		}
		if err != nil {
			return err
		}
		revisit = &Revisit{Entry: entry, Command: history.Command(entry), Decision: decision}
		if decision != nil {
			revisit.Change = changeOf(entry, *decision).Kind
		}
		return nil
	}
	if err := history.catchUpTo(ctx, store, mission, seq); err != nil {
		return nil, err
	}
	if revisit == nil {
		return nil, fmt.Errorf("mission %.300q has no entry %d; it has %d", mission, seq, history.head.Entries)
	}
	return revisit, nil
}
