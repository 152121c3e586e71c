package audit

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/internal/ledger"
)

// A Restore is a time when a store was found to be a copy.
type Restore struct {
	Time  time.Time `json:"restored"`
	Cause string    `json:"cause"`
	// Moved says that it was said to have lost nothing, so that no mission was held.
	Moved bool `json:"moved"`
}

// Hold does what opening a restored store does, for a restore that left no sign, such as one of a disk's
// snapshot or a plain copy of the files. Each mission that is not closed is suspended until an owner of all
// its resources resumes it. Its approvals are void, standing ones too, and its pending requests are closed.
func Hold(ctx context.Context, store engine.Store) error {
	return restore.Record(ctx, store, rand.Text(), "an operator said so")
}

func (v *verification) readRestore(line []byte) error {
	entry, err := ledger.Parse[restore.Event](line)
	if err == nil && entry.Type != restore.Held && v.OnRestore != nil {
		v.OnRestore(Restore{Time: entry.Time, Cause: entry.Value.Cause, Moved: entry.Type == restore.Moved})
	}
	return err
}
