package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/writ/writ/engine"
)

const (
	// repeatWait is how long a repeat waits for the result of a call whose
	// client left. Clients' time-outs start at 5 s.
	repeatWait = 4 * time.Second
	// cancellationLag is how long a repeat waits to learn that the first caller has left.
	cancellationLag = 100 * time.Millisecond
)

// errInProgress refuses a call while the client of an identical one still waits for its answer.
var errInProgress = errors.New("an identical call is in progress")

// A runningCall is a call that this process has dispatched and not yet settled.
type runningCall struct {
	clientLeft <-chan struct{}
	finished   chan struct{}
	// abandoned says that the client had left when the call finished. clientLeft cannot say so later, since it is also
	// closed once the client has its answer.
	abandoned bool
}

// awaitIfAbandoned waits up to repeatWait for a call to finish if its client has left, or leaves within lag. The call
// may be nil.
func (r *runningCall) awaitIfAbandoned(ctx context.Context, lag time.Duration) (finished bool, err error) {
	if r == nil {
		return false, nil
	}
	select {
	case <-r.clientLeft:
	case <-time.After(lag):
	}
	if !closed(r.clientLeft) || closed(r.finished) && !r.abandoned {
		return false, nil
	}
	select {
	case <-r.finished:
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-time.After(repeatWait):
		return false, refuse(engine.ErrOutcomeUnknown, "an identical call was given up, and the server has not answered it yet")
	}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// runningCalls has the running calls by their toolCall.key.
type runningCalls struct {
	mu    sync.Mutex
	byKey map[string][]*runningCall
}

func (r *runningCalls) add(key string, clientLeft <-chan struct{}) *runningCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey == nil {
		r.byKey = map[string][]*runningCall{}
	}
	started := &runningCall{clientLeft: clientLeft, finished: make(chan struct{})}
	r.byKey[key] = append(r.byKey[key], started)
	return started
}

func (r *runningCalls) remove(key string, call *runningCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call.abandoned = closed(call.clientLeft)
	close(call.finished)
	if r.byKey[key] = slices.DeleteFunc(r.byKey[key], func(other *runningCall) bool { return other == call }); len(r.byKey[key]) == 0 {
		delete(r.byKey, key)
	}
}

// find returns nil or a running call with the key, preferring one whose client has left.
func (r *runningCalls) find(key string) (found *runningCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, found = range r.byKey[key] {
		if closed(found.clientLeft) {
			break
		}
	}
	return found
}
