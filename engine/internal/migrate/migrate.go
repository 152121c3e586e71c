// Package migrate brings the contents of a store from format 1 to format 2. Entries keep
// their bytes. A mission's records are rebuilt from its journal, and what was kept outside
// missions moves into them or into ledgers.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// A Transaction is a store's one transaction on its new tables. They hold every journal, but
// of the old records only those of kind [state.KindHead] and those outside missions.
type Transaction interface {
	replay.Scratch
	replay.Journal
	store.Lister
	Commit(ctx context.Context, batch store.Batch) error
}

// Run migrates a store. After an error the transaction must be rolled back.
func Run(ctx context.Context, tx Transaction) error {
	if err := run(ctx, tx); err != nil {
		return fmt.Errorf("it cannot be migrated from format 1, and is unchanged: %w", err)
	}
	return nil
}

func run(ctx context.Context, tx Transaction) error {
	if lost, err := replay.FindMissingJournal(ctx, tx, state.KindHead); err != nil {
		return err
	} else if lost != "" {
		return fmt.Errorf("mission %q has records but no journal", lost)
	}
	kept, err := findKept(ctx, tx)
	if err != nil {
		return err
	}
	rebuilder := replay.New(tx, tx)
	// Ledgers sort after missions, whose records they need.
	for name, err := range store.Journals(ctx, tx) {
		if err != nil {
			return err
		}
		if ledgerName, ok := ledger.NameOf(name); ok {
			if err := migrateLedger(ctx, tx, ledgerName, kept); err != nil {
				return fmt.Errorf("ledger %q: %w", ledgerName, err)
			}
		} else if err := rebuild(ctx, tx, rebuilder, name, kept); err != nil {
			return fmt.Errorf("mission %q, %w", name, err)
		}
	}
	return nil
}

func rebuild(ctx context.Context, tx Transaction, rebuilder *replay.Rebuilder, mission string, kept keptCalls) error {
	stored, err := replay.StoredEnd(ctx, tx, mission)
	if err != nil {
		return fmt.Errorf("its head: %w", err)
	}
	var end replay.End
	for line, err := range replay.Parse(journalLines(ctx, tx, mission)) {
		if err = errors.Join(err, line.Err); err == nil && line.Entry.Mission != mission {
			err = fmt.Errorf("it belongs to mission %.300q", line.Entry.Mission)
		}
		if err == nil {
			err = rebuilder.Apply(ctx, line.Entry)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", end.Seq+1, err)
		}
		end = replay.End{Seq: line.Entry.Seq, Hash: line.Entry.Hash}
		kept.noteMission(line.Entry)
	}
	if end != stored {
		return fmt.Errorf("entry %d: the journal ends here with the hash %s, but its head record has entry %d and %.80q", end.Seq, end.Hash, stored.Seq, stored.Hash)
	}
	if err := rebuilder.Flush(ctx); err != nil {
		return fmt.Errorf("its records: %w", err)
	}
	return nil
}

func journalLines(ctx context.Context, tx Transaction, journal string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for after := uint64(0); ; {
			page, err := tx.Journal(ctx, journal, after, 1000)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, line := range page {
				if after++; !yield(line, nil) {
					return
				}
			}
		}
	}
}
