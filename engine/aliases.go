package engine

import (
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// These types are declared in internal packages, so that the queue, the records and replay can share them.
// `go doc ./engine/internal/model NAME` shows the fields of each.

type (
	// A Principal is a caller whom the host has authenticated: an ID, a Kind, Roles, Attributes, and optionally the
	// only Missions that it may enter. It goes into the journal, so it must hold no secret.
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
	// ErrAlreadyAnswered means that this person has already approved the request.
	ErrAlreadyAnswered = model.ErrAlreadyAnswered
	// ErrAlreadyApplied means that this call has already taken effect, and is not run again. The refusal has its
	// recorded result.
	ErrAlreadyApplied = model.ErrAlreadyApplied
	// ErrApprovalRejected means that a reviewer rejected this action, or one with the same identity, for this
	// requester.
	ErrApprovalRejected = model.ErrApprovalRejected
	// ErrApprovalRequired means that people must approve first. The refusal lists the requests.
	ErrApprovalRequired = model.ErrApprovalRequired
	// ErrAttributionRequired means that the principal is malformed, or the authorizer named no actor or policy
	// revision.
	ErrAttributionRequired = model.ErrAttributionRequired
	// ErrAuthorization means that the authorizer failed, panicked, timed out or returned an invalid requirement.
	ErrAuthorization = model.ErrAuthorization
	// ErrLimitReached means that the call would pass one of the policy's limits. The refusal's RetryAfter says when
	// there is room.
	ErrLimitReached = model.ErrLimitReached
	// ErrMemoryFull means that the mission holds as many counts and facts as it may.
	ErrMemoryFull = model.ErrMemoryFull
	// ErrNotAuthenticated means that the credential is missing, expired or not valid.
	ErrNotAuthenticated = model.ErrNotAuthenticated
	// ErrNotAuthorized means that the reviewer is known, but may not answer this requirement.
	ErrNotAuthorized = model.ErrNotAuthorized
	// ErrOutcomeUnknown means that this attempt, or a call with the same identity by the same requester, is in flight
	// or may have taken effect; or the operation was reported as applied after it was settled as not applied.
	ErrOutcomeUnknown = model.ErrOutcomeUnknown
	// ErrOverloaded means that too much is in flight, so nothing was decided.
	ErrOverloaded = model.ErrOverloaded
	// ErrProofInvalid means that the answer's proof is not one that this engine's approvers issued for this
	// requirement.
	ErrProofInvalid = model.ErrProofInvalid
	// ErrProofRequired means that an approve command was sent directly, where a request must be answered.
	ErrProofRequired = model.ErrProofRequired
	// ErrRateLimited means that too many of this principal's calls were refused lately, and this one is not permitted
	// either.
	ErrRateLimited = model.ErrRateLimited
	// ErrRequestClosed means that the request is no longer pending.
	ErrRequestClosed = model.ErrRequestClosed
	// ErrStoreUnavailable means that the store failed, so nothing is permitted. The write may still have arrived, so
	// repeat the call with the same ids.
	ErrStoreUnavailable = model.ErrStoreUnavailable
	// ErrTicketInvalid means that the ticket is not this call's.
	ErrTicketInvalid = model.ErrTicketInvalid
	// ErrTooManyRequests means that the call would give its requester more than 100 pending requests in the mission.
	ErrTooManyRequests = model.ErrTooManyRequests
	// ErrVerifierUnavailable means that the credential could not be checked.
	ErrVerifierUnavailable = model.ErrVerifierUnavailable
)

// CodeOf returns the code of a refusal by the engine or the core, and "" for any other error.
func CodeOf(err error) finite.Code { return model.CodeOf(err) }

type (
	// An Authorizer applies an organisation's rules: it answers a [Query] with a [Decision]. Package policy makes one
	// from a bundle. An error, a panic or a time-out is AUTHORIZATION_ERROR. An authorizer of your own must itself
	// keep agents from creating authority; the engine enforces only containment, budgets, proofs, and that nobody
	// answers their own request.
	Authorizer = model.Authorizer
	// AuthorizerFunc makes a function an [Authorizer].
	AuthorizerFunc = model.AuthorizerFunc
	// A QuickAuthorizer can decide some queries at once, without a goroutine or a time-out.
	QuickAuthorizer = model.QuickAuthorizer
	// A Pricer is an authorizer that knows the amount of a call that gives none.
	Pricer = model.Pricer
	// A Query asks whether a principal may do something. It holds only the records involved. A begin is one query, of
	// type admit or retry, with Dispatches set.
	Query = model.Query
	// QueryMission is what a query tells of the mission.
	QueryMission = model.QueryMission
	// QueryRun is what a query tells of a run.
	QueryRun = model.QueryRun
	// A Decision answers a query. The zero value refuses. Only Allowed, with [finite.Allow], MandatoryChecksOK, and an
	// actor and a policy revision in Context, permits.
	Decision = model.Decision
	// An Ask says that one rule requires an approval.
	Ask = model.Ask
)

type (
	// Memory is what a mission remembers, as the call in a query sees it.
	Memory = model.Memory
	// QueryResult is the result of a call that was applied, for facts to be made of.
	QueryResult = model.QueryResult
	// A Charge is what a call adds to one count of a limit.
	Charge = model.Charge
	// Room says how much of a limit is used, and whether a charge fits.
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
	// An UnreadableFact is the error of reading a fact that cannot be read: it could not be worked out, its value
	// is erased, or an earlier policy set it with another scope or key.
	UnreadableFact = model.UnreadableFact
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

// MaxFactBytes (64 KiB) is the longest value of a fact, as JSON.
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
	// A Request asks people to meet one requirement, for an action or a proposal. Calls with the same requester, run,
	// fingerprint and amount share their requests.
	Request = model.Request
	// A RequestStatus is where a request stands.
	RequestStatus = model.RequestStatus
	// A Proposal asks a person to issue a Command, and may explain it in a Document.
	Proposal = model.Proposal
	// An Answer is one person's approval or rejection of a request.
	Answer = model.Answer
	// Terms are the Note, Uses, ExpiresAt and Standing that a reviewer may add to an approval. The defaults are one
	// use, within an hour of the last answer needed. Of several reviewers' terms, the least counts.
	Terms = model.Terms
	// An Offer says that a reviewer may let an approval stand for later calls too.
	Offer = model.Offer
	// Standing says for how many later calls an approval stands, and how many it has covered.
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
	// RequestLifetime (24 hours) is how long a request waits for answers. A rejection stands until then too.
	RequestLifetime = model.RequestLifetime
	// DispatchWindow (10 minutes) is how long an attempt may stay admitted and not dispatched before the engine
	// settles it as not applied.
	DispatchWindow = state.DispatchWindow
	// MaxRefusedBytes (8 KiB) is the longest refused command that the journal keeps whole.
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
