package engine

import (
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// These types are declared further in, where the queue, the records and replay share them.
// `go doc ./engine/internal/model NAME` shows the fields of each.

type (
	// A Principal is a caller whom the host has authenticated: an ID, a Kind, Roles,
	// Attributes, and optionally the only Missions that it may enter.
	Principal = model.Principal
	// A Kind says what sort of party a principal is.
	Kind = model.Kind
)

// The kinds of principal.
const (
	Human = model.Human
	Agent = model.Agent
	Host  = model.Host
)

// PrincipalOf returns the principal that a reviewer answers as.
func PrincipalOf(reviewer approvers.Reviewer) Principal { return model.PrincipalOf(reviewer) }

type (
	// A Refusal says why the engine did not do what was asked: a Code, Reasons for the
	// caller, the Requests that people must answer, and a Cause for the host. Every error
	// of an [Engine] is one, except that of a context which ended before anything was decided.
	Refusal = model.Refusal
	// A RequestRef names a request and its requirement.
	RequestRef = model.RequestRef
	// Recorded is the OperationID and Outcome of the earlier call that a refused one repeats.
	Recorded = model.Recorded
	// An Outcome is the Effect, Cost and Result of an attempt, and whether its tool Failed.
	Outcome = model.Outcome
)

// The codes that the engine adds to those of package finite. Test for any of them with errors.Is.
const (
	ErrAlreadyAnswered     = model.ErrAlreadyAnswered
	ErrAlreadyApplied      = model.ErrAlreadyApplied
	ErrApprovalRejected    = model.ErrApprovalRejected
	ErrApprovalRequired    = model.ErrApprovalRequired
	ErrAttributionRequired = model.ErrAttributionRequired
	ErrAuthorization       = model.ErrAuthorization
	ErrLimitReached        = model.ErrLimitReached
	ErrMemoryFull          = model.ErrMemoryFull
	ErrNotAuthenticated    = model.ErrNotAuthenticated
	ErrNotAuthorized       = model.ErrNotAuthorized
	ErrOutcomeUnknown      = model.ErrOutcomeUnknown
	ErrOverloaded          = model.ErrOverloaded
	ErrProofInvalid        = model.ErrProofInvalid
	ErrProofRequired       = model.ErrProofRequired
	ErrRateLimited         = model.ErrRateLimited
	ErrRequestClosed       = model.ErrRequestClosed
	ErrStoreUnavailable    = model.ErrStoreUnavailable
	ErrTicketInvalid       = model.ErrTicketInvalid
	ErrTooManyRequests     = model.ErrTooManyRequests
	ErrVerifierUnavailable = model.ErrVerifierUnavailable
)

// CodeOf returns the code of a refusal by the engine or the core, and "" for any other error.
func CodeOf(err error) finite.Code { return model.CodeOf(err) }

type (
	// An Authorizer applies an organisation's rules: it answers a [Query] with a [Decision].
	// Package policy makes one from a bundle.
	Authorizer = model.Authorizer
	// AuthorizerFunc makes a function an [Authorizer].
	AuthorizerFunc = model.AuthorizerFunc
	// A QuickAuthorizer can decide some queries at once, without a goroutine or a time-out.
	QuickAuthorizer = model.QuickAuthorizer
	// A Pricer is an authorizer that knows the amount of a call that gives none.
	Pricer = model.Pricer
	// A Query asks whether a principal may do something. It holds only the records involved.
	Query = model.Query
	// QueryMission is what a query tells of the mission.
	QueryMission = model.QueryMission
	// QueryRun is what a query tells of a run.
	QueryRun = model.QueryRun
	// A Decision answers a query. The zero value refuses.
	Decision = model.Decision
	// An Ask is one rule's wish for an approval.
	Ask = model.Ask
)

type (
	// Memory is what a mission remembers, as the call in a query sees it.
	Memory = model.Memory
	// QueryResult is the result of a call that was applied, for facts to be made of.
	QueryResult = model.QueryResult
	// A Charge is what a call adds to one count of a limit.
	Charge = model.Charge
	// Room is how a limit stands for a charge.
	Room = model.Room
	// A Decimal is what a limit counts: an exact number from 0 up, with up to six places.
	Decimal = model.Decimal
	// A Span is a length of time in milliseconds.
	Span = model.Span
	// A Fact is something that a call makes the mission remember.
	Fact = model.Fact
	// A FactType is what a policy declares of a fact: its Name, its Scope, and whether it is Keyed.
	FactType = model.FactType
	// A Scope says which calls share a fact.
	Scope = model.Scope
	// A SpoiltFact is the error of reading a fact that is not known.
	SpoiltFact = model.SpoiltFact
	// A Count is one of a limit's counts, as a reader gets it.
	Count = model.Count
	// A KnownFact is a fact with one of its keys, as a reader gets it.
	KnownFact = model.KnownFact
	// A FactFilter selects the facts of one Name and, if those are set, Of one run or requester and with one Key.
	FactFilter = state.FactFilter
)

// The scopes of a fact.
const (
	RunScope       = model.RunScope
	RequesterScope = model.RequesterScope
	MissionScope   = model.MissionScope
)

// MaxFactBytes is the longest value of a fact, as JSON.
const MaxFactBytes = model.MaxFactBytes

// ParseDecimal reads digits with an optional point, and rounds up to six places.
func ParseDecimal(text string) (Decimal, error) { return model.ParseDecimal(text) }

// The types of query besides those of commands.
const (
	TypeCreateMission = model.TypeCreateMission
	TypeRead          = model.TypeRead
	TypePropose       = model.TypePropose
	TypeApprove       = model.TypeApprove
	TypeReject        = model.TypeReject
	TypeClearFact     = model.TypeClearFact
)

type (
	// A Request asks people to meet one requirement, for an action or a proposal.
	Request = model.Request
	// A RequestStatus is where a request stands.
	RequestStatus = model.RequestStatus
	// A Proposal asks a person to issue a Command, and may explain it in a Document.
	Proposal = model.Proposal
	// An Answer is one person's approval or rejection of a request.
	Answer = model.Answer
	// Terms are the Note, Uses, ExpiresAt and Standing that a reviewer may add to an approval.
	Terms = model.Terms
	// An Offer says that a reviewer may let an approval stand for later calls too.
	Offer = model.Offer
	// Standing is how far an approval stands for later calls.
	Standing = model.Standing
)

// The statuses of a request.
const (
	Pending    = model.Pending
	Approved   = model.Approved
	Rejected   = model.Rejected
	Expired    = model.Expired
	Superseded = model.Superseded
	Covered    = model.Covered
)

const (
	// AuthorityRequirement is the requirement of a proposal.
	AuthorityRequirement = model.AuthorityRequirement
	// RequestLifetime is how long a request waits for answers, and a rejection stands.
	RequestLifetime = model.RequestLifetime
	// DispatchWindow is how long an attempt may stay admitted and not dispatched before the engine frees it.
	DispatchWindow = state.DispatchWindow
	// MaxRefusedBytes is the longest refused command that the journal keeps whole.
	MaxRefusedBytes = model.MaxRefusedBytes
)

type (
	// A Run is a line of work, and who has steered it.
	Run = model.Run
	// A Grant is a grant and what has been drawn on it.
	Grant = model.Grant
	// An Approval is an approval and what its reviewers were asked.
	Approval = model.Approval
	// An Operation is an admitted action.
	Operation = model.Operation
	// An Attempt is one try at an operation.
	Attempt = model.Attempt
	// A History tells how calls with one effect have fared in a mission.
	History = model.History
	// Spending is what the calls of one capability that were settled on one day came to.
	Spending = model.Spending
	// An Entry is one link in a mission's hash chain.
	Entry = model.Entry
	// An EntryKind says what an entry records.
	EntryKind = model.EntryKind
)

// The kinds of entry.
const (
	MissionEntry    = model.MissionEntry
	CommandEntry    = model.CommandEntry
	RefusalEntry    = model.RefusalEntry
	RequestEntry    = model.RequestEntry
	AnswerEntry     = model.AnswerEntry
	ClosureEntry    = model.ClosureEntry
	ResultEntry     = model.ResultEntry
	MemoryEntry     = model.MemoryEntry
	RetractionEntry = model.RetractionEntry
	ErasureEntry    = model.ErasureEntry
)

// ParseEntry reads one line of a journal or an export, and checks its own hashes.
func ParseEntry(line []byte) (*Entry, error) { return model.ParseEntry(line) }

// The contract of a store, which `go doc ./internal/store` gives whole.
type (
	// A Store keeps, for each mission, an append-only journal and the current records.
	Store = store.Store
	// A Reader reads a mission's records and entries.
	Reader = store.Reader
	// A Key names a record within a mission.
	Key = store.Key
	// A Reading holds the records that were asked for, and the store's time.
	Reading = store.Reading
	// A Batch is one atomic write to a mission.
	Batch = store.Batch
	// A Write replaces a record, or deletes it.
	Write = store.Write
	// A Removal takes entries or records out of a mission, in the transaction of its batch.
	Removal = store.Removal
	// A Remover is a store that carries out removals, so that it can be erased and pruned.
	Remover = store.Remover
	// A Range selects records for a scan.
	Range = store.Range
	// A Row is a record that a scan found.
	Row = store.Row
)

// ErrConflict is what a [Store] returns when a batch was decided on a journal that has since changed.
var ErrConflict = store.ErrConflict
