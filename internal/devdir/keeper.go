package devdir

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

// An InfoKeeper keeps dev.json pointing at a server that runs. The process that it
// names touches it on every beat, so the others can tell when that one was killed.
type InfoKeeper struct {
	path    string
	info    Info
	logger  zerolog.Logger
	closed  chan struct{}
	keeping sync.WaitGroup
}

// NewInfoKeeper returns a keeper that has not written anything yet.
func NewInfoKeeper(dir string, info Info, logger zerolog.Logger) *InfoKeeper {
	return &InfoKeeper{path: filepath.Join(dir, InfoFile), info: info, logger: logger, closed: make(chan struct{})}
}

// Start writes dev.json, and keeps it until the keeper is closed.
func (k *InfoKeeper) Start() error {
	err := WriteJSON(k.path, k.info)
	if err == nil {
		k.keeping.Go(k.keep)
	}
	return err
}

func (k *InfoKeeper) keep() {
	var lastTouched time.Time
	for missed := 0; ; {
		select {
		case <-k.closed:
			return
		case <-time.After(heartbeat):
		}
		var err error
		if touched := k.touched(); k.isOurs() {
			missed, err = 0, os.Chtimes(k.path, time.Time{}, time.Now())
		} else if !touched.Equal(lastTouched) {
			missed, lastTouched = 0, touched
		} else if missed++; missed == missedBeats {
			missed, err = 0, WriteJSON(k.path, k.info)
		}
		if err != nil {
			k.logger.Warn().Err(err).Msg("cannot keep dev.json up to date")
		}
	}
}

func (k *InfoKeeper) touched() time.Time {
	info, err := os.Stat(k.path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (k *InfoKeeper) isOurs() bool {
	var written Info
	return ReadJSON(k.path, &written) == nil && written.URL == k.info.URL
}

// Close removes dev.json if it names this server, so that no client sends a token to a port that
// another program may get next.
func (k *InfoKeeper) Close() error {
	close(k.closed)
	k.keeping.Wait()
	if !k.isOurs() {
		return nil
	}
	return os.Remove(k.path)
}
