package model

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/chain"
)

var (
	// A refused answer may hold invalid UTF-8, and must still be recorded.
	lineOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	// requestOptions omit a request's payload, since an empty one would mislead.
	requestOptions = json.JoinOptions(lineOptions, json.WithMarshalers(json.MarshalToFunc(func(to *jsontext.Encoder, a finite.Action) error {
		return json.MarshalEncode(to, target{a.Capability, a.Resource})
	})))
	strictly = json.RejectUnknownMembers(true)
)

// Seal writes the entry's line, and sets its hashes.
func (e *Entry) Seal() (err error) {
	if err := e.writeCommand(); err != nil {
		return err
	}
	e.HasResult = len(e.Result) > 0
	chained, c := e.split()
	var written []byte
	if !c.empty() {
		c.Salt = chain.Salt()
		if written, err = json.Marshal(&c, lineOptions); err != nil {
			return err
		}
		e.ContentHash = chain.Hash(written)
		chained.ContentHash = e.ContentHash
	}
	options := lineOptions
	if e.Request != nil {
		options = requestOptions
	}
	object, err := json.Marshal(&chained, options)
	if err == nil {
		e.line, e.Hash = chain.Seal(object, written)
	}
	return err
}

// ParseEntry reads one line of a journal or an export, and checks its own hashes.
func ParseEntry(line []byte) (*Entry, error) {
	read := new(struct {
		Entry
		Content jsontext.Value `json:"content"`
	})
	if err := json.Unmarshal(line, read, strictly); err != nil {
		return nil, fmt.Errorf("not a journal entry: %s", BoundText(err.Error()))
	}
	e := &read.Entry
	if err := chain.Check(line, read.Content, e.ContentHash); err != nil {
		return nil, err
	}
	if e.Format > Format {
		return nil, fmt.Errorf("it has format %d, which is newer than this version of Writ reads (%d); upgrade Writ", e.Format, Format)
	}
	if err := e.readCommand(); err != nil {
		return nil, fmt.Errorf("its command does not parse: %s", BoundText(err.Error()))
	}
	e.line, e.Erased, e.HasResult = line, e.ContentHash != "" && read.Content == nil, e.HasResult || len(e.Result) > 0
	if read.Content != nil {
		var c content
		if err := json.Unmarshal(read.Content, &c, strictly); err != nil {
			return nil, fmt.Errorf("not a journal entry: %s", BoundText(err.Error()))
		}
		e.join(&c)
		e.content, read.Content = line[len(line)-1-len(read.Content):len(line)-1], nil
	}
	if e.Request != nil && e.Request.Proposal != nil {
		e.Parsed, e.Document = e.Request.Proposal.Command, e.Request.Proposal.Document
	}
	return e, nil
}

// A target is an action without its payload and preconditions.
type target struct {
	Capability string `json:"capability"`
	Resource   string `json:"resource"`
}

// A callCommand is an admit, retry, dispatch or settle as the chain has it.
type callCommand struct {
	Type        string           `json:"type"`
	RunID       string           `json:"runId,omitzero"`
	OperationID string           `json:"operationId,omitzero"`
	AttemptID   string           `json:"attemptId,omitzero"`
	GrantID     string           `json:"grantId,omitzero"`
	Subject     string           `json:"subject,omitzero"`
	ApprovalID  string           `json:"approvalId,omitzero"`
	NodeID      string           `json:"nodeId,omitzero"`
	Action      target           `json:"action,omitzero"`
	Amount      *finite.Quantity `json:"amount,omitempty"`
	Effect      finite.Effect    `json:"effect,omitzero"`
	ActualCost  *finite.Quantity `json:"actualCost,omitempty"`
}

func (e *Entry) writeCommand() (err error) {
	if e.Command != nil || e.Request != nil {
		return nil
	}
	var written callCommand
	switch c := e.Parsed.(type) {
	case nil:
		if e.Contract != nil {
			e.Command, err = json.Marshal(e.Contract)
		}
		return err
	case *finite.Admit:
		written = callCommand{
			RunID: c.RunID, OperationID: c.OperationID, AttemptID: c.AttemptID, GrantID: c.GrantID, Subject: c.Subject,
			ApprovalID: c.ApprovalID, Action: target{c.Action.Capability, c.Action.Resource}, Amount: &c.Amount,
		}
	case *finite.Retry:
		written = callCommand{OperationID: c.OperationID, AttemptID: c.AttemptID, Amount: &c.Amount}
	case *finite.Dispatch:
		written = callCommand{AttemptID: c.AttemptID, NodeID: c.NodeID}
	case *finite.Settle:
		written = callCommand{AttemptID: c.AttemptID, Effect: c.Effect, ActualCost: &c.ActualCost}
	default:
		e.Command, err = finite.MarshalCommand(c)
		return err
	}
	written.Type = e.Parsed.Type()
	e.Command, err = json.Marshal(&written)
	return err
}

func (e *Entry) readCommand() (err error) {
	switch {
	case e.Command == nil:
		return nil
	case e.Kind == MissionEntry || e.Type == TypeCreateMission:
		contract, err := finite.ParseContract(e.Command)
		e.Contract = &contract
		return err
	case e.Format == Format && (e.Type == "admit" || e.Type == "retry" || e.Type == "dispatch" || e.Type == "settle"):
		return e.readCallCommand()
	}
	if e.Parsed, err = finite.ParseCommand(e.Command, finite.AllowFractions|finite.AnySize|finite.VerdictOptional|finite.AllowAmendments); err != nil {
		return err
	}
	SetAuthorization(e.Parsed, nil, finite.Verdict{})
	if action := e.Action(); action != nil {
		*action = *Unpacked(Packed(*action))
	}
	return nil
}

func (e *Entry) readCallCommand() error {
	var amount, cost finite.Quantity
	c := callCommand{Amount: &amount, ActualCost: &cost}
	if err := json.Unmarshal(e.Command, &c, strictly); err != nil {
		return err
	}
	switch c.Type {
	case "admit":
		e.Parsed = &finite.Admit{
			RunID: c.RunID, OperationID: c.OperationID, AttemptID: c.AttemptID, GrantID: c.GrantID, Subject: c.Subject,
			ApprovalID: c.ApprovalID, Action: finite.Action{Capability: c.Action.Capability, Resource: c.Action.Resource}, Amount: amount,
		}
	case "retry":
		e.Parsed = &finite.Retry{OperationID: c.OperationID, AttemptID: c.AttemptID, Amount: amount}
	case "dispatch":
		e.Parsed = &finite.Dispatch{AttemptID: c.AttemptID, NodeID: c.NodeID}
	case "settle":
		e.Parsed = &finite.Settle{AttemptID: c.AttemptID, Effect: c.Effect, ActualCost: cost}
	default:
		return fmt.Errorf("it is of type %.40q, not %q", c.Type, e.Type)
	}
	return nil
}

// SetAuthorization replaces a command's context and verdict.
func SetAuthorization(command finite.Command, context *finite.Context, verdict finite.Verdict) {
	finite.EnvelopeOf(command).Context = context
	if field := finite.VerdictOf(command); field != nil {
		*field = verdict
	}
}
