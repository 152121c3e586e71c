package live

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

const (
	directoryPoll = 200 * time.Millisecond
	// inspectionWait is how long Current and Status wait for a reload.
	inspectionWait = 5 * time.Second
)

// A directory provides a policy that someone is editing. What is saved decides the next call, and calls are
// refused while it does not load.
type directory struct {
	*unsigned
	path    string
	options []policy.Option
	last    atomic.Pointer[recordingFS]
	// lastCheck is when inspect last found the files unchanged. Decisions rely on that for reuseCheck.
	lastCheck  atomic.Pointer[time.Time]
	reuseCheck time.Duration

	stop    context.CancelFunc
	watcher sync.WaitGroup
}

func watch(config PathConfig, u *unsigned) (*Authorizer, error) {
	d := &directory{unsigned: u, path: config.Path, options: config.Options, reuseCheck: config.ReuseCheck}
	first, loaded, err := d.load()
	if err := d.activate(loaded, err); err != nil {
		return nil, err
	}
	d.last.Store(first)
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.watcher.Go(func() { d.follow(ctx) })
	return &Authorizer{provider: d, directory: d}, nil
}

func (d *directory) load() (*recordingFS, *policy.Policy, error) {
	files := newRecordingFS(os.DirFS(d.path))
	loaded, err := policy.Load(files, d.options...)
	if err != nil {
		err = fmt.Errorf("in %s: %w", d.path, err)
	}
	return files, loaded, err
}

func (d *directory) follow(ctx context.Context) {
	for sleep(ctx, directoryPoll) {
		if !d.last.Load().changed() {
			continue
		}
		// A save in progress could lack a rule, so the files must first stay as they are.
		if next, loaded, err := d.load(); sleep(ctx, directoryPoll) && !next.changed() {
			if d.activate(loaded, err) != nil {
				d.fail(err)
			}
			d.last.Store(next)
		}
	}
}

// sleep reports whether the time passed before the context was done.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// catchUp returns once the state is that of the files as they are saved.
func (d *directory) catchUp(ctx context.Context) error {
	for !errors.Is(d.state.Load().Err, bundle.ErrClosed) {
		if !d.last.Load().stampsChanged() {
			return nil
		}
		if !sleep(ctx, directoryPoll/4) {
			return fmt.Errorf("the policy in %s is still changing: %w", d.path, ctx.Err())
		}
	}
	return bundle.ErrClosed
}

func (d *directory) catchUpToDecide(ctx context.Context) error {
	if at := d.lastCheck.Load(); at != nil && time.Since(*at) < d.reuseCheck && !errors.Is(d.state.Load().Err, bundle.ErrClosed) {
		return nil
	}
	return d.catchUp(ctx)
}

func (d *directory) authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	if err := d.catchUpToDecide(ctx); err != nil {
		return engine.Decision{}, noPolicyError{err}
	}
	s := d.state.Load()
	if s.Ready || allowedWhileBroken(query) {
		return s.Value.Authorize(ctx, query)
	}
	// This is a decision and not an error, since only a decision's reasons reach the caller.
	reasons := []string{"the policy does not load, so calls are refused until it is mended"}
	return engine.Decision{Reasons: append(reasons, strings.Split(s.Err.Error(), "\n")...)}, nil
}

// allowedWhileBroken reports whether the last policy that loaded may still decide a query. A person must be
// able to look and to stop an agent, and an outcome must not be lost.
func allowedWhileBroken(query *engine.Query) bool {
	switch command := query.Command.(type) {
	case *finite.RevokeGrant, *finite.WithdrawApproval, *finite.Settle:
		return true
	case *finite.SetMissionState:
		return command.State == finite.Suspended
	case *finite.Transition:
		return command.To == finite.RunPaused
	default:
		// An agent that finishes its own call is asked about as a reader of it.
		ownCall := query.Action != nil && query.Requester != nil && query.Requester.ID == query.Principal.ID
		return query.Type == engine.TypeRead && (query.Principal.Kind == engine.Human || ownCall)
	}
}

// inspect waits for any reload, and returns a copy of the state.
func (d *directory) inspect() *state {
	ctx, cancel := context.WithTimeout(context.Background(), inspectionWait)
	defer cancel()
	began := time.Now()
	d.lastCheck.Store(nil)
	err := d.catchUp(ctx)
	s := *d.state.Load()
	if err != nil {
		s.Ready, s.Err = false, err
	} else {
		d.lastCheck.Store(&began)
	}
	return &s
}

func (d *directory) status() Status { return statusOf(*d.inspect()) }

func (d *directory) lastLoaded() *policy.Policy {
	if s := d.inspect(); !errors.Is(s.Err, bundle.ErrClosed) {
		return s.Value
	}
	return nil
}

func (d *directory) Close() error {
	d.stop()
	d.watcher.Wait()
	return d.unsigned.Close()
}
