package finite

// A Command is a pointer to one of the 19 command types of finite-v1, or to an [AmendMission].
type Command interface {
	// Type is the command's name on the wire.
	Type() string

	envelope() *Envelope
	read(fields)
	reduce(*reducer) error
}

// Envelope holds what every command may carry.
type Envelope struct {
	Context *Context `json:"context,omitzero"`
}

func (e *Envelope) envelope() *Envelope { return e }

// EnvelopeOf returns the command's envelope.
func EnvelopeOf(command Command) *Envelope { return command.envelope() }

// VerdictOf returns the verdict of an admit, retry or dispatch, and nil for other commands.
func VerdictOf(command Command) *Verdict {
	if withVerdict, ok := command.(interface{ verdict() *Verdict }); ok {
		return withVerdict.verdict()
	}
	return nil
}

// StartRun begins a run. It is READY, on the segment "<runId>:segment:0" and the plan "initial".
type StartRun struct {
	RunID string `json:"runId"`
	Envelope
}

// ContinueRun starts a new segment of a run and raises its epoch, so attempts that were prepared earlier cannot be
// dispatched.
type ContinueRun struct {
	RunID     string `json:"runId"`
	SegmentID string `json:"segmentId"`
	Envelope
}

// ActivatePlan names a run's new plan. It changes no authority.
type ActivatePlan struct {
	RunID        string `json:"runId"`
	PlanID       string `json:"planId"`
	ExpectedPlan string `json:"expectedPlan"`
	Envelope
}

// SetMissionState suspends, reopens or closes the mission. To close it, every run must have ended, with nothing
// reserved and no effect unknown.
type SetMissionState struct {
	State MissionState `json:"state"`
	Envelope
}

// IssueGrant creates a grant. It must lie within the contract and within its parent, if it has one; see
// [Grant.Contains].
type IssueGrant struct {
	Grant Grant `json:"grant"`
	Envelope
}

// RevokeGrant ends a grant and everything delegated from it.
type RevokeGrant struct {
	GrantID string `json:"grantId"`
	Envelope
}

// Approve records an approval. The engine issues this command itself, once requests are answered.
type Approve struct {
	Approval Approval `json:"approval"`
	Envelope
}

// WithdrawApproval ends an approval.
type WithdrawApproval struct {
	ApprovalID string `json:"approvalId"`
	Envelope
}

// Admit creates an operation and reserves the amount for its first attempt. The amount is reserved on the mission,
// the grant and all its ancestors. One use of the approval, if any, is taken for good.
//
// An admit, a retry and a dispatch each need an open mission before its deadline, a READY or RUNNING run, a fresh
// verdict that permits, a grant of the subject's that lists the action and is in force with all its ancestors, and
// a valid approval if one is named or the contract requires one.
type Admit struct {
	RunID       string   `json:"runId"`
	OperationID string   `json:"operationId"`
	AttemptID   string   `json:"attemptId"`
	GrantID     string   `json:"grantId"`
	Subject     string   `json:"subject"`
	ApprovalID  string   `json:"approvalId,omitzero"`
	Action      Action   `json:"action"`
	Amount      Quantity `json:"amount"`
	Verdict
	Envelope
}

// Retry prepares another attempt at an operation that is known not to have applied. An operation has at most the
// contract's MaxAttempts. A retry takes no use of the approval.
type Retry struct {
	OperationID string   `json:"operationId"`
	AttemptID   string   `json:"attemptId"`
	Amount      Quantity `json:"amount"`
	Verdict
	Envelope
}

// Dispatch records that an attempt's effect is about to start. The effect is then [Unknown] until it is settled.
// NodeID affects nothing.
type Dispatch struct {
	AttemptID string `json:"attemptId"`
	NodeID    string `json:"nodeId,omitzero"`
	Verdict
	Envelope
}

// Settle records an attempt's outcome and cost. A confirmed outcome frees the amount and spends the cost, which
// may not be more. An unknown one keeps the amount reserved. It needs no authority, so an outcome can be recorded
// after a revocation, a suspension or the deadline.
type Settle struct {
	AttemptID  string   `json:"attemptId"`
	Effect     Effect   `json:"effect"`
	ActualCost Quantity `json:"actualCost"`
	Envelope
}

// Wait registers something that a run waits for. Its deadline lies between now and the mission's. The run's state
// does not change.
type Wait struct {
	RunID       string   `json:"runId"`
	WaitID      string   `json:"waitId"`
	Correlation string   `json:"correlation"`
	Deadline    Quantity `json:"deadline"`
	Kind        WaitKind `json:"kind"`
	Envelope
}

// Resume satisfies a wait.
type Resume struct {
	WaitID      string `json:"waitId"`
	Correlation string `json:"correlation"`
	Envelope
}

// Join makes a waiting run ready once its waits are satisfied. Listed waits that are still pending are canceled.
type Join struct {
	RunID   string   `json:"runId"`
	WaitIDs []string `json:"waitIds"`
	Mode    JoinMode `json:"mode"`
	Envelope
}

// Transition moves a run to another state. Completing it takes no open attempt and no pending wait. Waiting takes
// no open attempt and a pending wait.
type Transition struct {
	RunID string   `json:"runId"`
	To    RunState `json:"to"`
	Envelope
}

// Verify assesses a run against the contract's criteria. The verification fails if any result does. Otherwise it
// is inconclusive if any result is, or if there is no evidence.
type Verify struct {
	RunID     string            `json:"runId"`
	Assessor  string            `json:"assessor"`
	Revision  string            `json:"revision"`
	Results   map[string]Result `json:"results"`
	Evidence  []string          `json:"evidence"`
	Rationale string            `json:"rationale"`
	Envelope
}

// Accept records an authority's decision on an assessment. Only one that has passed can be accepted.
type Accept struct {
	RunID                string     `json:"runId"`
	Authority            string     `json:"authority"`
	VerificationRevision string     `json:"verificationRevision"`
	Decision             Acceptance `json:"decision"`
	Rationale            string     `json:"rationale"`
	Envelope
}

// Invalidate voids a run's assessment.
type Invalidate struct {
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
	Envelope
}

func (*StartRun) Type() string         { return "startRun" }
func (*ContinueRun) Type() string      { return "continueRun" }
func (*ActivatePlan) Type() string     { return "activatePlan" }
func (*SetMissionState) Type() string  { return "missionState" }
func (*IssueGrant) Type() string       { return "grant" }
func (*RevokeGrant) Type() string      { return "revokeGrant" }
func (*Approve) Type() string          { return "approve" }
func (*WithdrawApproval) Type() string { return "withdrawApproval" }
func (*Admit) Type() string            { return "admit" }
func (*Retry) Type() string            { return "retry" }
func (*Dispatch) Type() string         { return "dispatch" }
func (*Settle) Type() string           { return "settle" }
func (*Wait) Type() string             { return "wait" }
func (*Resume) Type() string           { return "resume" }
func (*Join) Type() string             { return "join" }
func (*Transition) Type() string       { return "transition" }
func (*Verify) Type() string           { return "verify" }
func (*Accept) Type() string           { return "accept" }
func (*Invalidate) Type() string       { return "invalidate" }
