package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

// A policyRouter is the authorizer of a service. It gives each query to the policy that was asked for, and loads that on first use.
type policyRouter struct {
	logger zerolog.Logger

	mu        sync.Mutex
	byMission map[string]string
	byName    map[string]*loading
}

type loading struct {
	wait func() (*loadedPolicy, error)
	// failed is when it turned out not to load.
	failed time.Time
}

func (p *policyRouter) load(name string) (*loadedPolicy, error) {
	p.mu.Lock()
	l := p.byName[name]
	if l == nil || !l.failed.IsZero() && time.Since(l.failed) > retryLoad {
		l = &loading{wait: sync.OnceValues(func() (*loadedPolicy, error) { return loadPolicy(name, p.logger) })}
		p.byName[name] = l
	}
	p.mu.Unlock()
	loaded, err := l.wait()
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		l.failed = cmp.Or(l.failed, time.Now())
	}
	return loaded, err
}

// nameFor returns "" for a mission in which no policy has been asked for.
func (p *policyRouter) nameFor(query *engine.Query) string {
	name := query.Principal.Attributes[policyAttribute]
	if name == "" && query.Requester != nil {
		name = query.Requester.Attributes[policyAttribute]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(name, p.byMission[query.Mission.ID])
}

func (p *policyRouter) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	var loaded *loadedPolicy
	err := fmt.Errorf("this service has not been told the policy of mission %q; start its gate or server", query.Mission.ID)
	name := p.nameFor(query)
	if name != "" {
		loaded, err = p.load(name)
	}
	// A person may set up a mission before anything has asked for a policy in it.
	if err != nil && query.Principal.Kind == engine.Human && (onlyReadsOrStops(query) || name == "" && query.Type != engine.TypeApprove) {
		loaded, err = p.load(noPolicy)
	}
	if err != nil {
		// This is a decision and not an error, since only a decision's reasons reach the caller.
		return engine.Decision{Reasons: append([]string{"the policy is not available, so this is refused"}, strings.Split(err.Error(), "\n")...)}, nil
	}
	return loaded.authorizer.Authorize(ctx, query)
}

// onlyReadsOrStops picks what a person must be able to do in a mission whose policy is gone.
func onlyReadsOrStops(query *engine.Query) bool {
	switch command := query.Command.(type) {
	case *finite.RevokeGrant, *finite.WithdrawApproval:
		return true
	case *finite.SetMissionState:
		return command.State == finite.Suspended
	default:
		return query.Type == engine.TypeRead || query.Type == engine.TypeReject
	}
}

// Cost prices a call at 1 if no policy is known for it, and leaves the refusal to Authorize.
func (p *policyRouter) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	name := p.nameFor(query)
	if name == "" {
		return finite.Q(1), nil
	}
	loaded, err := p.load(name)
	if err != nil {
		return finite.Quantity{}, err
	}
	return loaded.authorizer.Cost(ctx, query)
}

// rolesFor returns the roles that a principal's own policy lists or, if it has none, that any mission's does.
func (p *policyRouter) rolesFor(who engine.Principal) (all policy.Roles) {
	names := []string{who.Attributes[policyAttribute]}
	if names[0] == "" {
		p.mu.Lock()
		names = slices.Compact(slices.Sorted(maps.Values(p.byMission)))
		p.mu.Unlock()
	}
	for _, name := range names {
		if loaded, err := p.load(name); err == nil {
			roles := loaded.roles()
			all.Owners, all.Reviewers = append(all.Owners, roles.Owners...), append(all.Reviewers, roles.Reviewers...)
			all.Callers = append(all.Callers, roles.Callers...)
		}
	}
	return all
}

// bind sets a mission's policy, if save can store the change.
func (p *policyRouter) bind(mission, name string, save func(byMission map[string]string) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byMission[mission] == name {
		return nil
	}
	changed := map[string]string{}
	maps.Copy(changed, p.byMission)
	changed[mission] = name
	err := save(changed)
	if err == nil {
		p.byMission = changed
	}
	return err
}

func (p *policyRouter) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.byName {
		if loaded, failed := l.wait(); failed == nil {
			err = errors.Join(err, loaded.close())
		}
	}
	return err
}
