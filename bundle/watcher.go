package bundle

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// retryRefused is how long a refusal is believed. It is not for ever, because a
// compile can fail for a passing reason and an nbf claim comes due.
const retryRefused = 5 * time.Second

// A refusal saves verifying and compiling the same bad archive at every poll.
type refusal struct {
	of  string
	err error
	at  time.Time
}

func (r *refusal) recall(of string) error {
	if r.of == of && time.Since(r.at) < retryRefused {
		return r.err
	}
	return nil
}

func (r *refusal) remember(of string, err error) {
	if _, passing := errors.AsType[storeError](err); !passing {
		*r = refusal{of, err, time.Now()}
	}
}

// A watcher offers a source's archives to its loader.
type watcher[T any] struct {
	loader   *Loader[T]
	known    version
	accepted []byte
	refused  refusal
	failures int
}

func (w *watcher[T]) poll(ctx context.Context, patience time.Duration) {
	l := w.loader
	fetching, cancel := context.WithTimeout(ctx, patience)
	archive, fetched, err := l.config.Source.fetch(fetching, w.known)
	cancel()
	if err == nil && archive != nil {
		err = w.offer(ctx, archive)
	}
	if err == nil {
		w.known, w.failures = fetched, 0
	} else {
		// With no version known, the next poll cannot take "unchanged" for "mended".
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
	if err := w.refused.recall(hash); err != nil {
		return err
	}
	if err := w.loader.admit(ctx, archive); err != nil {
		w.refused.remember(hash, err)
		return err
	}
	w.accepted = archive
	return nil
}
