package gate

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/writ/writ/engine/server/client"
)

// resendInterval is the pause between tries while the service is away.
const resendInterval = time.Second

// An outbox has the reports that the service has not taken yet, in order. No call begins
// until it is empty, since that call's rules may depend on the facts that they set.
type outbox struct {
	mu      sync.Mutex
	reports []func(context.Context) error
}

// isOutage reports whether the same request may pass later.
func isOutage(err error) bool {
	problem, answered := errors.AsType[*client.Problem](err)
	return err != nil && (!answered || problem.Status >= http.StatusInternalServerError)
}

// add keeps sending a report in the background until it gets an answer.
func (o *outbox) add(send func(context.Context) error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reports = append(o.reports, send); len(o.reports) > 1 {
		return
	}
	go func() {
		for {
			time.Sleep(resendInterval)
			if o.flush(context.Background()) == nil {
				return
			}
		}
	}()
}

func (o *outbox) flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; len(o.reports) > 0; o.reports = o.reports[1:] {
		if err := o.reports[0](ctx); isOutage(err) {
			return err
		}
	}
	return nil
}
