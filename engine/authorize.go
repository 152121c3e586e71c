package engine

import (
	"context"
	"errors"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/judge"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/ram"
)

// checkPrincipal refuses a principal who is malformed or confined to other missions. It comes before any other
// check.
func (t *turn) checkPrincipal(who Principal) error {
	if err := who.Check(); err != nil {
		return err
	}
	if !who.MayEnter(t.Mission) {
		return model.OutsideMissions(who, t.Mission)
	}
	return nil
}

// authorize puts an entry to the authorizer, and notes in it the decision and
// the time afterwards. It returns nil only for a permit.
func (t *turn) authorize(entry *Entry) error {
	if err := t.checkPrincipal(entry.Principal); err != nil {
		return err
	}
	askedAt := model.Max(entry.Time, t.Now())
	queries := t.Queries(entry, askedAt)
	decision, err := t.ask(queries, entry.Parsed != nil && finite.VerdictOf(entry.Parsed) != nil)
	// A grant may have expired while the authorizer was thinking.
	if entry.Time = model.Max(askedAt, t.Now()); entry.Time != askedAt {
		entry.AskedAt = &askedAt
	} else {
		entry.AskedAt = nil
	}
	if entry.Decision = decision; err == nil && !decision.Permits() {
		return judge.Denial(queries[0], decision)
	}
	return err
}

// ask puts queries to the authorizer. If that may decode a large payload or result, it first waits for memory.
func (t *turn) ask(queries []*Query, checksPayload bool) (*Decision, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	j := judge.Judge{Authorizer: t.e.config.Authorizer, Timeout: t.e.config.AuthorizeTimeout, Interrupt: t.interrupt.Done()}
	weight := weightOf(queries[0].Action)
	if result := queries[0].Result; result != nil {
		weight += finite.Weight(result.Value[:min(len(result.Value), MaxResultBytes)])
	} else if !checksPayload {
		weight = 0
	}
	if weight > ram.Light {
		j.WithRoom = func(ctx context.Context, work func()) error { return t.e.withDecodeBudget(ctx, weight, work) }
		if checksPayload {
			// Quick checks decode the payload too, but would not wait for memory, so the quick path is hidden.
			j.Authorizer = AuthorizerFunc(j.Authorizer.Authorize)
		}
	}
	decision, err := j.Ask(t.ctx, queries...)
	if errors.Is(err, judge.ErrInterrupted) {
		t.Fail("%w", queue.ErrInterrupted)
	}
	return decision, err
}

// allows reports whether the policy permits something, without recording a denial.
func (t *turn) allows(entry *Entry) (bool, error) {
	if t.checkPrincipal(entry.Principal) != nil {
		return false, entry.Principal.Check()
	}
	return t.allowsQueries(t.Queries(entry, entry.Time)...)
}

func (t *turn) allowsQueries(queries ...*Query) (bool, error) {
	decision, err := t.ask(queries, false)
	return err == nil && decision.Permits(), err
}

func (t *turn) mayReadMission(who Principal) (bool, error) {
	return t.allows(t.newEntry(who, TypeRead))
}

// Payloads are kept as text, and decoded only while they are parsed or checked.
// maxDecodedBytes bounds what all those that are decoded at one time may weigh.
const maxDecodedBytes = 128 << 20

// withDecodeBudget runs work that builds a tree of the given weight, once there is room for it.
func (e *Engine) withDecodeBudget(ctx context.Context, weight int, work func()) error {
	err := e.decoded.Use(ctx, weight, work)
	if errors.Is(err, ErrOverloaded) {
		return model.AsRefusal(err)
	}
	return err
}

func weightOf(action *finite.Action) int {
	if action == nil {
		return 0
	}
	return action.Payload.Weight() + action.Preconditions.Weight()
}
