// Package model holds the types that every part of the engine shares, and the form
// of a journal's lines. Package engine gives their names to hosts.
package model

import (
	"context"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// An Authorizer applies an organisation's rules. The engine asks it about every
// command, answer and read; package policy makes one from a bundle.
//
// It is called concurrently, while the mission waits. It must not modify or keep
// the query, or call the engine about the same mission.
type Authorizer interface {
	Authorize(ctx context.Context, query *Query) (Decision, error)
}

// A QuickAuthorizer can decide some queries at once. The engine asks it first, on
// its own goroutine and with no time-out, and otherwise calls Authorize.
type QuickAuthorizer interface {
	Authorizer
	// AuthorizeQuickly returns what Authorize would, or false if that would fail or
	// could wait or take long. It must return false unless asked is the receiver:
	// a type that embeds the receiver has an Authorize of its own, which must run.
	AuthorizeQuickly(asked Authorizer, query *Query) (Decision, bool)
}

// A Pricer is an authorizer that knows what actions cost. The engine asks it about a
// call that gives no amount, while the mission waits, so it must heed its context.
type Pricer interface {
	// Cost returns the least amount that the requester must reserve for the action. Of the query
	// only Requester, Action, Now and Memory are set.
	Cost(ctx context.Context, query *Query) (finite.Quantity, error)
}

// AuthorizerFunc makes a function an [Authorizer].
type AuthorizerFunc func(ctx context.Context, query *Query) (Decision, error)

// Authorize calls f.
func (f AuthorizerFunc) Authorize(ctx context.Context, query *Query) (Decision, error) {
	return f(ctx, query)
}

// The types of query besides those of finite-v1 commands. TypeApprove is that of
// an approving answer as well as of the bare command.
const (
	TypeCreateMission = "createMission"
	TypeRead          = "read"
	TypePropose       = "propose"
	TypeApprove       = "approve"
	TypeReject        = "reject"
	TypeClearFact     = "clearFact"
)

// A Query asks whether a principal may do something. It holds only the records
// involved; a nil field does not apply, or names a record that does not exist.
type Query struct {
	Principal Principal
	// Requester is whom the operation or request is for.
	Requester *Principal
	Mission   QueryMission
	// Type is the command's type, or one of the Type constants.
	Type string
	// Dispatches is set on an admit or retry that begins a call. Its answer then
	// also stands for the dispatch, about which there is no query of its own.
	Dispatches bool
	// Command is nil where there is none. Its context and verdict are zero.
	Command finite.Command
	Run     *QueryRun
	// Action, Subject and Amount describe the operation or request, and are set together.
	Action  *finite.Action
	Subject string
	Amount  finite.Quantity
	// Grant is the one being made, revoked or used.
	Grant       *finite.Grant
	ParentGrant *finite.Grant
	// Requirement is that of the request being answered or read.
	Requirement *approvers.Requirement
	Proposed    *Proposal
	// Approvers are those who gave the approval that is being withdrawn.
	Approvers []string `json:"approvers,omitzero"`
	// Now is the mission's time in Unix milliseconds.
	Now finite.Quantity
	// Memory is set for an admit, retry or dispatch, and where Result is.
	Memory Memory `json:"-"`
	// Result is set for a settlement that makes facts: the first report by a host or a person that the call was
	// applied and did not fail.
	Result *QueryResult `json:"-"`
}

// QueryResult is what a query tells of a call's result.
type QueryResult struct {
	// Value is as it was reported, which need not be JSON, and empty if there is none.
	Value []byte
	// Lost says that there was a result, which is not on record.
	Lost bool
}

// QueryMission is what a query tells of the mission.
type QueryMission struct {
	ID        string
	State     finite.MissionState
	Resources []string
	Budget    finite.Quantity
	Spent     finite.Quantity
	Reserved  finite.Quantity
	// SuspendedBy is who suspended the mission, if only one principal has.
	SuspendedBy string `json:"suspendedBy,omitzero"`
}

// QueryRun is what a query tells of a run.
type QueryRun struct {
	ID        string
	State     finite.RunState
	StartedBy string
	// PausedBy is the person, if it was one, who paused the run.
	PausedBy string `json:"pausedBy,omitzero"`
}
