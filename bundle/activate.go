package bundle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/writ/writ/internal/store"
)

// maxAttempts bounds the races lost in one poll. The next poll tries again.
const maxAttempts = 8

// activateArchive puts an archive from the source in force, or says why not.
func (l *Loader[T]) activateArchive(ctx context.Context, archive []byte) error {
	b, err := l.authenticate(archive)
	if err != nil {
		return err
	}
	// Compiling is slow, so the bundle is judged before it, and again after.
	l.mu.Lock()
	_, err = l.readAndJudge(ctx, b)
	l.mu.Unlock()
	if err != nil {
		return err
	}
	r, err := l.compile(ctx, b)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	err = retryConflicts(func() error {
		h, err := l.readAndJudge(ctx, b)
		// The same content under another key replaces the stored archive, so that
		// hosts can still boot from it once the old key is retired.
		if err != nil || (h.Highest == b.releaseID() && h.KeyID == b.KeyID && l.next.blocked == nil) {
			return err
		}
		return l.ledger.activate(ctx, h, b)
	})
	if err != nil {
		return err
	}
	l.next.sourceErr = nil
	l.swap(r)
	return nil
}

func retryConflicts(try func() error) (err error) {
	for range maxAttempts {
		if err = try(); !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return err
}

func (l *Loader[T]) authenticate(archive []byte) (*Bundle, error) {
	b, err := authenticate(archive, l.config.Keys)
	if err != nil {
		return nil, err
	}
	if b.Name != l.config.Name {
		return nil, fmt.Errorf("%w: it is named %q, and this host expects %q", ErrWrongName, b.Name, l.config.Name)
	}
	return b, nil
}

func (l *Loader[T]) compile(ctx context.Context, b *Bundle) (r *release[T], err error) {
	if active := l.view.Load().active; active != nil && active.bundle.releaseID() == b.releaseID() {
		return &release[T]{bundle: b, value: active.value}, nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			r, err = nil, fmt.Errorf("bundle with sequence %d does not compile: panic: %v", b.Sequence, cause)
		}
	}()
	value, err := l.config.Compile(ctx, b)
	if err != nil {
		return nil, fmt.Errorf("bundle with sequence %d does not compile: %w", b.Sequence, err)
	}
	return &release[T]{bundle: b, value: value}, nil
}

// The methods below are called with mu held.

// swap puts r in force. The same release under another key keeps any expiry
// that a decision has seen.
func (l *Loader[T]) swap(r *release[T]) {
	r.activated, r.expired = time.Now(), new(atomic.Bool)
	if active := l.next.active; active != nil && active.bundle.releaseID() == r.bundle.releaseID() {
		r.activated, r.expired = active.activated, active.expired
	}
	l.highest = r.bundle.releaseID()
	l.next.active, l.next.blocked = r, nil
	l.publish()
}

// publishUnlessStopped keeps the failures that Close causes out of the status.
func (l *Loader[T]) publishUnlessStopped(ctx context.Context) {
	if l.stop == nil || ctx.Err() == nil {
		l.publish()
	}
}

func (l *Loader[T]) readAndJudge(ctx context.Context, b *Bundle) (head, error) {
	h, err := l.ledger.head(ctx)
	if err != nil {
		return h, err
	}
	err = l.judge(h, b)
	if errors.Is(err, ErrExpired) {
		l.next.storeErr = l.recordExpiries(ctx)
	}
	return h, err
}

// judge applies the rules that depend on time and history.
func (l *Loader[T]) judge(h head, b *Bundle) error {
	if err := h.Highest.checkOrder(b.releaseID()); err != nil {
		return err
	}
	if err := l.highest.checkOrder(b.releaseID()); err != nil {
		return err
	}
	l.noteExpiry(h.now)
	if h.hasExpired(b) {
		return b.expiryError()
	}
	if b.expiredAt(h.now) || l.expired[b.releaseID()] != nil {
		l.expired[b.releaseID()] = b
		return b.expiryError()
	}
	return b.checkStarted(h.now)
}

// followStore brings this process and the store into agreement.
func (l *Loader[T]) followStore(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.storeErr = retryConflicts(func() error { return l.reconcile(ctx) })
	l.publishUnlessStopped(ctx)
}

func (l *Loader[T]) reconcile(ctx context.Context) error {
	h, err := l.ledger.head(ctx)
	if err != nil {
		return err
	}
	switch active := l.next.active; {
	case active == nil && h.empty():
	case active != nil && active.bundle.releaseID() == h.Highest:
		if h.hasExpired(active.bundle) {
			active.expired.Store(true)
		}
	case active != nil && l.next.blocked == nil && h.Highest.checkOrder(active.bundle.releaseID()) == nil:
		// The store has gone back, as after a restore.
		if err := l.ledger.activate(ctx, h, active.bundle); err != nil {
			return err
		}
	default:
		l.moveToStored(ctx, h)
	}
	l.noteExpiry(h.now)
	return l.recordExpiries(ctx)
}

// moveToStored moves up to the stored bundle or, failing that, blocks the active one.
func (l *Loader[T]) moveToStored(ctx context.Context, h head) {
	if l.highest.checkOrder(h.Highest) == nil {
		l.highest = h.Highest
	}
	which := fmt.Sprint(h.read.Entries(), h.Highest)
	if l.storedFailure.recent(which) != nil && l.next.blocked != nil {
		return
	}
	r, err := l.loadStored(ctx)
	if err == nil {
		l.swap(r)
		return
	}
	l.storedFailure.remember(which, err)
	l.next.blocked = fmt.Errorf("%w (sequence %d): %w", ErrSuperseded, l.highest.Sequence, err)
}

func (l *Loader[T]) loadStored(ctx context.Context) (*release[T], error) {
	h, archive, err := l.ledger.headAndArchive(ctx)
	if err != nil {
		return nil, err
	}
	b, err := l.authenticate(archive)
	if err != nil {
		return nil, err
	}
	if b.releaseID() != h.Highest {
		return nil, fmt.Errorf("%w: the stored archive is not the one on record", ErrTampered)
	}
	if err := l.judge(h, b); err != nil {
		return nil, err
	}
	return l.compile(ctx, b)
}
