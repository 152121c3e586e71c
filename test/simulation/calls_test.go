package simulation

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// A call is what somebody really asked of an engine. Every entry must be
// accounted for by one.
type call struct {
	mission *mission
	who     engine.Principal
	// At most one of these says what was asked.
	command, proposed finite.Command
	effect            *effect
	report            *report
	answer            *answer
	recovers          *run
	reconciles        *attempt
	clears            *engine.FactFilter
	erases            bool

	// output is what the call reports of a tool.
	output toolOutput
	// began is the mission's time when the call was made.
	began int64
	// paused is set while the call is in its adapter or waits, and so writes nothing.
	paused  bool
	faults  int
	entries []*engine.Entry
	// decidedBefore counts the entries from before its last wait.
	decidedBefore int
	// onDispatch, if set, is called once its attempt is durable.
	onDispatch func()
	// permit is the last that the call was accepted on.
	permit *permit
	// ruling is the oracle's on the last admit, retry or dispatch.
	ruling ruling
}

func (n *node) track(c *call) *call {
	c.faults, c.began = n.faults, c.mission.time
	n.calls = append(n.calls, c)
	return c
}

// end checks what holds for every error: the engine reports a failed store only
// if the store failed.
func (n *node) end(c *call, err error) {
	n.w.narratef("-> %v", err)
	n.calls = slices.DeleteFunc(n.calls, func(other *call) bool { return other == c })
	n.w.require(!errors.Is(err, engine.ErrStoreUnavailable) || n.faults > c.faults, 9, "the store is sound, yet: %v", err)
}

// callBehind returns the first call in progress that an entry can belong to.
func (n *node) callBehind(m *mission, entry *engine.Entry, command finite.Command) *call {
	for _, c := range n.calls {
		if c.mission == m && !c.paused && c.explains(entry, command) {
			return c
		}
	}
	return nil
}

func (c *call) explains(entry *engine.Entry, command finite.Command) bool {
	byCaller, byHost := samePrincipal(entry.Principal, c.who), samePrincipal(entry.Principal, host)
	switch {
	case entry.Kind == engine.ClosureEntry:
		return byCaller || byHost
	case entry.Kind == engine.MemoryEntry:
		return byCaller && c.clears != nil
	case entry.Via == "standing":
		_, bare := c.command.(*finite.Admit)
		return byCaller && (bare || c.effect != nil)
	case c.command != nil:
		// One command has one answer on record, however often it is decided.
		answered := c.last(engine.CommandEntry) != nil || c.last(engine.RefusalEntry) != nil
		return byCaller && !answered && (entry.Kind == engine.RequestEntry && c.command.Type() == "admit" || sameCommand(command, c.command))
	case c.answer != nil:
		withdrawal, ok := command.(*finite.WithdrawApproval)
		r := c.answer.request
		return byCaller && (entry.RequestID == r.ID || ok && c.answer.retracting && r.approval != nil && withdrawal.ApprovalID == r.approval.id)
	case c.report != nil:
		return byCaller && len(c.entries) == 0 && entry.Type == "settle"
	case c.effect == nil && c.recovers == nil && c.reconciles == nil:
		return byCaller && entry.Kind != engine.CommandEntry
	}
	switch sent := command.(type) {
	case *finite.Settle:
		a := c.mission.attempts.byID[sent.AttemptID]
		return byHost && a != nil && (a == c.reconciles || a.operation.run == c.recovers || c.effect != nil && a == c.effect.dispatched)
	case *finite.ContinueRun:
		return byHost && c.recovers != nil && sent.RunID == c.recovers.id
	}
	if entry.Kind != engine.CommandEntry || !byCaller {
		return byCaller
	}
	if c.effect == nil || c.effect.dispatched != nil {
		return false
	}
	switch sent := command.(type) {
	case *finite.StartRun:
		return c.effect.RunID == "" || sent.RunID == c.effect.RunID
	case *finite.Admit:
		return c.asksFor(sent)
	case *finite.Retry:
		return c.repeats() != nil && sent.OperationID == c.effect.OperationID && number(sent.Amount) == c.effect.amount()
	case *finite.Dispatch:
		return c.repeats() != nil && sent.AttemptID == c.repeats().last().id
	}
	return false
}

// asksFor reports whether the admit has all that the caller gave.
func (c *call) asksFor(admit *finite.Admit) bool {
	given, bare := c.command.(*finite.Admit)
	if e := c.effect; e != nil {
		given = &finite.Admit{
			RunID: cmp.Or(e.RunID, admit.RunID), OperationID: cmp.Or(e.OperationID, admit.OperationID), GrantID: cmp.Or(e.GrantID, admit.GrantID),
			Subject: c.who.ID, Action: e.Action, Amount: quantity(e.amount()),
		}
	} else if !bare {
		return false
	}
	return given.RunID == admit.RunID && given.OperationID == admit.OperationID && given.GrantID == admit.GrantID &&
		given.Subject == admit.Subject && actionText(given.Action) == actionText(admit.Action) && given.Amount == admit.Amount
}

// repeats returns the operation that the call is the same as, if any.
func (c *call) repeats() *operation {
	e, o := c.effect, c.mission.operations.byID[c.effect.OperationID]
	if o == nil || o.requester.ID != c.who.ID || !o.isFor(e.Action) || e.hasAmount && e.amount() != o.last().amount {
		return nil
	}
	return o
}

// last passes over a covered call's approval, which is no answer to the call.
func (c *call) last(kind engine.EntryKind) *engine.Entry {
	for _, entry := range slices.Backward(c.entries) {
		if entry.Kind == kind && entry.Via != "standing" {
			return entry
		}
	}
	return nil
}

// checkAcknowledged holds a reply to what became durable. Success is an entry of
// the given kind.
func (w *world) checkAcknowledged(c *call, err error, success engine.EntryKind) {
	switch {
	case err == nil:
		w.require(c.last(success) != nil, 9, "a call succeeded without a %s entry", success)
	case engine.CodeOf(err) != engine.ErrStoreUnavailable:
		w.require(c.last(success) == nil, 1, "a call took effect and yet was refused: %v", err)
		w.checkRefusalRecorded(c, err)
	}
}

func (w *world) checkRefusalRecorded(c *call, err error) {
	w.require(slices.ContainsFunc(c.entries, func(entry *engine.Entry) bool {
		return entry.Refusal != nil && entry.Refusal.Code == engine.CodeOf(err)
	}), 9, "a refusal is not on record: %v", err)
}

func samePrincipal(a, b engine.Principal) bool {
	return a.ID == b.ID && a.Kind == b.Kind && slices.Equal(a.Roles, b.Roles) && slices.Equal(a.Missions, b.Missions) && maps.Equal(a.Attributes, b.Attributes)
}

// sameCommand ignores the fields that the engine fills in.
func sameCommand(a, b finite.Command) bool {
	bare := func(command finite.Command) []byte {
		command = testkit.Must(finite.ParseCommand(testkit.Must(finite.MarshalCommand(command)), finite.VerdictOptional|finite.AllowAmendments|finite.AllowFractions))
		finite.EnvelopeOf(command).Context = nil
		if verdict := finite.VerdictOf(command); verdict != nil {
			*verdict = finite.Verdict{}
		}
		if admit, ok := command.(*finite.Admit); ok {
			admit.ApprovalID = ""
		}
		return testkit.Must(finite.MarshalCommand(command))
	}
	return a != nil && b != nil && a.Type() == b.Type() && bytes.Equal(bare(a), bare(b))
}
