package simulation

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func principal(id string, kind engine.Kind, roles ...string) engine.Principal {
	return engine.Principal{ID: id, Kind: kind, Roles: roles}
}

var (
	host = testkit.Host
	ann  = principal("ann", engine.Human, "finance", "logistics", "support", "senior")
	bob  = principal("bob", engine.Human, "finance")
	cy   = principal("cy", engine.Human, "lead")

	// The workers include an agent with every role, an owner, and an agent that
	// acts under that owner's id.
	workers = []engine.Principal{
		testkit.Agent,
		principal("mallory", engine.Agent, "finance", "logistics", "lead", "support", "senior"),
		principal("ann", engine.Agent, "finance", "logistics", "support", "senior"),
		ann,
	}
	reviewers = []engine.Principal{ann, bob, cy}
	everyone  = slices.Concat(workers, reviewers, []engine.Principal{
		host,
		principal("eve", engine.Human),
		principal("bot", engine.Agent),
		{ID: "dee", Kind: engine.Human, Roles: ann.Roles, Missions: []string{"elsewhere"}},
	})

	capabilities = []string{"refund", "delete", "read"}
	resources    = []string{"orders", "stock"}
	ownerRole    = map[string]string{"orders": "finance", "stock": "logistics"}
)

const (
	largeRefund = 150
	refundCap   = 200
)

// rules are what differs between releases. Their methods are the oracle's own
// reading of the shipped policy.
type rules struct {
	refundRole                  string
	smallRefund                 int64
	refundVersion, deleteQuorum int
	delegation, stockFrozen     bool
	// byOrder makes all refunds of one order the same effect.
	byOrder bool
	memoryRules
}

func (w *world) newRules() rules {
	return rules{
		refundRole: pick(w, "support", "support", "senior"), smallRefund: pick[int64](w, 20, 50, 100),
		refundVersion: 1 + w.IntN(3), deleteQuorum: 1 + w.IntN(2), delegation: w.chance(75), stockFrozen: w.chance(25),
		byOrder: w.chance(50), memoryRules: w.newMemoryRules(),
	}
}

// source is the shipped policy with an organisation's data and rules of its own.
func (r rules) source() fs.FS {
	files := testkit.PolicyFiles(nil)
	// The policy's own tests would double the time to parse each release.
	maps.DeleteFunc(files, func(name string, _ *fstest.MapFile) bool { return strings.HasSuffix(name, "_test.rego") })
	permissions := func(resource string) string {
		return fmt.Sprintf(`%q: {"owners": [%q], "delegation": %t, "reviewers": {"refund": ["lead"], "delete": ["lead"]}, "capabilities": {
			"read": {"roles": ["support"]}, "refund": {"roles": [%q]},
			"delete": {"roles": ["support"], "approval": {"name": "delete", "quorum": %d}}}}`,
			resource, ownerRole[resource], r.delegation, r.refundRole, r.deleteQuorum)
	}
	files["writ/permissions/data.json"].Data = fmt.Appendf(nil, "{%s, %s}", permissions("orders"), permissions("stock"))
	files["writ/checks/data.json"].Data = r.checks()
	if r.regoReads {
		files["writ/taint.rego"] = &fstest.MapFile{Data: fmt.Appendf(nil, `package writ

deny contains %q if {
	input.command.type in {"admit", "retry", "dispatch"}
	input.action.capability == "delete"
	input.facts.tainted
}
`, taintedReason)}
	}
	if r.stockFrozen {
		files["writ/freeze.rego"] = &fstest.MapFile{Data: []byte(`package writ

deny contains "Stock is frozen." if {
	input.command.type in {"admit", "retry", "dispatch"}
	input.action.resource == "stock"
}
`)}
	}
	return files
}

func priceOf(action finite.Action) int64 {
	price, _ := action.Payload.Value()["amount"].(int64)
	return price
}

