package replay

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// An End is the last entry of a journal.
type End struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// ErrNoHead means that a mission's head record is missing or damaged.
var ErrNoHead = errors.New("the mission's head record is missing or damaged")

// StoredEnd returns where a mission's head record, of either format, says that its journal ends.
func StoredEnd(ctx context.Context, source store.Reader, mission string) (end End, err error) {
	reading, err := source.Read(ctx, mission, []store.Key{state.HeadKey})
	if err == nil && json.Unmarshal(reading.Values[0], &end) != nil {
		err = ErrNoHead
	}
	return end, err
}

// FindMissingJournal returns the first name that has a record of the given kind and no journal, or "".
func FindMissingJournal(ctx context.Context, source interface {
	store.Scanner
	Journal
}, kind string,
) (string, error) {
	for row, err := range store.Rows(ctx, source, kind, "") {
		if err != nil {
			return "", err
		}
		if first, err := source.Journal(ctx, row.Mission, 0, 1); err != nil || len(first) == 0 {
			return row.Mission, err
		}
	}
	return "", nil
}
