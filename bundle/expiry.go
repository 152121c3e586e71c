package bundle

import (
	"context"
	"fmt"
	"time"
)

// Current returns the compiled bundle in force for a decision whose time is now.
// It fails if there is none, or if the bundle has expired by now or by a real
// clock. Only the machine's clock and the store's end a bundle for other callers
// too. It never blocks.
func (l *Loader[T]) Current(now time.Time) (value T, err error) {
	v := l.view.Load()
	if err := l.refusal(v); err != nil {
		return value, err
	}
	if b := v.active.bundle; b.expiredAt(now) {
		return value, fmt.Errorf("%w by this decision's time: sequence %d is valid only until %s",
			ErrExpired, b.Sequence, b.Expires.UTC().Format(time.RFC3339))
	}
	return v.active.value, nil
}

func (l *Loader[T]) refusal(v *view[T]) error {
	switch {
	case v.blocked != nil:
		return v.blocked
	case v.active == nil:
		return ErrNoBundle
	case l.hasExpired(v.active, time.Time{}):
		return v.active.bundle.expiryError()
	}
	return nil
}

// hasExpired consults the machine's clock, and the store's if it is given. Whoever
// first sees an expiry wakes the store's loop to record it, rather than wait: the
// caller may be deciding inside one of that store's transactions.
func (l *Loader[T]) hasExpired(r *release[T], storeTime time.Time) bool {
	if r.bundle.Expires.IsZero() {
		return false
	}
	if (r.bundle.expiredAt(storeTime) || r.bundle.expiredAt(l.config.clock())) && !r.expired.Swap(true) {
		select {
		case l.pollStoreNow <- struct{}{}:
		default:
		}
	}
	return r.expired.Load()
}

// noteExpiry queues the active bundle's expiry, if it has come, for the store.
// Like recordExpiries, it is called with mu held.
func (l *Loader[T]) noteExpiry(storeTime time.Time) {
	if active := l.next.active; active != nil && l.hasExpired(active, storeTime) {
		l.expired[active.bundle.releaseID()] = active.bundle
	}
}

func (l *Loader[T]) recordExpiries(ctx context.Context) error {
	for m, b := range l.expired {
		err := retryConflicts(func() error {
			h, err := l.ledger.head(ctx)
			if superseded := h.Highest.checkOrder(m) != nil; err != nil || superseded || h.hasExpired(b) {
				return err
			}
			return l.ledger.expire(ctx, h, b)
		})
		if err != nil {
			return err
		}
		delete(l.expired, m)
	}
	return nil
}
