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

// A chain rebuilds missions from their entries.
type chain struct {
	*Rebuilder
	scratch *sqlite.Store
	// visit sees each entry before it is applied.
	visit func(*engine.Entry) error
	head  Head
}

func openChain(ctx context.Context, source engine.Store) (*chain, error) {
	scratch, err := sqlite.OpenScratch(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary store: %w", err)
	}
	return &chain{Rebuilder: replay.New(replay.ScratchIn(scratch), source), scratch: scratch}, nil
}

func (c *chain) close() { c.scratch.Close() }

func (c *chain) extend(ctx context.Context, entry *engine.Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.visit(entry)
	if err == nil {
		err = c.Apply(ctx, entry)
	}
	if invalid, ok := errors.AsType[*replay.InvalidEntryError](err); ok && ctx.Err() == nil {
		return &Fault{Mission: entry.Mission, Seq: entry.Seq, Reason: invalid.Reason}
	}
	c.head = Head{Mission: entry.Mission, Entries: entry.Seq, Hash: entry.Hash}
	return err
}

// catchUp follows a mission in a store, from where the chain stands to its present end.
func (c *chain) catchUp(ctx context.Context, store engine.Store, mission string) error {
	return c.catchUpTo(ctx, store, mission, math.MaxUint64)
}

// catchUpTo is catchUp that stops once the chain has the given length.
func (c *chain) catchUpTo(ctx context.Context, store engine.Store, mission string, length uint64) error {
	if c.head.Mission != mission {
		c.head = Head{Mission: mission}
	}
	if c.head.Entries >= length {
		return nil
	}
	for line, err := range replay.Parse(journal(ctx, store, mission, c.head.Entries)) {
		if err != nil {
			return err
		}
		entry, err := line.Entry, line.Err
		if err == nil && entry.Mission != mission {
			err = fmt.Errorf("it belongs to mission %.300q", entry.Mission)
		}
		if err != nil {
			return &Fault{Mission: mission, Seq: c.head.Entries + 1, Reason: err.Error()}
		}
		if err := c.extend(ctx, entry); err != nil || c.head.Entries == length {
			return err
		}
	}
	return nil
}
