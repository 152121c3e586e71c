package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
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
	if p.plans.Any.ReadsFacts || explanation != nil {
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
		if reasons, _ := p.checks.Misshapen(ctx, query.Action); reasons != nil {
			return p.withChecks(ctx, denial(reasons...), query, explanation)
		}
	}
	if err != nil {
		return engine.Decision{}, err
	}
	return p.withChecks(ctx, verdict, query, explanation)
}

func denial(reasons ...string) *verdict { return &verdict{policy: finite.Deny, reasons: reasons} }

// AuthorizeQuickly implements [engine.QuickAuthorizer], where the memo has Rego's
// answer and no check that has to run is long.
func (p *Policy) AuthorizeQuickly(asked engine.Authorizer, query *engine.Query) (engine.Decision, bool) {
	if asked != p || p.memo == nil || p.expiredAt(query.Now) {
		return engine.Decision{}, false
	}
	var err error
	if p.plans.Any.ReadsFacts {
		if query, err = p.withFacts(query); err != nil {
			return engine.Decision{}, false
		}
	}
	remembered, err := decideEachCommand(query, p.remembered)
	if err != nil || remembered.policy == finite.Allow && !p.brief(query) {
		return engine.Decision{}, false
	}
	decision, err := p.withChecks(context.Background(), remembered, query, nil)
	return decision, err == nil
}

// briefBytes is the most of a payload and a result that facts are made of without a goroutine.
const briefBytes = 16 << 10

// brief reports whether the checks of a query are sure to be quick.
func (p *Policy) brief(query *engine.Query) bool {
	switch {
	case query.Action == nil:
		return true
	case query.Result != nil && p.checks.Learns(query.Action.Capability):
		return p.checks.Brief(query.Action.Capability) && len(query.Result.Value)+len(query.Action.Payload.String()) <= briefBytes
	}
	return !input.IsCall(query.Type) || p.checks.Brief(query.Action.Capability)
}

var errNotRemembered = errors.New("the memo has no answer")

func (p *Policy) remembered(query *engine.Query) (*verdict, error) {
	facts, _ := query.Memory.(*input.Facts)
	if planned := p.plans.Of(query); planned.Memoizable && (facts == nil || len(facts.Unreadable) == 0) {
		var room [input.MaxKeyBytes]byte
		if v := p.memo.Get(planned.Input.Key(&room, query)); v != nil {
			return v, nil
		}
	}
	return nil, errNotRemembered
}

// decideEachCommand returns the verdict on a query and, if it begins a call, on the dispatch too.
// A call that is tried again is also judged as a new one, so no rule about admits misses it.
func decideEachCommand(query *engine.Query, decide func(*engine.Query) (*verdict, error)) (*verdict, error) {
	first, err := decide(query)
	if err != nil || !query.Dispatches || first.policy != finite.Allow {
		return first, err
	}
	if retry, again := query.Command.(*finite.Retry); again && query.Action != nil {
		anew, err := decide(asAdmit(query, retry))
		if err != nil || anew.policy != finite.Allow {
			return anew, err
		}
		first = first.and(anew)
	}
	second, err := decide(asDispatch(query))
	if err != nil {
		return nil, err
	}
	return first.and(second), nil
}

func asAdmit(query *engine.Query, retry *finite.Retry) *engine.Query {
	admit := &finite.Admit{OperationID: retry.OperationID, AttemptID: retry.AttemptID, Subject: query.Subject, Action: *query.Action, Amount: query.Amount}
	if query.Run != nil && query.Grant != nil {
		admit.RunID, admit.GrantID = query.Run.ID, query.Grant.ID
	}
	single := *query
	single.Type, single.Command, single.Dispatches = admit.Type(), admit, false
	return &single
}

// asDispatch returns what a bare dispatch would ask right after an admit or retry.
func asDispatch(query *engine.Query) *engine.Query {
	dispatch, single := &finite.Dispatch{}, *query
	switch c := query.Command.(type) {
	case *finite.Admit:
		dispatch.AttemptID = c.AttemptID
	case *finite.Retry:
		dispatch.AttemptID = c.AttemptID
	}
	single.Type, single.Command, single.Dispatches = dispatch.Type(), dispatch, false
	single.Mission.Reserved = single.Mission.Reserved.Add(query.Amount)
	return &single
}

func (p *Policy) expiredAt(now finite.Quantity) bool {
	return !p.manifest.expires.IsZero() && !now.Less(finite.Millis(p.manifest.expires))
}

func (p *Policy) withChecks(ctx context.Context, verdict *verdict, query *engine.Query, explanation *Explanation) (_ engine.Decision, err error) {
	checked := checks.Result{OK: true}
	isCall := input.IsCall(query.Type)
	switch {
	case !isCall && (query.Result == nil || query.Action == nil || verdict.policy != finite.Allow):
	case verdict.policy != finite.Allow: // Whoever is refused anyway gets no work done on a payload.
		checked = checks.Result{}
	case query.Action == nil:
		checked = checks.Result{Reasons: []string{"There is no action to check."}}
	default:
		if isCall {
			checked, err = p.checks.Check(ctx, callOf(query))
		} else {
			checked.Facts, err = p.checks.Learn(ctx, callOf(query), *query.Result)
		}
		if err != nil {
			return engine.Decision{}, err
		}
		if explanation != nil {
			p.explainChecks(ctx, explanation, query)
		}
	}
	decision := engine.Decision{
		Allowed: verdict.policy == finite.Allow && checked.OK, Policy: verdict.policy, MandatoryChecksOK: checked.OK,
		Context:    finite.Context{Actor: query.Principal.ID, PolicyRevision: p.revision, DecisionClass: finite.Deterministic},
		Repeatable: checked.Repeatable, Identity: checked.Identity, Standing: checked.Standing, Asks: checked.Asks,
		LimitReached: checked.LimitReached, RoomAt: checked.RoomAt, Charges: checked.Charges, Facts: checked.Facts, Learns: checked.Learns,
	}
	decision.Reasons = joined(verdict.reasons, checked.Reasons)
	if decision.Allowed && isCall {
		decision.Approvals = strictest(joined(verdict.approvals, checked.Approvals))
		for _, rule := range verdict.askedBy {
			decision.Asks = append(decision.Asks, engine.Ask{Rule: rule, Remembers: p.plans.Any.ReadsFacts})
		}
	}
	return decision, nil
}

func callOf(query *engine.Query) checks.Call {
	return checks.Call{
		Requester: query.Requester, Action: query.Action, Amount: query.Amount, Now: query.Now, Memory: query.Memory, Counted: query.Type == "dispatch",
	}
}

// joined returns a slice that the caller may keep and change: own, or a copy.
func joined[T any](shared, own []T) []T {
	if len(shared) == 0 {
		return own
	}
	return slices.Concat(shared, own)
}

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

// Cost returns the least amount that a query's requester must reserve for its action.
// The error says why the cost cannot be worked out, in which case an admit would be denied.
func (p *Policy) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	return p.checks.Cost(ctx, callOf(query))
}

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
