package audit

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/engine/sqlite"
)

// A Head is the end of a mission's verified journal.
type Head struct {
	Mission string `json:"mission"`
	Entries uint64 `json:"entries"`
	// Hash stands for the whole journal up to here.
	Hash string `json:"head"`
}

// A history rebuilds missions from their entries, in a temporary store.
type history struct {
	*Rebuilder
	scratch *sqlite.Store
	// visit sees each entry before it is applied.
	visit func(*engine.Entry) error
	head  Head
}

func openHistory(ctx context.Context, source engine.Store) (*history, error) {
	scratch, err := sqlite.OpenScratch(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary store: %w", err)
	}
	return &history{Rebuilder: replay.New(replay.ScratchIn(scratch), source), scratch: scratch}, nil
}

func (h *history) close() { h.scratch.Close() }

func (h *history) extend(ctx context.Context, entry *engine.Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := h.visit(entry)
	if err == nil {
		err = h.Apply(ctx, entry)
	}
	if invalid, ok := errors.AsType[*replay.InvalidEntryError](err); ok && ctx.Err() == nil {
		return &Fault{Mission: entry.Mission, Seq: entry.Seq, Reason: invalid.Reason}
	}
	h.head = Head{Mission: entry.Mission, Entries: entry.Seq, Hash: entry.Hash}
	return err
}

// catchUp applies the entries that a store has beyond those applied so far.
func (h *history) catchUp(ctx context.Context, store engine.Store, mission string) error {
	return h.catchUpTo(ctx, store, mission, math.MaxUint64)
}

// catchUpTo is catchUp that stops after the given number of entries.
func (h *history) catchUpTo(ctx context.Context, store engine.Store, mission string, length uint64) error {
	if h.head.Mission != mission {
		h.head = Head{Mission: mission}
	}
	if h.head.Entries >= length {
		return nil
	}
	for line, err := range replay.Parse(journalLines(ctx, store, mission, h.head.Entries)) {
		if err != nil {
			return err
		}
		entry, err := line.Entry, line.Err
		if err == nil && entry.Mission != mission {
			err = fmt.Errorf("it belongs to mission %.300q", entry.Mission)
		}
		if err != nil {
			return &Fault{Mission: mission, Seq: h.head.Entries + 1, Reason: err.Error()}
		}
		if err := h.extend(ctx, entry); err != nil || h.head.Entries == length {
			return err
		}
	}
	return nil
}
