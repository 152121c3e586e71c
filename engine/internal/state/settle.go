package state

import (
	"cmp"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// checkSettle asks the core about the cost up to the attempt's amount. The engine counts any excess itself.
func (v *View) checkSettle(entry *model.Entry, settle *finite.Settle) (*finite.Changes, error) {
	id, found := v.findAttempt(settle.AttemptID)
	if found == nil {
		return v.reduce(settle, entry)
	}
	within := *settle
	switch {
	case entry.Via == model.ViaLapse:
		c := v.calls.value(id)
		if found.Status != finite.AttemptPrepared || !settle.ActualCost.IsZero() || entry.Time.Less(v.prepared.value(c.indexID()).due()) {
			return nil, model.Refuse(finite.ErrAttemptState, "attempt %q has not lapsed", settle.AttemptID)
		}
	case entry.Via == model.ViaRequester:
		if err := v.checkOwnReport(entry, settle, id, found); err != nil {
			return nil, err
		}
	case entry.Format < model.Format:
	case !found.Status.Open():
		if settle.ActualCost == found.Cost.Add(found.Excess) {
			within.ActualCost = found.Cost
		}
	case entry.Principal.Kind != model.Human && settle.Effect == finite.NotApplied && !found.Reported.IsZero() && !found.Amount.Less(settle.ActualCost):
		return nil, model.Refuse(finite.ErrResultConflict, "call %q was reported to cost %s, so only an owner can say that it was not applied", id, found.Reported)
	case entry.Principal.Kind == model.Human && (entry.Via == model.ViaFinish || !found.Reported.Less(settle.ActualCost)):
		// A person may accept an overrun.
		within.ActualCost = model.Min(settle.ActualCost, found.Amount)
	}
	return v.reduce(&within, entry)
}

// checkOwnReport lets a requester say nothing that would free budget or lift a hold.
func (v *View) checkOwnReport(entry *model.Entry, settle *finite.Settle, operationID string, found *attempt) error {
	switch {
	case v.calls.value(operationID).Requester != entry.Principal.ID:
		return model.Refuse(finite.ErrAuthorityDenied, "call %q is not %q's; only its requester, a host or an owner finishes it", operationID, entry.Principal.ID)
	case settle.Effect != finite.Unknown && (settle.Effect != finite.Applied || settle.ActualCost != found.Amount):
		return model.Refuse(finite.ErrAuthorityDenied, "a requester may report its own call only as applied at the full amount, %s, or as unknown; "+
			"anything else takes a host or an owner", found.Amount)
	case found.Status.Open() && !found.Reported.IsZero():
		return model.Refuse(finite.ErrExposureExceeded, "call %q was reported to cost more than it reserved; an owner must settle it", operationID)
	}
	return nil
}

func (v *View) enactSettlement(entry *model.Entry, id string, c *call, changed *finite.Attempt) {
	last, wasPrepared := &c.Last, c.Last.Status == finite.AttemptPrepared
	// A requester's result on a call that stays open is dropped, so that it is not taken for that of whoever settles
	// it.
	if last.Status = changed.Status; changed.Status.Open() && entry.Via == model.ViaRequester {
		return
	}
	if entry.HasResult {
		last.ResultAt = entry.Seq
	}
	if last.Failed = last.Failed || entry.Failed; changed.Status.Open() {
		return
	}
	last.Cost, last.ByRequester = *changed.ActualCost, entry.Via == model.ViaRequester
	v.open.put(c.indexID(), nil)
	if applied := changed.Effect == finite.Applied; applied || !last.Cost.IsZero() {
		v.changeSpending(DayOf(entry.Time), c.Capability, func(total *spending) {
			if total.Spent = model.Capped(total.Spent.Add(last.Cost)); applied {
				total.Calls++
			}
		})
	}
	if wasPrepared {
		v.leavePrepared(c)
	} else {
		v.countInFlight(c, -1)
	}
	if changed.Effect == finite.Applied {
		key := keysOf(c.PayloadKey, last.IdentityKey)
		newest := key[len(key)-1]
		v.applied.put(newest, &applied{Count: v.applied.value(newest).Count + 1, Operation: id, At: entry.Time})
	}
	if !last.Reported.IsZero() {
		v.changeUsage(c.Grant, func(used *usage) { used.Overruns-- })
	}
	// What was reported stands, unless a person gives another cost than the amount.
	cost := entry.Parsed.(*finite.Settle).ActualCost
	if entry.Principal.Kind != model.Human || cost == last.Amount && changed.Effect == finite.Applied {
		cost = last.Reported
	}
	v.setExcess(entry, c, cost.Sub(last.Amount))
}

// AwaitsConfirmation reports whether only its requester has said that an attempt was applied.
func (v *View) AwaitsConfirmation(attemptID string) bool {
	_, found := v.findAttempt(attemptID)
	return found != nil && found.ByRequester
}

// enactConfirmation replaces the requester's report with a host's or an owner's.
func (v *View) enactConfirmation(entry *model.Entry, settle *finite.Settle) {
	if entry.Via != model.ViaFinish || !v.AwaitsConfirmation(settle.AttemptID) {
		return
	}
	id := v.OperationOf(settle.AttemptID)
	c := v.calls.value(id)
	if c.Last.ByRequester, c.Last.Failed, c.Last.ResultAt = false, entry.Failed, 0; entry.HasResult {
		c.Last.ResultAt = entry.Seq
	}
	v.putCall(id, &c)
	v.enactFacts(entry, id)
}

// enactRefusedSettle records what a refused report still shows: an overrun, or an effect that took place after
// all.
func (v *View) enactRefusedSettle(entry *model.Entry, settle *finite.Settle) {
	id, found := v.findAttempt(settle.AttemptID)
	if found == nil || !entry.Permitted() {
		return
	}
	c, code := v.calls.value(id), entry.Refusal.Code
	switch {
	case code == finite.ErrResultConflict && settle.Effect == finite.Applied && found.Status == finite.AttemptFailed:
		// The effect took place after its reservation was freed. Only a host's or an owner's report counts its cost.
		if c.Disputed = true; c.Last.Status == finite.AttemptFailed && entry.Via != model.ViaRequester {
			c.Last.AppliedLate = true
			v.setExcess(entry, &c, model.Max(c.Last.Excess, settle.ActualCost.Sub(c.Last.Cost)))
		}
	case entry.Via == model.ViaRequester:
		return
	case code == finite.ErrResultConflict && found.ByRequester:
		// An agent cannot hide an overrun by finishing before its host does.
		v.setExcess(entry, &c, model.Max(found.Excess, settle.ActualCost.Sub(found.Amount)))
	case code == finite.ErrExposureExceeded:
		if !found.Status.Open() || !found.Amount.Less(settle.ActualCost) {
			v.Fail("attempt %q has not overrun", settle.AttemptID)
			return
		}
		if found.Reported.IsZero() {
			v.changeUsage(c.Grant, func(used *usage) { used.Overruns++ })
		}
		if c.Last.Reported, c.Last.Failed = model.Max(found.Reported, settle.ActualCost), entry.Failed; entry.HasResult {
			c.Last.ResultAt = entry.Seq
		}
		v.setExcess(entry, &c, c.Last.Reported.Sub(found.Amount))
	default:
		return
	}
	v.putCall(id, &c)
}

// setExcess counts what an attempt cost beyond its amount as spent, on the mission and
// on the whole chain. Format 1 did not, and its later calls relied on that.
func (v *View) setExcess(entry *model.Entry, c *call, excess finite.Quantity) {
	if excess == c.Last.Excess || entry.Format < model.Format {
		return
	}
	recount := func(total finite.Quantity) finite.Quantity {
		return model.Capped(total.Add(excess).Sub(c.Last.Excess))
	}
	v.Head.Spent, v.Head.Excess = recount(v.Head.Spent), recount(v.Head.Excess)
	for grant := range v.chain(c.Grant) {
		v.changeUsage(grant.ID, func(used *usage) { used.Spent = recount(used.Spent) })
	}
	c.Last.ExcessDay = cmp.Or(c.Last.ExcessDay, DayOf(entry.Time))
	v.changeSpending(c.Last.ExcessDay, c.Capability, func(total *spending) { total.Spent = recount(total.Spent) })
	c.Last.Excess = excess
}
