package policy

import (
	"context"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// MayCall reports whether the Rego could let the principal call a capability on a
// resource, with some payload, amount, grant and time. It is for hiding tools, and
// permits nothing: where it cannot tell, it says yes. Of the mission it uses the
// id and the resources.
func (p *Policy) MayCall(ctx context.Context, principal engine.Principal, mission engine.QueryMission, capability, resource string) (bool, error) {
	if p.mayCall == nil {
		return true, nil
	}
	query := &engine.Query{
		Type: "admit", Principal: principal, Requester: &principal, Subject: principal.ID, Mission: mission,
		Action: &finite.Action{Capability: capability, Resource: resource},
	}
	value, err := p.rego.evaluate(ctx, p.mayCall.Query, p.mayCall.Input.Of(query), p.rego.timeLimit)
	if err != nil {
		return false, err
	}
	if allowed, ok := value.(ast.Boolean); ok {
		return bool(allowed), nil
	}
	v, err := parseVerdict(value)
	return err == nil && v.policy == finite.Allow, err
}
