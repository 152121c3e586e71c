// Package restore puts on record that a store has gone back in time, and holds its missions.
//
// A restore is first entered in a ledger. Then each mission is held, in a commit of its own,
// and then the ledger says so. Any number of processes may do this together, and whoever
// opens the store next goes on where one was killed.
package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// Ledger is the name of the ledger of restores.
const Ledger = "restores"

// The types of its entries.
const (
	Restored = "restored"
	Held     = "held"
	Moved    = "moved"
)

// An Event is a restore or a move, as the ledger has it.
type Event struct {
	// ID is what the entries that hold missions name.
	ID    string `json:"id"`
	Cause string `json:"cause"`
	// Key is the same for all processes that notice this event, so that only one of them records it.
	Key string `json:"sign"`
	// Holding says that some missions may not be held yet.
	Holding bool `json:"holding,omitzero"`
	// RestoredAt is when the last restore was noticed. A move leaves it as it is.
	RestoredAt time.Time `json:"restoredAt,omitzero"`
}

func eventsIn(in store.Store) ledger.Record[Event] {
	return ledger.Record[Event]{Store: in, Ledger: Ledger}
}

// Record records a restore, unless the last event has the same key, and returns once all missions are held.
func Record(ctx context.Context, in store.Store, key, cause string) error {
	_, err := RecordLoss(ctx, in, time.Time{}, key, cause)
	return err
}

// RecordLoss is [Record] for a store that lacks something which it had at a time. If a restore has been
// recorded since then, that explains the loss, and isNew is false.
func RecordLoss(ctx context.Context, in store.Store, hadAt time.Time, key, cause string) (isNew bool, err error) {
	err = eventsIn(in).Update(ctx, func(last ledger.Latest[Event]) (*ledger.Change[Event], error) {
		if isNew = last.Value.Key != key && (hadAt.IsZero() || !last.Value.RestoredAt.After(hadAt)); !isNew {
			return nil, nil
		}
		now := last.Clock()
		event := Event{ID: rand.Text(), Cause: cause, Key: key, Holding: true, RestoredAt: now}
		if !now.After(hadAt) {
			event.RestoredAt = hadAt.Add(time.Millisecond)
		}
		return &ledger.Change[Event]{Type: Restored, Time: now, Value: event}, nil
	})
	if err != nil {
		return false, fmt.Errorf("record that it was restored: %w", err)
	}
	return isNew, FinishHolding(ctx, in)
}

// RecordMove records that a store has come from elsewhere and lost nothing.
func RecordMove(ctx context.Context, in store.Store, key, cause string) error {
	err := eventsIn(in).Update(ctx, func(last ledger.Latest[Event]) (*ledger.Change[Event], error) {
		event := last.Value
		if event.Key == key {
			return nil, nil
		}
		event.Key, event.Cause = key, cause
		return &ledger.Change[Event]{Type: Moved, Time: last.Clock(), Value: event}, nil
	})
	if err != nil {
		return fmt.Errorf("record that it was moved: %w", err)
	}
	return FinishHolding(ctx, in)
}

// ErrNotMoved means that a store was opened as a moved one, and shows no sign of being a copy.
var ErrNotMoved = errors.New("it shows no sign of a move. If it has been opened for writing since, its missions are held: " +
	"have an owner resume each, or copy it again")

// FinishHolding holds the missions that the last restore has not reached. Usually that takes one read.
func FinishHolding(ctx context.Context, in store.Store) error {
	for {
		last, err := eventsIn(in).Read(ctx)
		if err != nil || !last.Value.Holding {
			return err
		}
		if err := holdAll(ctx, in, last.Value.ID); err != nil {
			return fmt.Errorf("hold its missions after a restore: %w", err)
		}
	}
}

// holdAll ends early if another process has done it, or has noticed a later restore.
func holdAll(ctx context.Context, in store.Store, id string) error {
	underWay := func(last ledger.Latest[Event]) bool { return last.Value.ID == id && last.Value.Holding }
	for next := (store.Range{Kind: state.KindHead, Limit: 200}); ; {
		rows, err := in.Scan(ctx, next)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			break
		}
		// Check after the scan, so as not to hold missions that were made after another process finished.
		if last, err := eventsIn(in).Read(ctx); err != nil || !underWay(last) {
			return err
		}
		for _, row := range rows {
			if err := hold(ctx, in, row.Mission, id); err != nil {
				return fmt.Errorf("mission %q: %w", row.Mission, err)
			}
			next.AfterMission, next.AfterID = row.Mission, row.ID
		}
	}
	return eventsIn(in).Update(ctx, func(last ledger.Latest[Event]) (*ledger.Change[Event], error) {
		if !underWay(last) {
			return nil, nil
		}
		last.Value.Holding = false
		return &ledger.Change[Event]{Type: Held, Time: last.Clock(), Value: last.Value}, nil
	})
}

// requestsPerCommit bounds a batch. A mission is held in its last batch, so a held one has no request left to close.
const requestsPerCommit = 500

func hold(ctx context.Context, in store.Store, mission, id string) error {
	next := store.Range{Kind: state.KindPending, Mission: mission, Limit: requestsPerCommit}
	for done := false; !done; {
		// A scan cannot run under the mission's lock. A request opened in between is newer than the restore, so it may stay.
		pending, err := in.Scan(ctx, next)
		if err != nil {
			return err
		}
		err = in.Exclusive(ctx, mission, func(reader store.Reader) (store.Batch, error) {
			v := state.New(mission)
			if err := v.Begin(ctx, reader, nil, nil); err != nil {
				return store.Batch{}, err
			}
			if done = !v.NeedsHold(id); done {
				return store.Batch{}, nil
			}
			for _, row := range pending {
				v.CloseForRestore(row.ID)
				next.AfterMission, next.AfterID = mission, row.ID
			}
			if done = len(pending) == 0; done {
				if err := v.Hold(id); err != nil {
					return store.Batch{}, err
				}
			}
			return v.Batch()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
