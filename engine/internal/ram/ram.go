// Package ram bounds the bytes of RAM that requests in flight may take. A mission's memory, its counts and
// facts, is in package state.
package ram

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/writ/writ/engine/finite"
)

// Light is the weight, in bytes, up to which work runs at once and takes nothing from a budget.
const Light = 256 << 10

// maxWait is how long a caller waits for room before being told to retry.
const maxWait = 2 * time.Second

// ErrFull means that no room came in time. It is the engine's ErrOverloaded.
const ErrFull finite.Code = "OVERLOADED"

// A Budget is a number of bytes, handed out first come, first served.
type Budget struct {
	size int
	free *semaphore.Weighted
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int) *Budget { return &Budget{size, semaphore.NewWeighted(int64(size))} }

// Take waits briefly for room, and returns how much it took: more than the whole
// budget counts as all of it. The error has [ErrFull], or is the context's.
func (b *Budget) Take(ctx context.Context, bytes int) (taken int, err error) {
	if bytes = min(bytes, b.size); b.free.TryAcquire(int64(bytes)) {
		return bytes, nil
	}
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if b.free.Acquire(waiting, int64(bytes)) != nil {
		return 0, cmp.Or(ctx.Err(), error(&finite.Refusal{Code: ErrFull, Reason: "too much is in flight, so nothing was decided; try again in a moment"}))
	}
	return bytes, nil
}

// Return gives back bytes that were taken.
func (b *Budget) Return(bytes int) { b.free.Release(int64(bytes)) }

// Use runs work once there is room for its weight, or at once if it is light.
func (b *Budget) Use(ctx context.Context, weight int, work func()) error {
	if weight > Light {
		taken, err := b.Take(ctx, weight)
		if err != nil {
			return err
		}
		defer b.Return(taken)
	}
	work()
	return nil
}
