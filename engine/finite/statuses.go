package finite

// A MissionState says whether work may go on.
type MissionState string

// The states of a mission. Closed is final.
const (
	Open      MissionState = "OPEN"
	Suspended MissionState = "SUSPENDED"
	Closed    MissionState = "CLOSED"
)

// A RunState is where a run stands.
type RunState string

// The states of a run.
const (
	RunReady     RunState = "READY"
	RunRunning   RunState = "RUNNING"
	RunWaiting   RunState = "WAITING"
	RunPaused    RunState = "PAUSED"
	RunCanceling RunState = "CANCELING"
	RunCompleted RunState = "COMPLETED"
	RunFailed    RunState = "FAILED"
	RunCanceled  RunState = "CANCELED"
	RunRejected  RunState = "REJECTED"
)

// Ended reports whether the run is over.
func (s RunState) Ended() bool {
	return s == RunCompleted || s == RunFailed || s == RunCanceled || s == RunRejected
}

// An Effect is what is known of an action's result in the world.
type Effect string

// The effects.
const (
	NotDispatched Effect = "NOT_DISPATCHED"
	Applied       Effect = "CONFIRMED_APPLIED"
	NotApplied    Effect = "CONFIRMED_NOT_APPLIED"
	Unknown       Effect = "UNKNOWN"
)

// An AttemptStatus is where an attempt stands.
type AttemptStatus string

// The statuses of an attempt.
const (
	AttemptPrepared   AttemptStatus = "PREPARED"
	AttemptDispatched AttemptStatus = "DISPATCHED"
	AttemptUnknown    AttemptStatus = "UNKNOWN"
	AttemptSucceeded  AttemptStatus = "SUCCEEDED"
	AttemptFailed     AttemptStatus = "FAILED"
)

// Open reports whether the attempt still holds its reservation.
func (s AttemptStatus) Open() bool {
	return s == AttemptPrepared || s == AttemptDispatched || s == AttemptUnknown
}

// A WaitKind says what a run waits for.
type WaitKind string

// The kinds of wait.
const (
	ForInput          WaitKind = "INPUT"
	ForAuthorization  WaitKind = "AUTHORIZATION"
	ForExternal       WaitKind = "EXTERNAL"
	ForTimer          WaitKind = "TIMER"
	ForReconciliation WaitKind = "RECONCILIATION"
)

// A WaitStatus is where a wait stands.
type WaitStatus string

// The statuses of a wait.
const (
	WaitPending   WaitStatus = "PENDING"
	WaitSatisfied WaitStatus = "SATISFIED"
	WaitCanceled  WaitStatus = "CANCELED"
)

// A JoinMode says how many waits a join needs.
type JoinMode string

// The join modes.
const (
	JoinAll JoinMode = "ALL"
	JoinAny JoinMode = "ANY"
)

// A Result is an assessor's finding on one criterion.
type Result string

// The results.
const (
	Pass         Result = "PASS"
	Fail         Result = "FAIL"
	Inconclusive Result = "INCONCLUSIVE"
)

// A Verification sums up an assessment's results.
type Verification string

// The verifications.
const (
	VerificationPassed       Verification = "PASSED"
	VerificationFailed       Verification = "FAILED"
	VerificationInconclusive Verification = "INCONCLUSIVE"
	VerificationInvalidated  Verification = "INVALIDATED"
)

// An Acceptance is an authority's decision on an assessment.
type Acceptance string

// The acceptances. An accept command gives Accepted, AcceptanceRejected or Deferred.
const (
	NotRequested          Acceptance = "NOT_REQUESTED"
	Accepted              Acceptance = "ACCEPTED"
	AcceptanceRejected    Acceptance = "REJECTED"
	Deferred              Acceptance = "DEFERRED"
	AcceptanceInvalidated Acceptance = "INVALIDATED"
)
