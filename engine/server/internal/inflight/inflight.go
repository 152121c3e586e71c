// Package inflight bounds the memory that HTTP requests hold while they are served.
// A request reserves bytes from its principal's share, and from the pool of people or that of programs.
package inflight

import (
	"context"
	"sync"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/ram"
)

const (
	// People have a pool of their own, so that they never wait for agents.
	peopleBytes   = 96 << 20
	programsBytes = 160 << 20
	// principalBytes keeps one principal from holding a whole pool.
	principalBytes = 64 << 20

	// ReadBytes is what a page of large records takes to read and encode.
	ReadBytes = 16 << 20
)

// Pools hand out memory. They are safe for concurrent use.
type Pools struct {
	people, programs *ram.Budget
	mu               sync.Mutex
	shares           map[string]*share
}

// A share is one principal's memory, which exists while they have a request in flight.
type share struct {
	*ram.Budget
	users int
}

// New returns pools with all their memory free.
func New() *Pools {
	return &Pools{people: ram.NewBudget(peopleBytes), programs: ram.NewBudget(programsBytes), shares: map[string]*share{}}
}

// A Hold is the memory that one request has reserved. It must be released.
type Hold struct {
	pools         *Pools
	id            string
	share         *share
	pool          *ram.Budget
	owned, pooled int
}

// For returns an empty hold for a principal's request.
func (p *Pools) For(who engine.Principal) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := &Hold{pools: p, id: who.ID, share: p.shares[who.ID], pool: p.programs}
	if who.Kind == engine.Human {
		h.pool = p.people
	}
	if h.share == nil {
		h.share = &share{Budget: ram.NewBudget(principalBytes)}
		p.shares[who.ID] = h.share
	}
	h.share.users++
	return h
}

// Take waits briefly for more memory, and fails with OVERLOADED. A small request
// takes it only from its principal's share.
func (h *Hold) Take(ctx context.Context, bytes int) error {
	taken, err := h.share.Take(ctx, min(bytes, principalBytes-h.owned))
	h.owned += taken
	if err == nil && h.owned > ram.Light {
		taken, err = h.pool.Take(ctx, h.owned-h.pooled)
		h.pooled += taken
	}
	return err
}

// Shrink gives back what the hold has above that many bytes.
func (h *Hold) Shrink(bytes int) {
	owned, pooled := min(h.owned, bytes), min(h.pooled, bytes)
	h.share.Return(h.owned - owned)
	h.pool.Return(h.pooled - pooled)
	h.owned, h.pooled = owned, pooled
}

// Release ends the hold.
func (h *Hold) Release() {
	h.Shrink(0)
	h.pools.mu.Lock()
	defer h.pools.mu.Unlock()
	h.share.users--
	if h.share.users == 0 {
		delete(h.pools.shares, h.id)
	}
}
