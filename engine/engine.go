package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/ram"
	"github.com/writ/writ/engine/internal/ratelimit"
)

// Config is what an engine is made from. Store and Authorizer are required.
type Config struct {
	Store      Store
	Authorizer Authorizer
	// Approvers are the only source of the proofs that answers need. Without
	// them every answer is refused.
	Approvers approvers.Authority
	// Host is the principal that settles effects and recovers runs. The default
	// has the id "host".
	Host Principal
	// Logger gets a line for each journal entry, without payloads or reasons. The
	// default is silent.
	Logger *zerolog.Logger
	// Observe is called with each entry once it is durable. The mission waits
	// meanwhile, so it must be quick, and must not modify the entry.
	Observe func(*Entry)
	// Clock returns Unix milliseconds. The default is the store's clock if it has
	// one, else the machine's.
	Clock func() finite.Quantity
	// AuthorizeTimeout bounds one call of the authorizer. The default is 5 s.
	AuthorizeTimeout time.Duration
	// EffectTimeout is the time from a dispatch to its deadline. The default is 30 s.
	EffectTimeout time.Duration
	// Refusals limits the rate of each principal's refusals. The default is no limit.
	Refusals RefusalRate
	// MaxMemory is how many counts and facts a mission may hold. The default is 1,000,000.
	MaxMemory uint64
}

// A RefusalRate limits how often one principal's refusals go on record. Past it, a call that would be refused gets
// RATE_LIMITED instead and is only counted. Large input and dry runs of [Engine.Apply] are then not decided at
// all. Calls that are permitted still pass.
type RefusalRate struct {
	// Burst is how many refusals may come at once. Zero means no limit.
	Burst int
	// PerSecond is how fast room for more comes back.
	PerSecond float64
}

// An Engine decides commands for the missions in one store. It is safe for
// concurrent use, and any number of engines may share a store.
type Engine struct {
	config       Config
	queues       *queue.Queues
	runningCalls runningCalls
	limiter      *ratelimit.Limiter
	decoded      *ram.Budget
}

// New returns an engine. It needs no closing, but its store may.
func New(config Config) (*Engine, error) {
	switch {
	case config.Store == nil:
		return nil, errors.New("engine: Config.Store is required; see package sqlite")
	case config.Authorizer == nil:
		return nil, errors.New("engine: Config.Authorizer is required; see package policy")
	case config.AuthorizeTimeout < 0 || config.EffectTimeout < 0:
		return nil, errors.New("engine: a time-out in Config is negative")
	case config.Refusals.Burst < 0 || config.Refusals.Burst > 0 && !(config.Refusals.PerSecond > 0):
		return nil, errors.New("engine: Config.Refusals needs a Burst and a PerSecond above zero")
	}
	config.Host.ID, config.Host.Kind = cmp.Or(config.Host.ID, "host"), cmp.Or(config.Host.Kind, Host)
	if err := config.Host.Check(); err != nil {
		return nil, fmt.Errorf("engine: Config.Host: %w", err)
	}
	if config.Host.Kind != Host {
		return nil, fmt.Errorf("engine: Config.Host is of kind %q; outcomes are settled by a principal of kind %q", config.Host.Kind, Host)
	}
	config.Host = config.Host.Clone()
	config.Logger = cmp.Or(config.Logger, new(zerolog.Nop()))
	config.AuthorizeTimeout = cmp.Or(config.AuthorizeTimeout, 5*time.Second)
	config.EffectTimeout = cmp.Or(config.EffectTimeout, 30*time.Second)
	config.MaxMemory = cmp.Or(config.MaxMemory, defaultMaxMemory)
	e := &Engine{config: config, decoded: ram.NewBudget(maxDecodedBytes)}
	e.limiter = ratelimit.New(config.Refusals.Burst, config.Refusals.PerSecond, e.recordCount)
	e.queues = queue.New(queue.Config{
		// A job asks the authorizer at most four times.
		Store: config.Store, Clock: config.Clock, Timeout: storeTimeout + 4*config.AuthorizeTimeout,
		Committed: e.logAndObserve, Failed: e.logFailure,
	})
	return e, nil
}

const storeTimeout = 15 * time.Second

// recordCount puts on record how many calls were turned away.
func (e *Engine) recordCount(count ratelimit.Count) {
	// If the store fails, the count is logged with the rest of its batch.
	_ = e.submit(context.Background(), count.Mission, job{decide: func(t *turn) error {
		if t.rateLimited = false; t.Contract == nil {
			return nil
		}
		entry := t.newEntry(count.Who, "")
		entry.TurnedAway = count.Calls
		return t.refuse(entry, model.Refuse(ErrRateLimited, "%d more calls were turned away", count.Calls))
	}})
}

// Flush puts on record at once the counts of calls that were turned away, which
// otherwise follow within seconds. A host that sets [Config.Refusals] calls it
// before it closes the store.
func (e *Engine) Flush() { e.limiter.Flush() }
