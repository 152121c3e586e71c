package bundle

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// failureLifetime is how long a bad archive is not tried again. It is short, because a compile
// can fail for a temporary reason and an nbf claim comes due.
const failureLifetime = 5 * time.Second

// A lastFailure saves verifying and compiling the same bad archive at every poll.
type lastFailure struct {
	key string
	err error
	at  time.Time
}

func (r *lastFailure) recent(key string) error {
	if r.key == key && time.Since(r.at) < failureLifetime {
		return r.err
	}
	return nil
}

func (r *lastFailure) remember(key string, err error) {
	if _, temporary := errors.AsType[storeError](err); !temporary {
		*r = lastFailure{key, err, time.Now()}
	}
}

// A watcher offers a source's archives to its loader.
type watcher[T any] struct {
	loader   *Loader[T]
	known    version
	accepted []byte
	failure  lastFailure
	failures int
}

func (w *watcher[T]) poll(ctx context.Context, timeout time.Duration) {
	l := w.loader
	fetching, cancel := context.WithTimeout(ctx, timeout)
	archive, fetched, err := l.config.Source.fetch(fetching, w.known)
	cancel()
	if err == nil && archive != nil {
		err = w.offer(ctx, archive)
	}
	if err == nil {
		w.known, w.failures = fetched, 0
	} else {
		// Forget the version, or the next poll would hear "unchanged" and clear the error.
		w.known = version{}
		w.failures++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.sourceErr = err
	l.publishUnlessStopped(ctx)
}

func (w *watcher[T]) offer(ctx context.Context, archive []byte) error {
	if w.accepted != nil && bytes.Equal(archive, w.accepted) {
		return nil
	}
	hash := hashOf(archive)
	if err := w.failure.recent(hash); err != nil {
		return err
	}
	if err := w.loader.activateArchive(ctx, archive); err != nil {
		w.failure.remember(hash, err)
		return err
	}
	w.accepted = archive
	return nil
}