// costOf is the amount of a call that names none. A deletion has no cost in the policy.
func costOf(action finite.Action) int64 {
	if action.Capability == "delete" {
		return 1
	}
	return priceOf(action)
}

// effectsOf returns the names by which two actions are the same effect.
func (r rules) effectsOf(action finite.Action) []string {
	if r.byOrder && action.Capability == "refund" {
		return []string{effectOf(action), fmt.Sprint("any refund of ", action.Resource, action.Payload.Value()["order"])}
	}
	return []string{effectOf(action)}
}

func (r rules) mayCall(who engine.Principal, action finite.Action, amount int64) bool {
	if r.stockFrozen && action.Resource == "stock" {
		return false
	}
	if action.Capability == "refund" {
		return slices.Contains(who.Roles, r.refundRole) && priceOf(action) <= min(amount, refundCap)
	}
	return slices.Contains(who.Roles, "support")
}

func owns(who engine.Principal, resources ...string) bool {
	return who.Kind == engine.Human && len(resources) > 0 &&
		!slices.ContainsFunc(resources, func(resource string) bool { return !slices.Contains(who.Roles, ownerRole[resource]) })
}

func (m *mission) partlyOwnedBy(who engine.Principal) bool {
	return slices.ContainsFunc(m.contract.Resources, func(resource string) bool { return owns(who, resource) })
}

func maySettle(who engine.Principal, a *attempt) bool {
	return who.Kind == engine.Host || owns(who, a.operation.action.Resource)
}

func (m *mission) mayAnswer(who engine.Principal, r *request) bool {
	if who.Kind != engine.Human || who.ID == r.Requester.ID {
		return false
	}
	if r.Action == nil {
		return m.partlyOwnedBy(who)
	}
	name := r.Requirement.Name
	return owns(who, r.Action.Resource) || (slices.Contains(who.Roles, "lead") && (name == "refund" || name == "delete"))
}

// mayIssue is for the commands that are not calls.
func (r rules) mayIssue(who engine.Principal, m *mission, command finite.Command) bool {
	mayManage := func(g finite.Grant) bool {
		parent := m.grants.byID[g.ParentID]
		return owns(who, g.Resources...) || (r.delegation && parent != nil && parent.Subject == who.ID)
	}
	switch c := command.(type) {
	case *finite.StartRun:
		hasRole := func(role string) bool { return slices.Contains(who.Roles, role) }
		return who.Kind == engine.Host || m.partlyOwnedBy(who) || hasRole("support") || hasRole(r.refundRole) || who.Kind == engine.Human && hasRole("lead")
	case *finite.IssueGrant:
		return mayManage(c.Grant)
	case *finite.RevokeGrant:
		return mayManage(m.grants.byID[c.GrantID].Grant)
	case *finite.AmendMission:
		return owns(who, slices.Concat(m.contract.Resources, c.Resources)...)
	case *finite.ContinueRun:
		return who.Kind == engine.Host || m.partlyOwnedBy(who)
	case *finite.Transition:
		run := m.runs.byID[c.RunID]
		if run.state == finite.RunPaused {
			return owns(who, m.contract.Resources...) || m.partlyOwnedBy(who) && (run.movedBy.Kind != engine.Human || run.movedBy.ID == who.ID)
		}
		return m.partlyOwnedBy(who) || who.Kind == engine.Host || who.ID == run.startedBy
	case *finite.SetMissionState:
		others := slices.ContainsFunc(m.suspenders, func(id string) bool { return id != who.ID })
		return owns(who, m.contract.Resources...) || m.partlyOwnedBy(who) && (c.State != finite.Open || !others)
	case *finite.WithdrawApproval:
		return m.partlyOwnedBy(who) || who.Kind == engine.Human && slices.Contains(m.approvals.byID[c.ApprovalID].approvers, who.ID)
	case *finite.ActivatePlan:
		return m.partlyOwnedBy(who)
	}
	return false
}
