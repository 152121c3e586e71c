package dev

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	heartbeat = 500 * time.Millisecond
	// missedBeats is how long dev.json may stay absent or untouched before another
	// process takes it over.
	missedBeats = 6
)

// A notice keeps dev.json pointing at a server that runs. The process that it
// names touches it on every beat, so the others can tell when that one was killed.
type notice struct {
	path    string
	info    Info
	logger  zerolog.Logger
	closed  chan struct{}
	keeping sync.WaitGroup
}

func newNotice(dir string, info Info, logger zerolog.Logger) *notice {
	return &notice{path: filepath.Join(dir, infoFile), info: info, logger: logger, closed: make(chan struct{})}
}

func (n *notice) post() error {
	err := writeJSON(n.path, n.info, os.Rename)
	if err == nil {
		n.keeping.Go(n.keep)
	}
	return err
}

func (n *notice) keep() {
	var lastTouched time.Time
	for missed := 0; ; {
		select {
		case <-n.closed:
			return
		case <-time.After(heartbeat):
		}
		var err error
		if touched := n.touched(); n.isOurs() {
			missed, err = 0, os.Chtimes(n.path, time.Time{}, time.Now())
		} else if !touched.Equal(lastTouched) {
			missed, lastTouched = 0, touched
		} else if missed++; missed == missedBeats {
			missed, err = 0, writeJSON(n.path, n.info, os.Rename)
		}
		if err != nil {
			n.logger.Warn().Err(err).Msg("cannot keep dev.json up to date")
		}
	}
}

func (n *notice) touched() time.Time {
	info, err := os.Stat(n.path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (n *notice) isOurs() bool {
	var posted Info
	return readJSON(n.path, &posted) == nil && posted.URL == n.info.URL
}

// Close takes the notice down, so that no client sends a token to a port that
// another program may get next.
func (n *notice) Close() error {
	close(n.closed)
	n.keeping.Wait()
	if !n.isOurs() {
		return nil
	}
	return os.Remove(n.path)
}
