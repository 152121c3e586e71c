package engine

import (
	"context"
	"errors"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/judge"
	"github.com/writ/writ/engine/internal/memory"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/ratelimit"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// A turn is one principal's use of a view: in the mission's queue, or apart from it for reading.
type turn struct {
	*state.View
	e   *Engine
	ctx context.Context
	// interrupt ends when a stop is waiting behind this turn.
	interrupt context.Context
	// rateLimited says that the principal is past the rate of refusals, and earlier is
	// how many entries the batch had before this turn.
	rateLimited   bool
	entriesBefore int
}

// A job is what a principal wants decided in a mission's queue.
type job struct {
	who Principal
	// what is the type of command, for the log.
	what   string
	lane   queue.Lane
	keys   func(*state.View) []store.Key
	decide func(*turn) error
}

// submit returns a job's error once its batch is durable. The mission need not exist.
func (e *Engine) submit(ctx context.Context, mission string, j job) error {
	rateLimited := e.limiter.Exhausted(j.who)
	return e.queues.Submit(ctx, mission, &queue.Job{
		Lane: j.lane, Sender: j.who.ID, Keys: j.keys,
		Decide: func(v *state.View, interrupt context.Context) error {
			return j.decide(&turn{View: v, e: e, ctx: ctx, interrupt: interrupt, rateLimited: rateLimited, entriesBefore: len(v.Entries)})
		},
	})
}

// inMission submits a job about a mission that must exist.
func (e *Engine) inMission(ctx context.Context, mission string, j job) error {
	absent, decide := !finite.IsText(mission), j.decide
	if !absent {
		j.decide = func(t *turn) error {
			if absent = t.Contract == nil; absent {
				return nil
			}
			return decide(t)
		}
		if err := e.submit(ctx, mission, j); err != nil || !absent {
			return e.limiter.Note(j.who, mission, err)
		}
	}
	return e.refuseAbsent(mission, j.who, j.what)
}

// refuseAbsent does not tell a principal whether a mission that they may not enter exists.
func (e *Engine) refuseAbsent(mission string, who Principal, what string) error {
	if !who.MayEnter(mission) {
		return e.refuseUnrecorded(mission, who, what, model.OutsideMissions(who, mission))
	}
	return e.refuseUnrecorded(mission, who, what, model.NotFound("mission", mission))
}

// refuseUnrecorded logs a refusal that has no mission to hold it.
func (e *Engine) refuseUnrecorded(mission string, who Principal, what string, err error) error {
	if e.limiter.Exhausted(who) {
		return ratelimit.Refusal()
	}
	refusal := model.AsRefusal(err)
	e.logUnwritten(&Entry{Mission: mission, Kind: RefusalEntry, Principal: who, Type: what, Refusal: refusal})
	return e.limiter.Note(who, mission, refusal)
}

// newEntry starts an entry for something that a principal does now.
func (t *turn) newEntry(who Principal, what string) *Entry {
	return &Entry{Format: model.Format, Time: t.Now(), Principal: who, Type: what}
}

// checkPrincipal is the test that comes before any other.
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

// ask waits for room first, if a heavy payload or result may be looked at.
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
	if weight > memory.Light {
		j.WithRoom = func(ctx context.Context, work func()) error { return t.e.withDecodeBudget(ctx, weight, work) }
		if checksPayload {
			// Even quick checks decode the payload.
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

// refuse puts err on record as the end of what entry describes, and returns it.
func (t *turn) refuse(entry *Entry, err error) error {
	refusal := model.AsRefusal(err)
	if refusal.Code == ErrOverloaded {
		return refusal
	}
	// Some refusals change records, and some explain the entries before them.
	_, settling := entry.Parsed.(*finite.Settle)
	if entry.Via == model.ViaRequester {
		// A requester's permit is only to read, so its report is refused like any other command.
		settling, entry.Result = false, nil
	}
	mustRecord := settling && entry.Permitted() || entry.ActionKey != "" || len(t.Entries) > t.entriesBefore
	if t.rateLimited && !mustRecord {
		return ratelimit.Refusal()
	}
	entry.Charges, entry.Facts = nil, nil
	entry.Kind, entry.Refusal, entry.Time = RefusalEntry, refusal, model.Max(entry.Time, t.Head.Time)
	if who := entry.Principal; who.Check() != nil {
		entry.Principal = Principal{ID: model.BoundText(who.ID), Kind: Kind(model.BoundText(string(who.Kind)))}
	}
	if refusal.Cause != nil {
		entry.Cause = model.BoundText(refusal.Cause.Error())
	}
	if !settling {
		if err := entry.Shorten(); err != nil {
			t.Fail("encode a refused %s: %s", entry.Type, err.Error())
		}
	}
	t.Record(entry)
	return refusal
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
