package model

import (
	"slices"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A Decision answers a query. The zero value refuses: only Allowed, with
// [finite.Allow] and MandatoryChecksOK, permits.
type Decision struct {
	Allowed           bool          `json:"allowed"`
	Policy            finite.Policy `json:"policy"`
	MandatoryChecksOK bool          `json:"mandatoryChecksOk"`
	// Context needs an actor, a policy revision and a decision class.
	Context finite.Context `json:"context"`
	// Reasons are shown to the caller and kept in the journal.
	Reasons []string `json:"reasons,omitempty"`
	// Approvals are what an admit, retry or dispatch needs from humans. A version
	// or quorum of 0 means 1.
	Approvals []approvers.Requirement `json:"approvals,omitempty"`
	// Repeatable lets the action run while an identical one's outcome is unknown.
	Repeatable bool `json:"repeatable,omitzero"`
	// Identity, if set, is the same for all calls of the capability on the resource
	// that have the same effect. Calls with the same payload always do.
	Identity string `json:"-"`
	// Asks say which rules want the approvals, where that is known.
	Asks []Ask `json:"-"`
	// Standing, if set, lets reviewers make their approval stand for later calls that the same rules ask about.
	Standing *Offer `json:"standing,omitzero"`

	// LimitReached says that nothing but a limit refuses the call. RoomAt is when there
	// will be room, or zero for never.
	LimitReached bool            `json:"limitReached,omitzero"`
	RoomAt       finite.Quantity `json:"-"`
	// Charges are counted if an admit or retry is accepted. Facts are set if the command
	// dispatches, or if the query has a result. Learns says that its result may set some.
	Charges []Charge `json:"-"`
	Facts   []Fact   `json:"-"`
	Learns  bool     `json:"-"`
}

// An Ask says that one rule requires an approval.
type Ask struct {
	Requirement string
	// Rule names the rule. Reason is the one of the decision's reasons that tells the
	// caller of it, and Message is what a reviewer reads in its place.
	Rule, Reason, Message string
	// Remembers says that the rule reads the mission's memory. Such a rule can start to ask with no
	// change of call or policy, so an approval serves only if its reviewers were told of the rule.
	Remembers bool
	// Limit is the name of the limit that asks, if one does.
	Limit string
}

// ReasonsFor returns what the reviewers of one requirement read.
func (d *Decision) ReasonsFor(requirement string) (reasons []string) {
	for _, ask := range d.Asks {
		if ask.Requirement == requirement && !slices.Contains(reasons, ask.Message) {
			reasons = append(reasons, ask.Message)
		}
	}
	for _, reason := range d.Reasons {
		if !slices.ContainsFunc(d.Asks, func(ask Ask) bool { return BoundText(ask.Reason) == reason }) {
			reasons = append(reasons, reason)
		}
	}
	return BoundReasons(reasons)
}

// Permits reports whether the decision allows its query, given any approvals it needs.
func (d Decision) Permits() bool {
	return d.Allowed && d.Policy == finite.Allow && d.MandatoryChecksOK
}
