package engine

import (
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/ratelimit"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// A turn is a view of a mission while one job is decided in its queue, or while one read runs outside it.
type turn struct {
	*state.View
	e   *Engine
	ctx context.Context
	// interrupt ends when a command that stops work is waiting behind this turn.
	interrupt context.Context
	// rateLimited says that the principal is past the rate of refusals.
	rateLimited bool
	// entriesBefore is how many entries the batch had before this turn.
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

// refuse records the entry as refused with err, and returns the refusal.
func (t *turn) refuse(entry *Entry, err error) error {
	refusal := model.AsRefusal(err)
	if refusal.Code == ErrOverloaded {
		return refusal
	}
	// The rate limit spares a refusal that changes records, or that explains entries which this turn has already made.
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
