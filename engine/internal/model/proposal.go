package model

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// CheckProposable refuses a command that cannot be proposed.
func CheckProposable(command finite.Command) error {
	switch command.(type) {
	case *finite.IssueGrant, *finite.ActivatePlan, *finite.AmendMission:
		return nil
	}
	return Refuse(finite.ErrInvalidRecord, "only a grant, an activatePlan or an amendMission can be proposed, not %s", command.Type())
}

type proposalJSON struct {
	Command  jsontext.Value `json:"command"`
	Document finite.Object  `json:"document,omitzero"`
}

// MarshalJSON writes {"command": …, "document": …}.
func (p Proposal) MarshalJSON() ([]byte, error) {
	command, err := finite.MarshalCommand(p.Command)
	if err != nil {
		return nil, err
	}
	return json.Marshal(proposalJSON{Command: command, Document: p.Document})
}

// UnmarshalJSON reads a proposal strictly. The document is optional.
func (p *Proposal) UnmarshalJSON(data []byte) error {
	var sent proposalJSON
	if err := json.Unmarshal(data, &sent, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if sent.Command == nil {
		return Refuse(finite.ErrInvalidRecord, `field "command" is missing`)
	}
	command, err := finite.ParseCommand(sent.Command, finite.VerdictOptional|finite.AnySize|finite.AllowAmendments)
	if err != nil {
		return err
	}
	*p = Proposal{Command: command, Document: sent.Document}
	return CheckProposable(command)
}

// A Proposal asks a human to issue a command that the proposer may not.
type Proposal struct {
	// Command is a *finite.IssueGrant, *finite.ActivatePlan or *finite.AmendMission.
	Command finite.Command
	// Document is material for the reviewer, such as the plan. It is never a
	// source of authority.
	Document finite.Object
}
