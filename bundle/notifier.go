package bundle

import "sync"

const changeBacklog = 64

// changes take states to a listener, so that one which hangs cannot keep a host on an old bundle.
type changes[S any] struct {
	waiting chan S
	close   func()
}

func startChanges[S any](listener func(S)) *changes[S] {
	c := &changes[S]{waiting: make(chan S, changeBacklog)}
	var telling sync.WaitGroup
	telling.Go(func() {
		for state := range c.waiting {
			listener(state)
		}
	})
	c.close = sync.OnceFunc(func() {
		close(c.waiting)
		telling.Wait()
	})
	return c
}

// add never waits, and must not be called concurrently or after close.
func (c *changes[S]) add(state S) {
	if len(c.waiting) == changeBacklog {
		select {
		case <-c.waiting:
		default:
		}
	}
	c.waiting <- state
}
