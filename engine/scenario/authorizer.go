package scenario

import (
	"context"
	"sync"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

type withoutPolicyKey struct{}

// withoutPolicy marks the player's own commands and reads, which are allowed without asking the policy.
func withoutPolicy(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutPolicyKey{}, true)
}

// testedAuthorizer is the authorizer that a case is played against.
type testedAuthorizer struct {
	authorizer engine.Authorizer
	// explainer, if set, decides instead, and its explanations go to the log.
	explainer explainer
	log       *explanationLog
}

type explainer interface {
	Explain(ctx context.Context, query *engine.Query) *policy.Explanation
}

// An explanationLog is written on the engine's goroutines.
type explanationLog struct {
	mu  sync.Mutex
	all []*policy.Explanation
}

func (l *explanationLog) add(e *policy.Explanation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, e)
}

func (l *explanationLog) take() (taken []*policy.Explanation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken, l.all = l.all, nil
	return taken
}

func (u testedAuthorizer) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	switch {
	case ctx.Value(withoutPolicyKey{}) != nil:
	case u.explainer == nil:
		return u.authorizer.Authorize(ctx, query)
	default:
		explanation := u.explainer.Explain(ctx, query)
		u.log.add(explanation)
		return explanation.Decision, explanation.Err
	}
	return engine.Decision{
		Allowed: true, Policy: finite.Allow, MandatoryChecksOK: true,
		Context: finite.Context{Actor: playerHost.ID, PolicyRevision: "scenario"},
	}, nil
}

func (u testedAuthorizer) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	if pricer, ok := u.authorizer.(engine.Pricer); ok {
		return pricer.Cost(ctx, query)
	}
	return finite.Q(1), nil
}
