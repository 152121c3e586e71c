package gate

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A Policy says which tools to list. A listed tool's calls are still decided one by one.
type Policy interface {
	// MayCall reports whether some call of the capability could be allowed.
	MayCall(ctx context.Context, principal engine.Principal, mission engine.QueryMission, capability, resource string) (bool, error)
}

// Embedded is [Calls] for an engine in this process. Engine and Policy are required.
type Embedded struct {
	Engine *engine.Engine
	Policy Policy
	// Host reads missions and finishes calls. The default is the engine's default host.
	Host engine.Principal
	// Owned says that an [Owner] grants each tool as it is called.
	Owned bool

	// runs holds what runOf has found for each caller.
	runs sync.Map
}

func (e *Embedded) host() engine.Principal {
	host := e.Host
	host.ID, host.Kind = cmp.Or(host.ID, "host"), cmp.Or(host.Kind, engine.Host)
	return host
}

// Begin implements [Calls].
func (e *Embedded) Begin(ctx context.Context, caller Caller, call engine.Call) (_ engine.Dispatch, err error) {
	if call.RunID, err = e.runOf(ctx, caller); err != nil {
		return engine.Dispatch{}, err
	}
	return e.Engine.Begin(ctx, caller.Principal, call)
}

// Finish implements [Calls].
func (e *Embedded) Finish(ctx context.Context, caller Caller, operationID string, report engine.Report) error {
	_, err := e.Engine.Finish(ctx, e.host(), caller.Mission, operationID, report)
	return err
}

// Action implements [Calls].
func (e *Embedded) Action(ctx context.Context, caller Caller, operationID string) (finite.Action, error) {
	operation, err := e.Engine.Operation(ctx, e.host(), caller.Mission, operationID)
	return operation.Action, err
}

// Offered implements [Calls], by the caller's grants and the policy.
func (e *Embedded) Offered(ctx context.Context, caller Caller, resource string) (func(tool string) (bool, error), error) {
	var granted map[string]bool
	scope := engine.QueryMission{ID: caller.Mission, Resources: []string{resource}}
	if !e.Owned {
		mission, err := e.Engine.Mission(ctx, e.host(), caller.Mission)
		if err != nil {
			return nil, err
		}
		scope.Resources = mission.Contract.Resources
		if granted, err = grantedTools(caller, resource, mission.Now, engine.All(func(page engine.Page) (engine.List[engine.Grant], error) {
			return e.Engine.Grants(ctx, e.host(), caller.Mission, page)
		})); err != nil {
			return nil, err
		}
	}
	return func(tool string) (bool, error) {
		if !e.Owned && !granted[tool] {
			return false, nil
		}
		return e.Policy.MayCall(ctx, caller.Principal, scope, tool, resource)
	}, nil
}

func grantedTools(caller Caller, resource string, now finite.Quantity, grants iter.Seq2[engine.Grant, error]) (map[string]bool, error) {
	found, tools := caller.Grant == "", map[string]bool{}
	for grant, err := range grants {
		if err != nil {
			return nil, err
		}
		if caller.Grant != "" && grant.ID != caller.Grant {
			continue
		}
		found = true
		if grant.Subject == caller.Principal.ID && !grant.Revoked && now.Less(grant.ExpiresAt) && slices.Contains(grant.Resources, resource) {
			for _, tool := range grant.Actions {
				tools[tool] = true
			}
		}
	}
	if !found {
		return nil, refuse(finite.ErrNotFound, "mission %q has no grant %q; an owner must make it", caller.Mission, caller.Grant)
	}
	return tools, nil
}
