package local

import (
	"sync"
	"time"
)

const (
	// A service stays for shortStay after any use, and for longStay where more is likely to follow:
	// after an agent's event, or after a person has opened a page.
	shortStay = 3 * time.Second
	longStay  = time.Minute
	// An open page polls at least every maxPollGap, and browserStart is how long a new one may take to appear.
	maxPollGap   = 35 * time.Second
	browserStart = 30 * time.Second
)

// An activity tracks whether the service is in use, and whether a page is open.
type activity struct {
	ended chan struct{}
	end   func()

	mu    sync.Mutex
	users int
	uses  uint64
	until time.Time
	// pages counts the requests of open pages in progress. One is taken to be open up to pageUntil.
	pages     int
	pageUntil time.Time
	// shown has the requests that a browser was opened for.
	shown map[string]bool
}

func newActivity() *activity {
	a := &activity{ended: make(chan struct{}), until: time.Now().Add(shortStay), shown: map[string]bool{}}
	a.end = sync.OnceFunc(func() { close(a.ended) })
	return a
}

// use keeps the service until done is called, and for some time after. It fails once the service is ending.
func (a *activity) use(after time.Duration) (done func(), ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.ended:
		return nil, false
	default:
	}
	a.users++
	a.uses++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.users--
		if time.Until(a.until) < after {
			a.until = time.Now().Add(after)
		}
	}, true
}

// endIfIdle ends the service unless it is in use or a request is pending. A use that begins while pending runs keeps it too.
func (a *activity) endIfIdle(pending func() bool) bool {
	a.mu.Lock()
	busy, uses := a.users > 0 || time.Now().Before(a.until), a.uses
	a.mu.Unlock()
	if busy || pending() {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.uses == uses {
		a.end()
	}
	return a.uses == uses
}

// notePagePoll notes a request by an open page's script. That does not count as a use, or a forgotten tab would keep the service running.
func (a *activity) notePagePoll() (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pages++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pages, a.pageUntil = a.pages-1, time.Now().Add(maxPollGap)
	}
}

// claimBrowser reports whether no page is open, and none was opened for the request. It then counts on the caller to open one.
func (a *activity) claimBrowser(request string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shown[request] || a.pages > 0 || time.Now().Before(a.pageUntil) {
		return false
	}
	a.pageUntil, a.shown[request] = time.Now().Add(browserStart), true
	return true
}
