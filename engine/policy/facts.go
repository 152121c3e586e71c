package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/plan"
	"github.com/writ/writ/engine/policy/internal/program"
)

// keylessFacts returns the names of the facts that Rego can read.
func keylessFacts(set *checks.Set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set.Facts())), func(name string) bool { return set.Facts()[name].Keyed })
}

// withFacts returns a call's query with the facts that have no key, for input.facts.
func (p *Policy) withFacts(query *engine.Query) (*engine.Query, error) {
	if len(p.keylessFactNames) == 0 || !input.IsCall(query.Type) {
		return query, nil
	}
	if query.Memory == nil {
		return nil, errors.New("the policy reads facts, and the query has no memory")
	}
	read := &input.Facts{Memory: query.Memory, Values: map[string]any{}}
	for _, name := range p.keylessFactNames {
		text, err := query.Memory.Fact(p.checks.Facts()[name].FactType, "")
		if unreadable, ok := errors.AsType[engine.UnreadableFact](err); ok {
			read.Unreadable = append(read.Unreadable, input.Unreadable{Name: name, Cause: string(unreadable)})
			continue
		}
		if err == nil && text != nil {
			var value any
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			err = decoder.Decode(&value)
			read.Values[name] = value
		}
		if err != nil {
			return nil, err
		}
	}
	with := *query
	with.Memory = read
	return &with, nil
}

// unreadableFactVerdict denies a query if the Rego reads a fact that cannot be read, and is nil otherwise.
// Such a fact is absent from the input, where it would look unset, so the evaluation has to be traced.
func (p *Policy) unreadableFactVerdict(ctx context.Context, planned *plan.Plan, query *engine.Query) (*verdict, error) {
	facts, _ := query.Memory.(*input.Facts)
	if facts == nil || len(facts.Unreadable) == 0 || !planned.ReadsFacts {
		return nil, nil
	}
	var denied *verdict
	watch := tracerFunc(func(event topdown.Event) {
		expr, ok := event.Node.(*ast.Expr)
		if !ok || event.Op != topdown.EvalOp {
			return
		}
		ast.WalkTerms(expr, func(term *ast.Term) bool {
			if ref, ok := term.Value.(ast.Ref); ok && ref.HasPrefix(ast.InputRootRef) {
				path := program.LeadingKeys(ref)
				for _, unreadable := range facts.Unreadable {
					if n := min(len(path), 2); denied == nil && slices.Equal(path[:n], []string{"facts", unreadable.Name}[:n]) {
						denied = denial(unreadable.Cause)
					}
				}
			}
			return false
		})
	})
	_, err := withTimeLimit(ctx, p.rego.timeLimit, func(ctx context.Context) (ast.Value, error) {
		// The index would skip a rule for lack of the fact.
		return p.rego.run(ctx, planned.Query, planned.Input.Of(query), func(q *topdown.Query) { q.WithQueryTracer(watch).WithIndexing(false) })
	})
	if denied != nil {
		return denied, nil
	}
	return nil, err
}
