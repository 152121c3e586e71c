package state

import (
	"maps"
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// Record applies an entry to the view and appends it to the pending batch.
func (v *View) Record(entry *model.Entry) { v.record(entry, nil) }

// Accept records a command with the changes that [View.Check] gave.
func (v *View) Accept(entry *model.Entry, changes *finite.Changes) {
	entry.Kind, entry.Type = model.CommandEntry, entry.Parsed.Type()
	v.record(entry, changes)
}

func (v *View) record(entry *model.Entry, changes *finite.Changes) {
	entry.Mission, entry.Format, entry.Seq, entry.Prev = v.Mission, model.Format, v.Head.Seq+1, v.Head.Hash
	entry.HasResult = len(entry.Result) > 0
	v.Enact(entry, changes)
	entry.Revision = v.Head.Revision
	if err := entry.Seal(); err != nil {
		v.Fail("encode entry %d: %s", entry.Seq, err.Error())
	}
	v.Head.Hash, v.Entries = entry.Hash, append(v.Entries, entry)
	if entry.Kind == model.RequestEntry || entry.Kind == model.CommandEntry && (entry.Action() != nil || len(entry.Facts) > 0) {
		v.CacheContent(entry)
	}
}

// Enact changes the records as an entry says. Nothing else changes them, which is why
// they can be rebuilt from the journal. It never looks at the entry's content.
func (v *View) Enact(entry *model.Entry, changes *finite.Changes) {
	switch entry.Kind {
	case model.MissionEntry:
		v.Head.Summary, v.Head.Nonce = finite.Summary{State: finite.Open}, entry.Nonce
		v.setContract(entry.Contract)
	case model.CommandEntry:
		v.enactCommand(entry, changes)
	case model.RefusalEntry:
		if settle, ok := entry.Parsed.(*finite.Settle); ok {
			v.enactRefusedSettle(entry, settle)
		} else if entry.ActionKey != "" {
			v.enactDelivery(entry)
		}
	case model.RequestEntry:
		v.enactRequest(entry)
	case model.AnswerEntry:
		v.enactAnswer(entry)
	case model.RetractionEntry:
		v.enactRetraction(entry)
	case model.ClosureEntry:
		v.enactClosure(entry)
	case model.ResultEntry:
		v.enactResult(entry)
	case model.MemoryEntry:
		v.enactMemory(entry)
	case model.ErasureEntry:
		v.enactErasure(entry)
	default:
		v.Fail("its kind %.40q is unknown", entry.Kind)
	}
	if v.Head.Seq, v.Head.Hash = entry.Seq, entry.Hash; entry.MovesTime() {
		v.Head.Time = entry.Time
	}
	if entry.Via != model.ViaMigration {
		v.Head.Format = entry.Format
	}
}

func (v *View) setContract(contract *finite.Contract) {
	v.Contract = contract
	v.contracts.put(onlyID, contract)
}

func (v *View) enactCommand(entry *model.Entry, changes *finite.Changes) {
	if set, ok := entry.Parsed.(*finite.SetMissionState); ok {
		v.enactMissionState(entry, set.State)
	}
	v.enactChanges(entry, changes)
	if entry.Via == model.ViaBegin && changes.Attempt != nil && changes.Attempt.Status == finite.AttemptPrepared {
		// The dispatch has the same authority checks as the admit, at the same time, so the core cannot refuse it.
		dispatched, err := v.reduce(&finite.Dispatch{AttemptID: changes.Attempt.ID}, entry)
		if err != nil {
			v.Fail("its dispatch is refused: %s", err.Error())
			return
		}
		v.enactChanges(entry, dispatched)
	}
	if entry.RequestID != "" {
		v.enactFulfilment(entry, changes.Approval)
	} else if entry.Via == model.ViaStanding {
		v.enactCover(entry, changes.Approval)
	}
}

func (v *View) enactChanges(entry *model.Entry, changes *finite.Changes) {
	v.Head.Summary = changes.Summary
	if changes.Contract != nil {
		v.setContract(changes.Contract)
	}
	if changes.Run != nil {
		v.enactRun(entry, changes.Run)
	}
	switch entry.Parsed.(type) {
	case *finite.IssueGrant, *finite.RevokeGrant:
		v.Head.GrantChanges++
	}
	for i := range changes.Grants {
		v.enactGrant(entry, &changes.Grants[i])
	}
	if changed := changes.Approval; changed != nil {
		record := v.approvals.value(changed.ID)
		if record.ID == "" {
			record.ApprovalRecord, record.Restores = *changed, v.Head.Restores
		}
		record.Withdrawn, record.Served = changed.Withdrawn, changed.Served
		v.approvals.put(changed.ID, &record)
	}
	if changes.Attempt != nil {
		v.enactAttempt(entry, changes)
	} else if settle, repeated := entry.Parsed.(*finite.Settle); repeated {
		v.enactConfirmation(entry, settle)
	}
	for _, changed := range changes.Waits {
		v.waits.put(changed.WaitID, &changed)
	}
	if changed := changes.Assessment; changed != nil {
		v.assessments.put(changed.RunID, changed)
	}
	if used := changes.Name; used != nil {
		v.names.put(nameID(used.Name), used)
	}
}

func (v *View) enactGrant(entry *model.Entry, changed *finite.GrantRecord) {
	if v.grants.get(changed.ID) == nil {
		v.grants.put(changed.ID, &changed.Grant)
		holder := v.participants.value(changed.Subject)
		holder.Grants = append(slices.DeleteFunc(slices.Clone(holder.Grants), func(id string) bool {
			return v.usages.value(id).Revoked || !entry.Time.Less(v.grants.value(id).ExpiresAt)
		}), changed.ID)
		v.participants.put(changed.Subject, &holder)
	}
	v.changeUsage(changed.ID, func(used *usage) {
		used.Revoked, used.Spent, used.Reserved = changed.Revoked, changed.Spent, changed.Reserved
	})
}

func (v *View) changeUsage(grantID string, change func(*usage)) {
	used := v.usages.value(grantID)
	change(&used)
	v.usages.put(grantID, &used)
}

func (v *View) enactAttempt(entry *model.Entry, changes *finite.Changes) {
	changed := changes.Attempt
	id, c := changed.OperationID, v.calls.value(changed.OperationID)
	switch changed.Status {
	case finite.AttemptPrepared:
		v.enactPreparation(entry, &c, changes.Operation, changed)
	case finite.AttemptDispatched:
		if c.Last.Status, c.Last.Deadline, c.Last.IdentityKey = changed.Status, entry.Deadline, entry.IdentityKey; entry.Type == "dispatch" {
			v.leavePrepared(&c)
			v.moveCharges(&c.Last, entry.Time)
		}
		c.Last.WouldBeRefused = c.Last.WouldBeRefused || entry.WouldBeRefused
		v.countInFlight(&c, 1)
	case finite.AttemptUnknown, finite.AttemptSucceeded, finite.AttemptFailed:
		v.enactSettlement(entry, id, &c, changed)
	}
	if v.putCall(id, &c); changed.Status != finite.AttemptPrepared {
		v.enactFacts(entry, id)
	}
}

// putCall keeps the counts in step with the call's last attempt.
func (v *View) putCall(id string, c *call) {
	if before := v.calls.get(id); before != nil && before.Last.Earlier == c.Last.Earlier {
		v.recount(&before.Last, &c.Last)
	}
	v.calls.put(id, c)
}

func (v *View) enactPreparation(entry *model.Entry, c *call, operation *finite.Operation, changed *finite.Attempt) {
	next := attempt{Earlier: changed.Number - 1, Status: changed.Status, Amount: changed.Amount, Epoch: changed.Epoch, WouldBeRefused: entry.WouldBeRefused}
	if next.Earlier == 0 {
		*c = call{
			Entry: entry.Seq, PayloadAt: entry.PayloadAt, PayloadKey: entry.PayloadKey, Requester: entry.Principal.ID,
			Capability: operation.Action.Capability, Resource: operation.Action.Resource,
			Run: operation.RunID, Grant: operation.GrantID, Approval: operation.ApprovalID, ApprovalUse: operation.ApprovalUse,
		}
		if operation.Subject != c.Requester {
			c.Subject = operation.Subject
		}
	} else {
		next.Retry = entry.Seq
		v.attempts.put(c.Last.core(operation.ID).ID, &attemptRef{Operation: operation.ID, Past: new(c.Last)})
	}
	if changed.ID != operation.ID {
		next.ID = changed.ID
		v.attempts.put(changed.ID, &attemptRef{Operation: operation.ID})
	}
	v.enactCharges(entry, operation.ID, &next)
	c.Last = next
	v.open.insert(c.indexID(), &Open{Operation: operation.ID})
	if entry.Via != model.ViaBegin {
		v.prepared.insert(c.indexID(), &Prepared{Attempt: changed.ID, Since: entry.Time})
		v.Head.Prepared++
	}
}

func (v *View) leavePrepared(c *call) {
	v.prepared.put(c.indexID(), nil)
	v.Head.Prepared--
}

func (v *View) countInFlight(c *call, by int64) {
	for _, key := range keysOf(c.PayloadKey, c.Last.IdentityKey) {
		counts := inFlight{}
		maps.Copy(counts, v.inFlight.value(key))
		if counts[c.Requester] += uint64(by); counts[c.Requester] == 0 {
			delete(counts, c.Requester)
		}
		if len(counts) == 0 {
			v.inFlight.put(key, nil)
		} else {
			v.inFlight.put(key, &counts)
		}
	}
}
