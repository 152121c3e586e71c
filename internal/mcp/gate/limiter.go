package gate

import (
	"sync"

	"github.com/writ/writ/engine"
)

// What one caller may have in flight. All callers together may have allCallersFactor times as much. A request past these
// limits is refused with OVERLOADED, and does not go on record.
const (
	maxCalls         = 128
	maxBytes         = 8 << 20
	allCallersFactor = 8
)

type usage struct{ calls, bytes int }

func (u usage) plus(calls, bytes int) usage { return usage{u.calls + calls, u.bytes + bytes} }

// A limiter counts the requests in flight. It refuses rather than queues, since a waiting request holds its bytes too.
type limiter struct {
	mu       sync.Mutex
	total    usage
	byCaller map[string]usage
}

// acquire takes room for a request until release is called.
func (l *limiter) acquire(caller string, bytes int) (release func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own, total := l.byCaller[caller].plus(1, bytes), l.total.plus(1, bytes)
	switch {
	case own.calls > maxCalls || own.bytes > maxBytes:
		return nil, refuse(engine.ErrOverloaded, "a client may have %d requests and %d MiB in flight", maxCalls, maxBytes>>20)
	case total.calls > allCallersFactor*maxCalls || total.bytes > allCallersFactor*maxBytes:
		return nil, refuse(engine.ErrOverloaded, "the gate has too many requests in flight")
	case l.byCaller == nil:
		l.byCaller = map[string]usage{}
	}
	l.byCaller[caller], l.total = own, total
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.byCaller[caller], l.total = l.byCaller[caller].plus(-1, -bytes), l.total.plus(-1, -bytes)
		if l.byCaller[caller].calls == 0 {
			delete(l.byCaller, caller)
		}
	}, nil
}
