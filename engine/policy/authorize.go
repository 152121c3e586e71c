package policy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/plan"
	"github.com/writ/writ/engine/policy/internal/strict"
)

// Authorize asks the Rego and, if that allows an admit, retry or dispatch, runs the checks.
// The Rego is asked twice about a query that dispatches too, and both answers bind.
// An undefined decision is INDETERMINATE. The error is for an ill-typed decision,
// a failed built-in, the time limit, a done context and an expired manifest; like
// the reasons that Writ itself words, it holds no value from the payload.
func (p *Policy) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	return p.authorize(ctx, query, nil)
}

// authorize fills in the explanation too, unless that is nil.
func (p *Policy) authorize(ctx context.Context, query *engine.Query, explanation *Explanation) (engine.Decision, error) {
	if err := ctx.Err(); err != nil {
		return engine.Decision{}, err
	}
	if p.expiredAt(query.Now) {
		return engine.Decision{}, fmt.Errorf("the policy expired at %s; release a new one", p.manifest.expires.Format(time.RFC3339))
	}
	var err error
	// An explanation shows the facts in its input even if the Rego reads none.
	if p.plans.Any.ReadsFacts || explanation != nil && query.Memory != nil {
		if query, err = p.withFacts(query); err != nil {
			return engine.Decision{}, err
		}
	}
	verdict, err := decideEachCommand(query, func(single *engine.Query) (*verdict, error) {
		v, err := p.verdict(ctx, single)
		if explanation != nil {
			p.explainRego(ctx, explanation, single, v, err)
		}
		return v, err
	})
	if _, mistyped := errors.AsType[strict.Mismatch](err); mistyped && input.IsCall(query.Type) && query.Action != nil {
		// The schema tells the caller what to mend, which the Rego's failure does not.
		if reasons, _ := p.checks.SchemaViolations(ctx, query.Action); reasons != nil {
			return p.withChecks(ctx, denial(reasons...), query, explanation)
		}
	}
	if err != nil {
		return engine.Decision{}, err
	}
	return p.withChecks(ctx, verdict, query, explanation)
}

func (p *Policy) expiredAt(now finite.Quantity) bool {
	return !p.manifest.expires.IsZero() && !now.Less(finite.Millis(p.manifest.expires))
}

// verdict returns the Rego's answer to one command, from the memo if it is there.
func (p *Policy) verdict(ctx context.Context, query *engine.Query) (*verdict, error) {
	planned := p.plans.Of(query)
	if v, err := p.unreadableFactVerdict(ctx, planned, query); v != nil || err != nil {
		return v, err
	}
	if p.memo == nil || !planned.Memoizable {
		return p.evaluate(ctx, planned, query)
	}
	var room [input.MaxKeyBytes]byte
	key := planned.Input.Key(&room, query)
	if remembered := p.memo.Get(key); remembered != nil {
		return remembered, nil
	}
	v, err := p.evaluate(ctx, planned, query)
	if err == nil && v.size() <= maxVerdictBytes {
		p.memo.Put(key, v.detached())
	}
	return v, err
}

// evaluate runs the Rego, and runs it again for each other spelling that a tool may give the payload's keys.
func (p *Policy) evaluate(ctx context.Context, planned *plan.Plan, query *engine.Query) (*verdict, error) {
	return withTimeLimit(ctx, p.rego.timeLimit, func(ctx context.Context) (*verdict, error) {
		asked := planned.Input.Of(query)
		var search *keySearch
		if planned.ReadsPayload {
			search = newKeySearch(p.words, planned, asked)
			ctx = context.WithValue(ctx, searchKey{}, search)
		}
		decide := func(asked *ast.Term) (*verdict, error) {
			value, err := p.rego.run(ctx, planned.Query, asked)
			if err != nil {
				return nil, err
			}
			return parseVerdict(value)
		}
		v, err := decide(asked)
		if err == nil && search != nil && v.policy == finite.Allow {
			v = search.refuseMiscased(ctx, v, decide)
		}
		if err == nil && (p.offersStanding || p.plans.Any.ReadsFacts) && len(v.approvals) > 0 {
			v.askedBy, err = p.approvalRules(ctx, planned, asked)
		}
		return v, err
	})
}
