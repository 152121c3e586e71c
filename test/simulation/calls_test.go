package simulation

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A call is what somebody really asked of an engine. Every entry must be
// accounted for by one.
type call struct {
	mission *mission
	who     engine.Principal
	// At most one of these says what was asked.
	command, proposed finite.Command
	effect            *engine.Call
	answer            *answer
	recovers          *run
	reconciles        *attempt

	// paused is set while the call is in its adapter, and so writes nothing.
	paused  bool
	faults  int
	entries []*engine.Entry
	release *release
}

func (n *node) begin(c *call) *call {
	c.faults = n.faults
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
	case c.command != nil:
		// One command has one answer on record, however often it is decided.
		answered := c.last(engine.CommandEntry) != nil || c.last(engine.RefusalEntry) != nil
		return byCaller && !answered && (entry.Kind == engine.RequestEntry && c.admit() != nil || sameCommand(command, c.command))
	case c.answer != nil:
		return byCaller && entry.RequestID == c.answer.request.ID
	case c.effect == nil && c.recovers == nil && c.reconciles == nil:
		return byCaller && entry.Kind != engine.CommandEntry
	}
	switch sent := command.(type) {
	case *finite.Settle:
		a := c.mission.attempts.byID[sent.AttemptID]
		return byHost && a != nil && (a == c.reconciles || a.operation.run == c.recovers || (c.effect != nil && a.operation.id == c.effect.OperationID))
	case *finite.ContinueRun:
		return byHost && c.recovers != nil && sent.RunID == c.recovers.id
	case *finite.Admit:
		want := c.admit()
		if want != nil {
			want.AttemptID = sent.AttemptID
		}
		return byCaller && want != nil && sameCommand(sent, want)
	case *finite.Retry:
		return byCaller && c.effect != nil && sent.OperationID == c.effect.OperationID && sent.Amount == c.effect.Amount
	case *finite.Dispatch:
		a := c.mission.attempts.byID[sent.AttemptID]
		return byCaller && c.effect != nil && a != nil && a.operation.id == c.effect.OperationID
	}
	return byCaller && entry.Kind != engine.CommandEntry
}

// admit returns the admit that the call amounts to, if any.
func (c *call) admit() *finite.Admit {
	if e := c.effect; e != nil {
		return &finite.Admit{RunID: e.RunID, OperationID: e.OperationID, GrantID: e.GrantID, Subject: c.who.ID, Action: e.Action, Amount: e.Amount}
	}
	admit, _ := c.command.(*finite.Admit)
	return admit
}

func (c *call) last(kind engine.EntryKind) *engine.Entry {
	for _, entry := range slices.Backward(c.entries) {
		if entry.Kind == kind {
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
		command = must(finite.ParseCommand(must(finite.MarshalCommand(command)), finite.VerdictOptional))
		finite.EnvelopeOf(command).Context = nil
		if verdict := finite.VerdictOf(command); verdict != nil {
			*verdict = finite.Verdict{}
		}
		if admit, ok := command.(*finite.Admit); ok {
			admit.ApprovalID = ""
		}
		return must(finite.MarshalCommand(command))
	}
	return a != nil && b != nil && a.Type() == b.Type() && bytes.Equal(bare(a), bare(b))
}
