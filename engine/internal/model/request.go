package model

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

const (
	// RequestLifetime is how long a request waits for answers, and a rejection stands.
	RequestLifetime = 24 * time.Hour
	// ApprovalLifetime is how long an approval lasts unless its reviewers say otherwise.
	ApprovalLifetime = time.Hour
	// MaxPendingRequests is the most that one requester may have pending in a mission.
	MaxPendingRequests = 100
)

// The requirements that the engine itself asks for.
const (
	// DefaultRequirement applies where the contract requires approval and the policy names none.
	DefaultRequirement = "default"
	// AuthorityRequirement is that of a proposal.
	AuthorityRequirement = "authority"
)

// A RequestStatus is where a request stands.
type RequestStatus string

// The statuses of a request.
const (
	Pending RequestStatus = "pending"
	// Approved means that the quorum is met. The action may still wait for other requests.
	Approved RequestStatus = "approved"
	Rejected RequestStatus = "rejected"
	Expired  RequestStatus = "expired"
	// Superseded means that the policy now asks for something else, that another
	// request for the same call was rejected, or that its own rejection was taken back.
	Superseded RequestStatus = "superseded"
	// Covered means that a standing approval, given for another request, covers the call.
	Covered RequestStatus = "covered"
)

// A Request asks people to meet one requirement, for an action or a proposal.
type Request struct {
	// ID is unique across missions, and safe in a URL.
	ID          string                `json:"id"`
	Mission     string                `json:"mission"`
	Status      RequestStatus         `json:"status"`
	Requirement approvers.Requirement `json:"requirement"`
	Requester   Principal             `json:"requester"`
	// Reasons and PolicyRevision are those of the decision that opened the request.
	Reasons        []string `json:"reasons"`
	PolicyRevision string   `json:"policyRevision"`
	Fingerprint    string   `json:"fingerprint"`

	// Exactly one of Action and Proposal is set. The fields between them are those
	// of the admit that first asked.
	Action      *finite.Action  `json:"action,omitzero"`
	Amount      finite.Quantity `json:"amount"`
	RunID       string          `json:"runId,omitzero"`
	GrantID     string          `json:"grantId,omitzero"`
	Subject     string          `json:"subject,omitzero"`
	OperationID string          `json:"operationId,omitzero"`
	// AnyGrant says that the call named no grant, and GrantID was the engine's choice.
	AnyGrant bool `json:"anyGrant,omitzero"`
	// Standing is set if an answer may stand for later calls.
	Standing *Offer    `json:"standing,omitzero"`
	Proposal *Proposal `json:"proposal,omitzero"`

	CreatedAt finite.Quantity `json:"createdAt"`
	ExpiresAt finite.Quantity `json:"expiresAt"`
	Answers   []Answer        `json:"answers"`
	// Retracted are the last answers that were taken back, without their notes.
	Retracted []Answer `json:"retracted,omitempty"`
	// ApprovalID is set once every request for the action has met its quorum.
	ApprovalID string `json:"approvalId,omitzero"`
}

// An Answer is one person's approval or rejection of a request.
type Answer struct {
	// Reviewer is the person's principal id, and Verifier the name of the
	// approvers that checked them.
	Reviewer string `json:"reviewer"`
	Verifier string `json:"verifier"`
	// Name is the person's attribute "name", if they have one.
	Name     string          `json:"name,omitzero"`
	Approved bool            `json:"approved"`
	Time     finite.Quantity `json:"time"`
	// Terms holds a rejection's reason as its note.
	Terms
}

// Terms are what a reviewer may add to an approval. Where several people
// approve, the least that any of them gave counts.
type Terms struct {
	Note string `json:"note,omitzero"`
	// Uses is how many operations the approval serves. Zero means one.
	Uses finite.Quantity `json:"uses,omitzero"`
	// ExpiresAt is in Unix milliseconds. Zero means an hour after the last answer needed.
	ExpiresAt finite.Quantity `json:"expiresAt,omitzero"`
	// Standing lets the approval cover later calls too, if the request offers that and everyone
	// who approves says so. Uses and ExpiresAt then default to the most that is offered.
	Standing bool `json:"standing,omitzero"`
}

// AnsweredBy reports whether a person has an answer to the request.
func (r *Request) AnsweredBy(id string) bool {
	return slices.ContainsFunc(r.Answers, func(answer Answer) bool { return answer.Reviewer == id })
}

// Ref names the request.
func (r *Request) Ref() RequestRef { return RequestRef{ID: r.ID, Requirement: r.Requirement} }

// RequestID joins a request's mission, encoded, and its key there, so that any replica can find the request
// without an index across missions.
func RequestID(mission, key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(mission)) + "." + key
}

// RequestKey returns the key in a request's id.
func RequestKey(id string) string {
	_, key, _ := strings.Cut(id, ".")
	return key
}

// RequestMission returns "" unless id has the form of a request's.
func RequestMission(id string) string {
	encoded, key, _ := strings.Cut(id, ".")
	mission, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !finite.IsText(key) || RequestID(string(mission), key) != id {
		return ""
	}
	return string(mission)
}
