package policy

import (
	"context"
	"errors"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/input"
)

// AuthorizeQuickly implements [engine.QuickAuthorizer]. It answers if the memo has the Rego's verdict and the
// checks are sure to be quick.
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

// briefBytes is the largest payload and result, together, whose facts are worked out on the quick path.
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
