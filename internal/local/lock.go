package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

var errLocked = errors.New("another service runs")

// takeLock tries a few times, since a client that calls running holds the lock for a moment.
func takeLock(ctx context.Context, dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for range 10 {
		if err = lock(file, true); !errors.Is(err, errLocked) || !sleep(ctx, 5*time.Millisecond) {
			break
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// running reports whether a service holds the lock. The system frees it however the service ends.
func running(dir string) bool {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(lock(file, false), errLocked)
}
