package main

import (
	"context"
	"errors"
	"iter"

	"github.com/cedar-policy/cedar-go"

	"github.com/writ/writ/engine"
)

// cedarRules permits by role and forbids by guardrail. Each rule is given under
// its policy id. The one named "delete" stands for an approval.
var cedarRules = map[cedar.PolicyID]string{
	"read":       `permit (principal, action == Action::"read", resource) when { resource has read && principal in resource.read };`,
	"refund":     `permit (principal, action == Action::"refund", resource) when { resource has refund && principal in resource.refund };`,
	"delete":     `permit (principal, action == Action::"delete", resource) when { resource has delete && principal in resource.delete };`,
	"as oneself": `forbid (principal, action, resource) unless { context.subject == principal };`,
	"missions":   `forbid (principal, action, resource) when { principal has missions && !principal.missions.contains(context.mission) };`,
	"cap":        `forbid (principal, action == Action::"refund", resource) unless { context.payload.amount <= 5000 };`,
}

// cedarFolded returns all that bears on one action as a single policy. It takes
// roles as sets of strings, which is twice as fast as the entity hierarchy.
func cedarFolded(action string) string {
	rule := `permit (principal, action, resource) when {
		context.subject == principal &&
		principal.missions.contains(context.mission) &&
		resource has ` + action + ` && principal.roles.containsAny(resource.` + action + `)`
	if action == "refund" {
		rule += ` && context.payload.amount <= 5000`
	}
	return rule + "};"
}

// cedarEntities gives each agent its role both as a parent and as an attribute.
// Resources list the support role in the form given.
func cedarEntities(resources int, support cedar.Value) cedar.EntityMap {
	agents := []engine.Principal{intern}
	for i := range agentCount {
		agents = append(agents, agentOf(i, missionCount))
	}
	entities := cedar.EntityMap{}
	for _, agent := range agents {
		uid, role := cedar.NewEntityUID("Agent", cedar.String(agent.ID)), cedar.String(agent.Roles[0])
		entities[uid] = cedar.Entity{
			UID: uid, Parents: cedar.NewEntityUIDSet(cedar.NewEntityUID("Role", role)),
			Attributes: cedar.NewRecord(cedar.RecordMap{"roles": cedar.NewSet(role), "missions": cedar.NewSet(cedar.String(agent.Missions[0]))}),
		}
	}
	roles := cedar.NewSet(support)
	for i := range resources {
		uid := cedar.NewEntityUID("Resource", cedar.String(resourceName(i)))
		entities[uid] = cedar.Entity{UID: uid, Attributes: cedar.NewRecord(cedar.RecordMap{"read": roles, "refund": roles, "delete": roles})}
	}
	return entities
}

func cedarRequest(r request) (cedar.Request, error) {
	return cedar.Request{
		Principal: cedar.NewEntityUID("Agent", cedar.String(r.agent.ID)),
		Action:    cedar.NewEntityUID("Action", cedar.String(r.capability)),
		Resource:  cedar.NewEntityUID("Resource", cedar.String(r.resource)),
		Context: cedar.NewRecord(cedar.RecordMap{
			"subject": cedar.NewEntityUID("Agent", cedar.String(r.subject)), "mission": cedar.String(r.mission),
			"payload": cedar.NewRecord(cedar.RecordMap{"order": cedar.String(r.order), "amount": cedar.Long(r.amount)}),
		}),
	}, nil
}

// cedarDocumented has one policy set, and builds a request for each call.
func cedarDocumented(resources int) (peer, error) {
	policies, entities := cedar.NewPolicySet(), cedarEntities(resources, cedar.NewEntityUID("Role", "support"))
	for id, text := range cedarRules {
		rule := new(cedar.Policy)
		if err := rule.UnmarshalCedar([]byte(text)); err != nil {
			return peer{}, err
		}
		policies.Add(id, rule)
	}
	return prebuilt("cedar-go, as documented", asGiven, func(_ context.Context, r *request) (outcome, error) {
		built, err := cedarRequest(*r)
		if err != nil {
			return denied, err
		}
		return cedarOutcome(cedar.Authorize(policies, entities, built))
	}), nil
}

// cedarBest is handed its requests ready-made, and evaluates one policy for each,
// which the host picks by the action.
func cedarBest(resources int) (peer, error) {
	byAction, entities := map[cedar.String]*onePolicy{}, cedarEntities(resources, cedar.String("support"))
	for _, action := range []string{"read", "refund", "delete"} {
		only := &onePolicy{id: cedar.PolicyID(action)}
		if err := only.policy.UnmarshalCedar([]byte(cedarFolded(action))); err != nil {
			return peer{}, err
		}
		only.all = func(yield func(cedar.PolicyID, *cedar.Policy) bool) { yield(only.id, &only.policy) }
		byAction[cedar.String(action)] = only
	}
	return prebuilt("cedar-go, best form", cedarRequest, func(_ context.Context, r *cedar.Request) (outcome, error) {
		only := byAction[r.Action.ID]
		if only == nil {
			return denied, nil
		}
		return cedarOutcome(cedar.Authorize(only, entities, *r))
	}), nil
}

// onePolicy spares Cedar the walk over a policy set's map.
type onePolicy struct {
	id     cedar.PolicyID
	policy cedar.Policy
	all    iter.Seq2[cedar.PolicyID, *cedar.Policy]
}

func (p *onePolicy) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] { return p.all }

func cedarOutcome(decision cedar.Decision, diagnostic cedar.Diagnostic) (outcome, error) {
	switch {
	case len(diagnostic.Errors) > 0:
		return denied, errors.New(diagnostic.Errors[0].String())
	case decision != cedar.Allow:
		return denied, nil
	case diagnostic.Reasons[0].PolicyID == "delete":
		return needsApproval, nil
	}
	return allowed, nil
}

func asGiven(r request) (request, error) { return r, nil }
