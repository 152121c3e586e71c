package engine

import (
	"context"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

// Propose asks a person to issue a grant, activate a plan or amend the mission. Nothing changes until someone whom
// the policy allows to issue that command approves it. Proposing the same again returns the same pending request.
// A command that the core would refuse is refused at once.
func (e *Engine) Propose(ctx context.Context, who Principal, mission string, proposal Proposal) (opened Request, err error) {
	in, err := e.receiveCommand(ctx, who, mission, proposal.Command)
	if err != nil {
		return Request{}, err
	}
	if in.err == nil {
		in.err = model.CheckProposable(in.command)
	}
	err = e.inMission(ctx, mission, job{who: who, what: TypePropose, decide: func(t *turn) error {
		entry := t.newEntry(who, "")
		id, err := t.propose(entry, in, proposal.Document.Packed())
		if err != nil {
			return t.refuse(entry, err)
		}
		opened = *t.Request(id)
		return nil
	}})
	if err != nil {
		return Request{}, err
	}
	return opened, nil
}

func (t *turn) propose(entry *Entry, in input, document finite.Object) (requestID string, err error) {
	if err := t.setCommand(entry, in); err != nil {
		return "", err
	}
	if entry.Type = TypePropose; len(document.String()) > finite.MaxInputBytes {
		return "", model.Refuse(finite.ErrInputLimit, "the document has %d bytes; the limit is %d", len(document.String()), finite.MaxInputBytes)
	}
	entry.Document = document
	if err := t.authorize(entry); err != nil {
		return "", err
	}
	command, err := finite.MarshalCommand(entry.Parsed)
	if err != nil {
		return "", err
	}
	fingerprint := "sha256:" + state.Digest(TypePropose, string(command), document.String())
	if err := t.CheckNotRejected(entry, entry.Principal.ID, fingerprint); err != nil {
		return "", err
	}
	// Nobody should be asked for what the core would refuse.
	if _, err := t.Check(entry); err != nil {
		return "", t.hideFigures(entry, model.AsRefusal(err))
	}
	draft := Request{Requester: entry.Principal, Fingerprint: fingerprint, Proposal: &Proposal{Command: entry.Parsed, Document: document}}
	requests, err := t.Ask(entry, draft, []approvers.Requirement{{Name: AuthorityRequirement, Version: 1, Quorum: 1}})
	if err != nil {
		return "", err
	}
	return requests[0].ID, nil
}

// hideFigures keeps the figures of a mission from a proposer who may not read it.
func (t *turn) hideFigures(entry *Entry, refusal *Refusal) error {
	reason, revealsFigures := map[finite.Code]string{
		finite.ErrAuthorityDenied:  "the grant exceeds the mission's contract or its parent grant, or that parent is revoked; narrow it",
		finite.ErrRevisionConflict: "the run is not on the expected plan",
		finite.ErrBudgetExhausted:  "the budget would be less than is spent and reserved",
		finite.ErrDeadline:         "the deadline would move back",
		finite.ErrInputLimit:       "the contract would list too many actions or resources",
	}[refusal.Code]
	if !revealsFigures {
		return refusal
	}
	switch allowed, err := t.mayReadMission(entry.Principal); {
	case err != nil:
		return err
	case allowed:
		return refusal
	}
	return model.Refuse(refusal.Code, "%s. An owner can tell you the figures", reason)
}
