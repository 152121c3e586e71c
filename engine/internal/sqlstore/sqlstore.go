// Package sqlstore holds what the SQLite and PostgreSQL stores have in common:
// their limits, the bounds of a page, and group commit.
package sqlstore

import (
	"errors"
	"fmt"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/model"
)

// Both stores have the same limits, so that what fits in one fits in the other.
const (
	// MaxMission and MaxKind keep a key within a PostgreSQL index row.
	MaxMission = 1500
	MaxKind    = 64
	// MaxBatch bounds the bytes of one batch.
	MaxBatch = 512 << 20
	// MaxEntries bounds the length of one journal.
	MaxEntries = 1<<36 - 1

	// A page ends with the row that brings it to PageBytes, or at PageRows.
	PageBytes = 4 << 20
	PageRows  = 10_000
)

var (
	// ErrReadOnly answers a write to a store that was opened for reading.
	ErrReadOnly = errors.New("the store is open for reading only")
	// ErrClosed answers any call after Close.
	ErrClosed = errors.New("the store is closed")
)

// Check refuses a batch that no store could write, before it can fail a
// transaction that it would share with others.
func Check(batch engine.Batch) error {
	switch n := size(batch); {
	case batch.Mission == "" || len(batch.Entries) == 0:
		return errors.New("a batch needs a mission and at least one entry")
	case len(batch.Mission) > MaxMission:
		return fmt.Errorf("the mission's name has %d bytes; the limit is %d", len(batch.Mission), MaxMission)
	case n > MaxBatch:
		return fmt.Errorf("the batch has %d bytes; the limit is %d", n, MaxBatch)
	case batch.After > MaxEntries:
		return engine.ErrConflict
	case batch.After+uint64(len(batch.Entries)) > MaxEntries:
		return fmt.Errorf("the journal is full at %d entries", uint64(MaxEntries))
	}
	if err := CheckRemoval(batch); err != nil {
		return err
	}
	for _, w := range batch.Writes {
		if len(w.Key.Kind) > MaxKind {
			return fmt.Errorf("a record's kind has %d bytes; the limit is %d", len(w.Key.Kind), MaxKind)
		}
	}
	return nil
}

// CheckRemoval refuses a batch that would replace an entry which is not before it.
func CheckRemoval(batch engine.Batch) error {
	if batch.Removal == nil {
		return nil
	}
	for number := range batch.Removal.Replaced {
		if number == 0 || number > batch.After {
			return fmt.Errorf("entry %d cannot be replaced in a journal of %d", number, batch.After)
		}
	}
	return nil
}

// CheckExclusive is [Check] for a batch that was decided with a mission locked.
func CheckExclusive(mission string, batch engine.Batch) error {
	if batch.Mission != mission {
		return errors.New("an exclusive batch must be for the mission that was locked")
	}
	return Check(batch)
}

func size(batch engine.Batch) int {
	n := 0
	for _, entry := range batch.Entries {
		n += len(entry)
	}
	for _, w := range batch.Writes {
		n += len(w.Key.ID) + len(w.Value)
	}
	return n
}

// Format is the format that stores are written in. One of format 1 is migrated, or only read.
const Format = model.Format

// CheckFormat refuses a store that this version cannot read.
func CheckFormat(found int64) error {
	switch {
	case found > Format:
		return fmt.Errorf("it has format %d, which is newer than this version of Writ reads (%d); upgrade Writ", found, Format)
	case found < 1:
		return fmt.Errorf("it has the unknown format %d; this version of Writ reads formats 1 to %d", found, Format)
	}
	return nil
}

// Start returns the least mission and id that a range includes, or false if it
// includes none.
func Start(r engine.Range) (mission, id string, ok bool) {
	switch {
	case r.Mission != "" && r.AfterMission > r.Mission:
		return "", "", false
	case r.AfterMission == "" || r.AfterMission < r.Mission:
		return r.Mission, "", true
	}
	return r.AfterMission, r.AfterID + "\x00", true
}

// Limit returns the most rows that a page may have.
func Limit(asked int) int64 { return int64(max(0, min(asked, PageRows))) }
