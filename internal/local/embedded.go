package local

import (
	"context"
	"errors"
	"io"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/devdir"
)

// refusalRate is a service's default, which keeps an agent in a loop from filling the journal.
var refusalRate = engine.RefusalRate{Burst: 2000, PerSecond: 20}

// An Embedded is an engine in this process, on a directory's store. Close it when done.
type Embedded struct {
	Engine *engine.Engine
	Store  engine.Store
	Tokens devdir.Tokens

	policy *loadedPolicy
	store  io.Closer
	logger zerolog.Logger
}

// Open loads the policy and opens the store. It starts no service.
func Open(ctx context.Context, config Config, logger zerolog.Logger) (_ *Embedded, err error) {
	name, err := config.policyName()
	if err != nil {
		return nil, err
	}
	e := &Embedded{logger: logger}
	if e.policy, err = loadPolicy(name, logger); err != nil {
		return nil, err
	}
	if e.Tokens, err = devdir.Prepare(config.Dir); err != nil {
		return nil, errors.Join(err, e.policy.close())
	}
	store, err := devdir.OpenStore(ctx, config.Dir)
	if err != nil {
		return nil, errors.Join(err, e.policy.close())
	}
	e.Store, e.store = store, store
	// The engine logs every entry as information, which is too much here.
	quiet := logger.Level(max(logger.GetLevel(), zerolog.WarnLevel))
	if e.Engine, err = engine.New(engine.Config{Store: store, Authorizer: e.policy.authorizer, Logger: &quiet, Refusals: refusalRate}); err != nil {
		return nil, errors.Join(err, store.Close(), e.policy.close())
	}
	return e, nil
}

// Agent returns an agent with the roles that the policy lists now.
func (e *Embedded) Agent(id string) engine.Principal { return e.policy.principal(id, engine.Agent) }

// Policy returns the last version of the policy that loaded.
func (e *Embedded) Policy() *policy.Policy { return e.policy.current() }

// Own returns the owner of a development mission.
func (e *Embedded) Own(ctx context.Context, mission Mission) (*Owner, error) {
	return NewOwner(ctx, OwnerConfig{Engine: e.Engine, Store: e.Store, Pricer: e.policy.authorizer, Who: e.policy.owner, Logger: &e.logger}, mission)
}

// Close closes the store, and stops following the policy.
func (e *Embedded) Close() error {
	e.Engine.Flush()
	return errors.Join(e.store.Close(), e.policy.close())
}
