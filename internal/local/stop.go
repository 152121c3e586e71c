package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// Stop returns once the directory's service has ended, and reports whether one ran. Pending requests stay in the store.
func Stop(ctx context.Context, dir string) (ran bool, err error) {
	if !running(dir) {
		return false, nil
	}
	c, err := newControlClient(dir)
	if err != nil {
		return true, err
	}
	asking, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for asking.Err() == nil {
		if _, err := c.try(asking, controlRequest{Stop: true}); errors.Is(err, errNotRunning) {
			return true, nil
		}
		sleep(asking, retryDelay)
	}
	return true, cmp.Or(ctx.Err(), kill(ctx, dir))
}

// kill ends a service that does not answer. By now it has held the lock long enough to have written its process id.
func kill(ctx context.Context, dir string) error {
	current, err := readState(dir)
	if err != nil || ctx.Err() != nil || !running(dir) {
		return err
	}
	if current.PID <= 0 {
		return fmt.Errorf("the service of %s does not answer, and has not said which process it is", dir)
	}
	process, err := os.FindProcess(current.PID)
	if err == nil {
		err = process.Kill()
	}
	for deadline := time.Now().Add(stopTimeout); err == nil && running(dir) && time.Now().Before(deadline); {
		sleep(ctx, retryDelay)
	}
	return err
}
