package finite

// The records in this file keep counts where the state's JSON shows lists, so
// that none grows with history.

// A Summary is the mission's own changing state.
type Summary struct {
	Revision uint64       `json:"revision,string"`
	State    MissionState `json:"state"`
	Spent    Quantity     `json:"spent"`
	Reserved Quantity     `json:"reserved"`
	// LiveRuns counts runs that have not ended.
	LiveRuns uint64 `json:"liveRuns,omitzero"`
	// UnknownEffects counts operations whose effect is UNKNOWN.
	UnknownEffects uint64 `json:"unknownEffects,omitzero"`
}

// A Run is one line of work in a mission.
type Run struct {
	ID        string   `json:"id"`
	State     RunState `json:"state"`
	SegmentID string   `json:"segmentId"`
	// Epoch counts the segments after the first.
	Epoch  uint64 `json:"epoch,string"`
	PlanID string `json:"planId"`
	// Replans counts the plans after the first.
	Replans      uint64 `json:"replans,omitzero"`
	OpenAttempts uint64 `json:"openAttempts,omitzero"`
	PendingWaits uint64 `json:"pendingWaits,omitzero"`
}

// A GrantRecord is a grant and what has been drawn on it.
type GrantRecord struct {
	Grant
	Revoked  bool     `json:"revoked"`
	Spent    Quantity `json:"spent"`
	Reserved Quantity `json:"reserved"`
}

// Left returns how much of the limit is neither spent nor reserved.
func (g GrantRecord) Left() Quantity { return g.Limit.Sub(g.Spent.Add(g.Reserved)) }

// An ApprovalRecord is an approval and how often it has been used.
type ApprovalRecord struct {
	Approval
	Withdrawn bool   `json:"withdrawn"`
	Served    uint64 `json:"served,omitzero"`
}

// An Operation is one admitted action.
type Operation struct {
	ID          string `json:"id"`
	RunID       string `json:"runId"`
	GrantID     string `json:"grantId"`
	Subject     string `json:"subject"`
	ApprovalID  string `json:"approvalId,omitzero"`
	Action      Action `json:"action"`
	Fingerprint string `json:"fingerprint"`
	Effect      Effect `json:"effect"`
	// ApprovalUse says which use of the approval this was, from 1.
	ApprovalUse   uint64 `json:"approvalUse,omitzero"`
	Attempts      uint64 `json:"attempts"`
	LastAttemptID string `json:"lastAttemptId"`
}

// An Attempt is one try at an operation, with its own reservation.
type Attempt struct {
	ID          string        `json:"id"`
	OperationID string        `json:"operationId"`
	Status      AttemptStatus `json:"status"`
	Effect      Effect        `json:"effect"`
	Amount      Quantity      `json:"amount"`
	// ActualCost is nil while the attempt is open.
	ActualCost *Quantity `json:"actualCost"`
	Epoch      uint64    `json:"epoch,string"`
	// Number says which of the operation's attempts this is, from 1.
	Number uint64 `json:"number,omitzero"`
}

// A WaitRecord is a wait and its status.
type WaitRecord struct {
	Wait
	Status WaitStatus `json:"status"`
}

// An Assessment is a run's latest verification and the decision on it.
type Assessment struct {
	Verify
	Verification       Verification      `json:"verification"`
	Acceptance         Acceptance        `json:"acceptance"`
	AcceptanceRecord   *AcceptanceRecord `json:"acceptanceRecord,omitzero"`
	InvalidationReason string            `json:"invalidationReason,omitzero"`
}

// An AcceptanceRecord is an accept command as it was given.
type AcceptanceRecord struct {
	Type string `json:"type"`
	Accept
}

// A Name is a segment, plan or verification revision, which a run may use only once.
type Name struct {
	RunID string   `json:"runId"`
	Kind  NameKind `json:"kind"`
	ID    string   `json:"id"`
}

// A NameKind says what a [Name] names.
type NameKind string

// The kinds of name.
const (
	SegmentName  NameKind = "segment"
	PlanName     NameKind = "plan"
	RevisionName NameKind = "revision"
)

// A UsedName is a name and, for a segment or plan, its place among the run's.
type UsedName struct {
	Name
	Position uint64 `json:"position,omitzero"`
}
