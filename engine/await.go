package engine

import (
	"context"
	"iter"
	"time"

	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

// Waiters poll the store, so that they see what other processes write.
const pollInterval = 200 * time.Millisecond

func waitToPoll(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollInterval):
		return nil
	}
}

// Await returns a request once it is no longer pending, whichever process answers it.
func (e *Engine) Await(ctx context.Context, who Principal, id string) (RequestDetails, error) {
	for {
		details, err := e.request(ctx, who, id, func(*turn, *RequestDetails) error { return nil })
		if err != nil || details.Status != Pending {
			return details, err
		}
		if err := waitToPoll(ctx); err != nil {
			return RequestDetails{}, err
		}
	}
}

// WatchRequests yields, once each, the pending requests that the principal may
// read: first those there are, then new ones from any process, until ctx ends.
// After an error it carries on, unless the loop is left.
func (e *Engine) WatchRequests(ctx context.Context, who Principal) iter.Seq2[RequestDetails, error] {
	return func(yield func(RequestDetails, error) bool) {
		seen := map[string]bool{}
		for ok := true; ok; ok = waitToPoll(ctx) == nil {
			stillPending := map[string]bool{}
			unseen := func(row Row, work *pageWork) (details *RequestDetails, err error) {
				id := model.RequestID(row.Mission, row.ID)
				if stillPending[id] = true; seen[id] {
					return nil, nil
				}
				// One that the principal may not read is not asked about again.
				err = e.read(ctx, who, row.Mission, nil, func(t *turn) (err error) {
					details, err = t.pendingRequest(who, id)
					work.bytes += t.Weight()
					return err
				})
				if err == nil && details == nil {
					seen[id] = true
				}
				return details, err
			}
			complete := true
			for details, err := range All(func(page Page) (List[RequestDetails], error) {
				return scan(ctx, e.config.Store, selection{kind: state.KindPending}, page, unseen)
			}) {
				if ctx.Err() != nil || !yield(details, err) {
					return
				}
				seen[details.ID], complete = true, err == nil
			}
			if complete {
				seen = stillPending
			}
		}
	}
}

// awaitAnswers waits until none of the requests is pending, and returns false if it gives up first.
func (e *Engine) awaitAnswers(ctx context.Context, who Principal, requests []RequestRef, giveUp time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	for _, request := range requests {
		for pending := true; pending; {
			if waitToPoll(ctx) != nil {
				return false
			}
			// An error is ignored, since the next poll may succeed.
			_ = e.readRequest(ctx, who, request.ID, func(t *turn) error {
				pending = t.RequestWithoutContent(request.ID).Status == Pending && !t.Overdue(request.ID)
				return nil
			})
		}
	}
	return true
}
