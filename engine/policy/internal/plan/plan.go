// Package plan works out which part of the input a decision can read, and remembers
// answers by that part.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/lettercase"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A Plan is what evaluating a rule involves for some queries. Rego is deterministic,
// so the answer depends only on the input that the plan reads.
type Plan struct {
	Query ast.Body
	// Input is input.Root, cut down to what is read.
	Input *input.Field
	Reads [][]string
	// Memoizable says that answers may be remembered: the rules read neither the time nor a host's built-in.
	Memoizable bool
	// ReadsPayload says that some of the action's payload or preconditions is read.
	ReadsPayload bool
	ReadsFacts   bool
}

// A Set has the decision's plan for each type of command and kind of sender.
type Set struct {
	byCase map[situation]*Plan
	// Any reads whatever another plan does.
	Any *Plan
}

// A situation is what a plan may take for granted. An empty field stands for any value.
type situation struct {
	commandType string
	sender      engine.Kind
}

// NewSet plans a program's decision. It is given the names of the host's built-ins.
func NewSet(rego *program.Program, hostFunctions []string) Set {
	all := Set{byCase: map[situation]*Plan{}, Any: newPlan(rego, program.DecisionRef, situation{}, hostFunctions)}
	for _, name := range input.CommandNames() {
		for _, kind := range []engine.Kind{"", engine.Human, engine.Agent, engine.Host} {
			all.byCase[situation{name, kind}] = newPlan(rego, program.DecisionRef, situation{name, kind}, hostFunctions)
		}
	}
	return all
}

// Of returns the plan for a query.
func (all Set) Of(query *engine.Query) *Plan {
	if p := all.byCase[situation{query.Type, query.Principal.Kind}]; p != nil {
		return p
	}
	return cmp.Or(all.byCase[situation{commandType: query.Type}], all.Any)
}

// newPlan plans the evaluation of root in a situation.
func newPlan(rego *program.Program, root ast.Ref, given situation, hostFunctions []string) *Plan {
	branches := rego.Reached(nil, root)
	p := &Plan{Query: program.QueryFor(root), Reads: [][]string{{"command", "type"}}, Memoizable: true}
	if rego.ReplacesInput(branches) != nil {
		p.Reads = append(p.Reads, nil)
	} else {
		branches = rego.Reached(func(body ast.Body) bool {
			return excludes(body, commandTypeRef, given.commandType) || excludes(body, senderKindRef, string(given.sender))
		}, root)
	}
	for _, branch := range branches {
		for _, ref := range rego.Refs(branch) {
			if ref.HasPrefix(ast.InputRootRef) {
				p.Reads = append(p.Reads, program.LeadingKeys(ref))
			} else if len(hostFunctions) > 0 && slices.Contains(hostFunctions, ref.String()) {
				p.Memoizable = false
			}
		}
	}
	slices.SortFunc(p.Reads, slices.Compare)
	p.Reads = slices.CompactFunc(p.Reads, slices.Equal)
	p.Input = input.Root.Only(p.Reads)
	for _, part := range input.PayloadPaths {
		p.readInAnyCase(part)
	}
	if slices.ContainsFunc(p.Reads, func(path []string) bool { return input.Overlaps(path, "now") }) {
		p.Memoizable = false
	}
	p.ReadsFacts = slices.ContainsFunc(p.Reads, func(path []string) bool { return input.Overlaps(path, "facts") })
	return p
}

// readInAnyCase makes the plan read each key of the payload or preconditions in every case, so that the memo
// and the search for miscased keys see the other spellings.
func (p *Plan) readInAnyCase(part []string) {
	var inside keyTree
	for _, path := range p.Reads {
		if !input.Overlaps(path, strings.Join(part, ".")) {
			continue
		}
		p.ReadsPayload = true
		if len(path) <= len(part) {
			return
		}
		inside = inside.with(path[len(part):])
	}
	if inside == nil {
		return
	}
	p.Input.Filter(part, inside.keep)
}

// A keyTree holds paths by their folded keys. An empty one stands for a whole value.
type keyTree map[string]keyTree

func (t keyTree) with(path []string) keyTree {
	if len(path) == 0 || t != nil && len(t) == 0 {
		return keyTree{}
	}
	if t == nil {
		t = keyTree{}
	}
	folded := lettercase.Fold(path[0])
	t[folded] = t[folded].with(path[1:])
	return t
}

func (t keyTree) keep(value any) any {
	if len(t) == 0 {
		return value
	}
	object, _ := value.(map[string]any)
	kept := map[string]any{}
	var room [64]byte
	for key, member := range object {
		if inside, ok := t[string(lettercase.AppendFold(room[:0], key))]; ok {
			kept[key] = inside.keep(member)
		}
	}
	return kept
}

// unknownBeforeCall is the input of an admit that MayCall does not have.
var unknownBeforeCall = strings.Fields(`action.payload action.preconditions amount now facts run grant parentGrant
	mission.state mission.budget mission.spent mission.reserved command.runId command.operationId command.attemptId
	command.grantId command.subject command.approvalId command.action command.amount`)

// ForMayCall returns a plan that needs only the input that Policy.MayCall has, or nil. It is that of the
// decision, or else that of the shipped access rules, which the decision can only narrow.
func ForMayCall(rego *program.Program, hostFunctions []string) *Plan {
	for _, root := range []ast.Ref{program.DecisionRef, ast.MustParseRef("data.writ.shipped.access.allowed")} {
		p := newPlan(rego, root, situation{commandType: "admit"}, hostFunctions)
		needsMore := slices.ContainsFunc(p.Reads, func(path []string) bool { return input.Overlaps(path, unknownBeforeCall...) })
		if !needsMore && p.Memoizable && len(rego.RulesAt(root)) > 0 {
			return p
		}
	}
	return nil
}
