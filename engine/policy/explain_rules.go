package policy

import (
	"context"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/explain"
	"github.com/writ/writ/engine/policy/internal/input"
)

// An OwnRule is a rule of the author's that leaves the policy laxer than was meant if it cannot fire.
type OwnRule struct {
	Rule
	// User is, for a helper, the ID of a rule that uses it.
	User string
	// Code is the refusal to expect when it fires, and empty if that cannot be told.
	Code finite.Code
	// Example is a guess at what the rule is about.
	Example Example
}

// An Example is a command that the permissions allow. A field is empty where they list nothing that fits.
type Example struct {
	Command, Capability, Resource string
	// Caller is a role that may call the capability, and Owner one that owns the resource.
	Caller, Owner string
	// Requirement is an approval that the rule names, or else one that the capability always needs.
	Requirement string
	// Payload has a value for each field that the capability's schema requires.
	Payload  map[string]any
	ReadsNow bool
}

// Rules lists the rules that tests must show to fire: each body of the author's deny and approvals
// rules or of a decision of their own design, each body and else branch of the helpers that
// make those fire, each CEL rule and limit, and each condition for remembering a fact.
func (p *Policy) Rules() (rules []OwnRule) {
	x := p.explainer()
	for _, b := range x.catalog.Branches {
		if !b.Required {
			continue
		}
		rule := OwnRule{Rule: b.Rule, Code: codeOf(b.Kind, false)}
		if b.User != nil {
			rule.User, rule.Code = b.User.ID, codeOf(b.User.Kind, false)
		}
		rule.Example = p.example(hints{commandOf(b), hintOf(b, "resource"), hintOf(b, "capability"), hintOf(b, "requirement.name")})
		rule.Example.ReadsNow = b.ReadsNow
		rules = append(rules, rule)
	}
	for _, info := range p.checks.Rules() {
		rule := OwnRule{Rule: x.check(info.Kind, info.Name, info.Path), Code: codeOf(info.Kind, info.Asks)}
		rule.Example = p.example(hints{command: "admit", capability: hint{wanted: info.Capabilities}})
		rule.Example.ReadsNow = readsNow(info.Source)
		rules = append(rules, rule)
	}
	return rules
}

// commandOf returns admit, unless the branch is for other commands alone.
func commandOf(b *explain.Branch) string {
	commands, _ := b.Named("command.type")
	commands = slices.DeleteFunc(commands, func(name string) bool { return !slices.Contains(input.CommandNames(), name) })
	if len(commands) == 0 || slices.ContainsFunc(commands, input.IsCall) {
		return "admit"
	}
	return commands[0]
}

type hints struct {
	command                           string
	resource, capability, requirement hint
}

// A hint holds the names that a rule seems to be for, and not to be for.
type hint struct{ wanted, unwanted []string }

func hintOf(b *explain.Branch, part string) (h hint) {
	h.wanted, h.unwanted = b.Named(part)
	return h
}

func (h hint) score(name string) int {
	switch {
	case slices.Contains(h.wanted, name):
		return 2
	case slices.Contains(h.unwanted, name):
		return 0
	}
	return 1
}

// example takes its names from the permissions and not from the rule, so that it does not repeat a typo in the
// rule.
func (p *Policy) example(about hints) Example {
	example, best := Example{Command: about.command}, -1
	permissions := document.MembersAt(p.explainer().data.Root, "writ", "permissions")
	for _, resource := range p.resources {
		for _, capability := range slices.Sorted(maps.Keys(document.MembersAt(permissions, resource, "capabilities"))) {
			score := 2 * (about.resource.score(resource) + about.capability.score(capability))
			requirement, asks := document.MembersAt(permissions, resource, "capabilities", capability, "approval")["name"].(string)
			if answers := about.command == engine.TypeApprove || about.command == engine.TypeReject; asks == answers {
				score += about.requirement.score(requirement)
			}
			if score > best {
				example.Resource, example.Capability, best = resource, capability, score
			}
		}
	}
	listed := document.MembersAt(permissions, example.Resource, "capabilities", example.Capability)
	if roles := appendTexts(nil, listed, "roles"); roles != nil {
		example.Caller = roles[0]
	}
	if roles := appendTexts(nil, permissions, example.Resource, "owners"); roles != nil {
		example.Owner = roles[0]
	}
	example.Requirement, _ = document.MembersAt(listed, "approval")["name"].(string)
	if about.requirement.wanted != nil {
		example.Requirement = about.requirement.wanted[0]
	}
	example.Payload = p.samplePayload(example.Capability)
	return example
}

// samplePayload returns a payload with the fields that a capability's schema requires. It asks the checks
// where that schema is, since entries may be shared.
func (p *Policy) samplePayload(capability string) map[string]any {
	// Without steps the sample is only poorer.
	_, steps, _ := p.checks.Explain(context.Background(), checks.Call{Requester: &engine.Principal{}, Action: &finite.Action{Capability: capability}})
	if i := slices.IndexFunc(steps, func(step checks.Step) bool { return step.Kind == "schema" }); i >= 0 {
		schema := document.MembersAt(p.explainer().data.Root, append([]string{"writ", "checks"}, steps[i].Path...)...)
		if payload, ok := sampleOf(schema).(map[string]any); ok {
			return payload
		}
	}
	return map[string]any{}
}

// sampleOf returns a plain value of a schema's type.
func sampleOf(schema map[string]any) any {
	if values, _ := schema["enum"].([]any); len(values) > 0 {
		return values[0]
	}
	switch kind, _ := schema["type"].(string); {
	case kind == "number" || kind == "integer":
		return 1
	case kind == "boolean":
		return false
	case kind == "array":
		return []any{sampleOf(document.MembersAt(schema, "items"))}
	case kind == "object" || schema["required"] != nil:
		object := map[string]any{}
		for _, name := range appendTexts(nil, schema, "required") {
			object[name] = sampleOf(document.MembersAt(schema, "properties", name))
		}
		return object
	}
	return "text"
}
