package state

import (
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A result that its requester never received is kept, so that the next identical
// call gets it and does not run again.

func keptID(requester, payloadKey string) string { return Digest(requester, payloadKey) }

// Keep records an applied call's result as not received.
func (v *View) Keep(entry *model.Entry) error {
	c := v.calls.get(entry.OperationID)
	if c == nil || c.Last.Status != finite.AttemptSucceeded {
		return model.Refuse(finite.ErrAttemptState, "call %q is not on record as applied, so it has no result to keep", entry.OperationID)
	}
	entry.Kind, entry.ActionKey = model.ResultEntry, v.ActionKey(new(v.actionOf(c)))
	v.Record(entry)
	return nil
}

func (v *View) enactResult(entry *model.Entry) {
	c := v.calls.value(entry.OperationID)
	if c.Last.Status != finite.AttemptSucceeded || entry.ActionKey == "" {
		v.Fail("it does not keep the result of an applied call")
		return
	}
	v.changeKept(&c, func(results kept) kept {
		results = slices.DeleteFunc(results, func(r keptResult) bool { return r.Operation == entry.OperationID })
		return append(results, keptResult{Operation: entry.OperationID, ResultAt: entry.Seq, ActionKey: entry.ActionKey})
	})
}

// KeptFor returns the result that a new call is owed, if any. The refusal that
// delivers it must have the operation's id and the new action's key.
func (v *View) KeptFor(requester, payloadKey string, action *finite.Action) *model.Recorded {
	if v.Head.Kept == 0 {
		return nil
	}
	results := v.kept.value(keptID(requester, payloadKey))
	if len(results) == 0 {
		return nil
	}
	key := v.ActionKey(action)
	at := slices.IndexFunc(results, func(r keptResult) bool { return r.ActionKey == key })
	if at < 0 {
		if at = slices.IndexFunc(results, func(r keptResult) bool { return !slices.Contains(r.Told, key) }); at < 0 {
			return nil
		}
	}
	found := &results[at]
	outcome := v.LastAttempt(found.Operation).Outcome()
	outcome.Result = slices.Clone(v.contentAt(found.ResultAt).result)
	return &model.Recorded{OperationID: found.Operation, Outcome: outcome, OtherPreconditions: found.ActionKey != key}
}

func (v *View) enactDelivery(entry *model.Entry) {
	c := v.calls.value(entry.OperationID)
	v.changeKept(&c, func(results kept) kept {
		at := slices.IndexFunc(results, func(r keptResult) bool { return r.Operation == entry.OperationID })
		switch {
		case at < 0 || c.Requester != entry.Principal.ID:
			v.Fail("it delivers a result that was not kept for its principal")
		case results[at].ActionKey == entry.ActionKey:
			results = slices.Delete(results, at, at+1)
		default:
			results[at].Told = append(slices.Clip(results[at].Told), entry.ActionKey)
		}
		return results
	})
}

func (v *View) changeKept(c *call, change func(kept) kept) {
	id := keptID(c.Requester, c.PayloadKey)
	before := v.kept.value(id)
	after := change(slices.Clone(before))
	if v.Head.Kept += uint64(len(after) - len(before)); len(after) == 0 {
		v.kept.put(id, nil)
	} else {
		v.kept.put(id, &after)
	}
}
