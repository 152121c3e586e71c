package sqlstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/writ/writ/engine"
)

// A rig is a queue whose transactions end when the test says so.
type rig struct {
	queue  *Queue
	finish chan error
	groups []string
}

func newRig() *rig {
	r := &rig{finish: make(chan error)}
	r.queue = NewQueue(1, func(ctx context.Context, batches []engine.Batch, outcomes []error) error {
		group := ""
		for i, batch := range batches {
			if group += batch.Mission; batch.Mission == "x" {
				outcomes[i] = engine.ErrConflict
			}
		}
		r.groups = append(r.groups, group)
		select {
		case err := <-r.finish:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return r
}

func (r *rig) commit(ctx context.Context, mission string) chan error {
	done := make(chan error, 1)
	go func() { done <- r.queue.Commit(ctx, engine.Batch{Mission: mission, Entries: [][]byte{nil}}) }()
	synctest.Wait()
	return done
}

func (r *rig) end(err error) {
	r.finish <- err
	synctest.Wait()
}

func want(t *testing.T, done chan error, want error) {
	t.Helper()
	if got := <-done; !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWaitersShareATransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newRig(), t.Context()
		first := r.commit(ctx, "a")
		b, stale, again, c := r.commit(ctx, "b"), r.commit(ctx, "x"), r.commit(ctx, "b"), r.commit(ctx, "c")
		r.end(nil)
		want(t, first, nil)
		if len(b)+len(stale)+len(c) > 0 {
			t.Error("a caller was answered before its transaction ended")
		}
		r.end(nil)
		want(t, b, nil)
		want(t, stale, engine.ErrConflict)
		want(t, c, nil)
		r.end(nil)
		want(t, again, nil)
		if !slices.Equal(r.groups, []string{"a", "bxc", "b"}) {
			t.Errorf("groups were %q", r.groups)
		}
	})
}

func TestFailedTransactionFailsItsWholeGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx, full := newRig(), t.Context(), errors.New("disk full")
		r.commit(ctx, "a")
		b, c := r.commit(ctx, "b"), r.commit(ctx, "c")
		r.end(nil)
		later := r.commit(ctx, "d")
		r.end(full)
		r.end(nil)
		want(t, b, full)
		want(t, c, full)
		want(t, later, nil)
	})
}

func TestGroupIsCancelledOnlyByAllItsMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		start := func(mission string) (chan error, func()) {
			ctx, cancel := context.WithCancel(t.Context())
			return r.commit(ctx, mission), func() { cancel(); synctest.Wait() }
		}
		start("a")
		leader, cancelLeader := start("b")
		queued, cancelQueued := start("c")
		follower, cancelFollower := start("d")
		cancelQueued()
		want(t, queued, context.Canceled)
		r.end(nil)
		cancelLeader()
		if len(follower) > 0 {
			t.Error("the leader's cancellation ended the follower's commit")
		}
		cancelFollower()
		want(t, leader, context.Canceled)
		want(t, follower, context.Canceled)
		if !slices.Equal(r.groups, []string{"a", "bd"}) {
			t.Errorf("groups were %q", r.groups)
		}
	})
}

func TestCheckNamesTheLimit(t *testing.T) {
	one := [][]byte{nil}
	for want, batch := range map[string]engine.Batch{
		"name has 1501 bytes; the limit is 1500": {Mission: strings.Repeat("m", MaxMission+1), Entries: one},
		"kind has 65 bytes; the limit is 64":     {Mission: "m", Entries: one, Writes: []engine.Write{{Key: engine.Key{Kind: strings.Repeat("k", MaxKind+1)}}}},
		"the limit is 536870912":                 {Mission: "m", Entries: slices.Repeat([][]byte{make([]byte, 1<<20)}, 513)},
		"the journal is full":                    {Mission: "m", After: MaxEntries, Entries: one},
	} {
		if err := Check(batch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
