package main

import (
	"context"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
)

// casbinModel is roles within domains, where a mission is a domain. The cheap
// comparisons come before the role lookup, as Casbin's manual advises.
const casbinModel = `
[request_definition]
r = sub, dom, obj, act, subject, amount
[policy_definition]
p = sub, obj, act, approval
[role_definition]
g = _, _, _
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.obj == p.obj && r.act == p.act && r.subject == r.sub && g(r.sub, p.sub, r.dom) && (r.act != "refund" || r.amount <= 5000)`

func casbinPeer(resources int) (peer, error) {
	parsed, err := model.NewModelFromString(casbinModel)
	if err != nil {
		return peer{}, err
	}
	enforcer, err := casbin.NewEnforcer(parsed)
	if err != nil {
		return peer{}, err
	}
	var permissions, roles [][]string
	for i := range resources {
		name := resourceName(i)
		permissions = append(permissions, []string{"support", name, "refund", "none"}, []string{"support", name, "read", "none"}, []string{"support", name, "delete", "delete"})
	}
	for i := range agentCount {
		agent := agentOf(i, missionCount)
		roles = append(roles, []string{agent.ID, agent.Roles[0], agent.Missions[0]})
	}
	if _, err := enforcer.AddPolicies(permissions); err != nil {
		return peer{}, err
	}
	if _, err := enforcer.AddGroupingPolicies(roles); err != nil {
		return peer{}, err
	}
	valuesOf := func(r request) ([]any, error) {
		return []any{r.agent.ID, r.mission, r.resource, r.capability, r.subject, float64(r.amount)}, nil
	}
	return prebuilt("Casbin", valuesOf, func(_ context.Context, values *[]any) (outcome, error) {
		switch permitted, rule, err := enforcer.EnforceEx(*values...); {
		case err != nil || !permitted:
			return denied, err
		case rule[len(rule)-1] != "none":
			return needsApproval, nil
		}
		return allowed, nil
	}), nil
}
