package bundle

import "sync"

const notifierBacklog = 64

// A notifier calls a listener on a goroutine of its own, so that one which hangs cannot keep a host on an old bundle.
type notifier[S any] struct {
	waiting chan S
	close   func()
}

func startNotifier[S any](listener func(S)) *notifier[S] {
	c := &notifier[S]{waiting: make(chan S, notifierBacklog)}
	var listening sync.WaitGroup
	listening.Go(func() {
		for state := range c.waiting {
			listener(state)
		}
	})
	c.close = sync.OnceFunc(func() {
		close(c.waiting)
		listening.Wait()
	})
	return c
}

// add never waits, and must not be called concurrently or after close.
func (c *notifier[S]) add(state S) {
	if len(c.waiting) == notifierBacklog {
		select {
		case <-c.waiting:
		default:
		}
	}
	c.waiting <- state
}
