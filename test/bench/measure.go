package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A candidate is one way to do some work.
type candidate struct {
	name string
	// round does the work a number of times, and returns how long that took
	// without its preparations.
	round func(ctx context.Context, calls int) (time.Duration, error)
	// calls is the size of a round. If it is zero, it is chosen to fill the plan's roundTime.
	calls int
	// samples holds each round's nanoseconds a call.
	samples []float64
}

func (c *candidate) median() float64 { return quantile(c.samples, 0.5) }

// timesFaster returns the other's median time over this one's.
func (c *candidate) timesFaster(other *candidate) float64 { return other.median() / c.median() }

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(int(q*float64(len(values))), len(values)-1)]
}

// interleave warms the candidates up and measures them in turn. Each round starts
// with another one, so that a slow spell of the machine falls on all alike.
func interleave(ctx context.Context, p plan, candidates ...*candidate) error {
	for _, c := range candidates {
		if err := c.warmUp(ctx, p.roundTime); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	for round := range p.rounds {
		for i := range candidates {
			c := candidates[(round+i)%len(candidates)]
			runtime.GC() // so that nobody pays for another's garbage
			took, err := c.round(ctx, c.calls)
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.samples = append(c.samples, float64(took)/float64(c.calls))
		}
	}
	return nil
}

func (c *candidate) warmUp(ctx context.Context, roundTime time.Duration) error {
	if c.calls > 0 {
		_, err := c.round(ctx, c.calls)
		return err
	}
	for calls := manyCallers; ; calls *= 2 {
		took, err := c.round(ctx, calls)
		if err != nil || took > roundTime/2 {
			c.calls = max(manyCallers, int(float64(calls)*float64(roundTime)/float64(max(took, 1))))
			return err
		}
	}
}

// timed times calls that one caller makes in turn.
func timed(calls int, call func(i int) error) (time.Duration, error) {
	started := time.Now()
	for i := range calls {
		if err := call(i); err != nil {
			return 0, err
		}
	}
	return time.Since(started), nil
}

// timedTogether times callers that each wait for one answer before they ask again.
func timedTogether(callers, calls int, call func(caller int) error) (time.Duration, error) {
	var begun atomic.Int64
	var running sync.WaitGroup
	failures := make([]error, callers)
	started := time.Now()
	for caller := range callers {
		running.Go(func() {
			for failures[caller] == nil && begun.Add(1) <= int64(calls) {
				failures[caller] = call(caller)
			}
		})
	}
	running.Wait()
	return time.Since(started), cmp.Or(failures...)
}

// A closer collects what must be undone when a group ends.
type closer []func() error

func (c *closer) add(undo func() error) { *c = append(*c, undo) }

func (c *closer) close(err *error) {
	for _, undo := range slices.Backward(*c) {
		*err = errors.Join(*err, undo())
	}
}
