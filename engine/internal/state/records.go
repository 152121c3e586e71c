package state

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// The JSON of the types in this file is the store's format. No record holds a payload,
// a result or whatever may quote them: it names the entry that does.

// A Head is a mission's summary and the end of its journal. Every commit
// rewrites it, so its bytes tell whether anything has changed.
type Head struct {
	finite.Summary
	Seq  uint64          `json:"seq"`
	Hash string          `json:"hash"`
	Time finite.Quantity `json:"time"`
	// Nonce makes derived ids unique across missions and stores.
	Nonce string `json:"nonce"`
	// Excess is the part of Spent that lies beyond what attempts reserved.
	Excess finite.Quantity `json:"excess,omitzero"`
	// SuspendedBy is who suspended the mission, if only one principal has.
	SuspendedBy string `json:"suspendedBy,omitzero"`
	// These save a lookup of rejections, prepared attempts and kept results when there are none.
	RejectionsUntil finite.Quantity `json:"rejectionsUntil,omitzero"`
	Prepared        uint64          `json:"prepared,omitzero"`
	Kept            uint64          `json:"kept,omitzero"`
	// GrantChanges counts the commands that issued or revoked a grant.
	GrantChanges uint64 `json:"grantChanges,omitzero"`
	// Memory is the number of counts and facts, and Unreadable that of the facts that are unreadable.
	Memory     uint64 `json:"memory,omitzero"`
	Unreadable uint64 `json:"unreadable,omitzero"`
	// Facts counts the facts by type.
	Facts []factTotal `json:"facts,omitempty"`
	// Standing is the number of standing approvals that have not been swept away.
	Standing uint64 `json:"standing,omitzero"`
	// Restores counts the restores that the mission was held for, and Restore is the id of the last.
	// Held says that nobody has resumed or closed it since.
	Restores uint64 `json:"restores,omitzero"`
	Restore  string `json:"restore,omitzero"`
	Held     bool   `json:"held,omitzero"`
	// Erasures counts them, to save a check for erased content when there is none.
	Erasures uint64 `json:"erasures,omitzero"`
	// Format is that of the last entry, not counting a migration's.
	Format int `json:"format,omitzero"`
}

// usage is what changes about a grant.
type usage struct {
	Revoked  bool            `json:"revoked,omitzero"`
	Spent    finite.Quantity `json:"spent"`
	Reserved finite.Quantity `json:"reserved"`
	Overruns uint64          `json:"overruns,omitzero"`
}

// A participant is what the engine remembers of one principal.
type participant struct {
	// Grants are those issued to the principal, less some that have ended.
	Grants []string `json:"grants,omitempty"`
	// Paused are the paused runs that the principal started.
	Paused []string `json:"paused,omitempty"`
	// Joined is the run that it last worked in, of those that others started.
	Joined string `json:"joined,omitzero"`
}

// A call is an operation and its last attempt. There is one for each call, so its names are short.
type call struct {
	// Entry is the Seq of the admit, and PayloadAt that of the request with its payload, if any.
	Entry      uint64 `json:"at"`
	PayloadAt  uint64 `json:"payloadAt,omitzero"`
	Capability string `json:"do"`
	Resource   string `json:"on"`
	PayloadKey string `json:"key"`
	Requester  string `json:"by"`
	// Subject is empty if it is the requester.
	Subject     string  `json:"for,omitzero"`
	Run         string  `json:"run"`
	Grant       string  `json:"grant"`
	Approval    string  `json:"approval,omitzero"`
	ApprovalUse uint64  `json:"use,omitzero"`
	Disputed    bool    `json:"disputed,omitzero"`
	Last        attempt `json:",embed"`
}

type attempt struct {
	// ID is empty if it is the operation's.
	ID string `json:"attempt,omitzero"`
	// Earlier counts the attempts before it, and Retry is the Seq of its retry, if there are any.
	Earlier  uint64               `json:"earlier,omitzero"`
	Retry    uint64               `json:"retryAt,omitzero"`
	Status   finite.AttemptStatus `json:"is"`
	Amount   finite.Quantity      `json:"amount"`
	Epoch    uint64               `json:"epoch,omitzero"`
	Deadline finite.Quantity      `json:"until,omitzero"`
	// Cost is the part of the cost that is within the amount, and Excess the rest.
	Cost     finite.Quantity `json:"cost,omitzero"`
	Excess   finite.Quantity `json:"excess,omitzero"`
	Reported finite.Quantity `json:"reported,omitzero"`
	// ExcessDay is the day in whose spending the excess is.
	ExcessDay string `json:"excessDay,omitzero"`
	// IdentityKey is that of its dispatch.
	IdentityKey string `json:"identity,omitzero"`
	// ResultAt is the Seq of the entry with its result.
	ResultAt    uint64 `json:"resultAt,omitzero"`
	Failed      bool   `json:"failed,omitzero"`
	ByRequester bool   `json:"byRequester,omitzero"`
	// AppliedLate says that a host or an owner reported it applied after it was settled as not applied.
	AppliedLate bool `json:"appliedLate,omitzero"`
	// WouldBeRefused is set only in a replay, whose policy would have refused the attempt.
	WouldBeRefused bool `json:"unwanted,omitzero"`
	// Charges were counted at ChargedAt.
	Charges   []charged       `json:"charges,omitempty"`
	ChargedAt finite.Quantity `json:"chargedAt,omitzero"`
}

// An attemptRef finds an attempt whose id is not its operation's, or that a retry has replaced.
type attemptRef struct {
	Operation string `json:"operation"`
	// Past is the attempt, once another has followed it.
	Past *attempt `json:"past,omitzero"`
}

// An Open puts an operation whose last attempt is open in an index that can be scanned.
type Open struct {
	Operation string `json:"id"`
}

// A Prepared does the same for an attempt that is not dispatched yet.
type Prepared struct {
	Attempt string          `json:"id"`
	Since   finite.Quantity `json:"since"`
}

// inFlight counts, by requester, the attempts with one key that are dispatched or of unknown outcome.
type inFlight map[string]uint64

// applied tells how often attempts with one key have taken effect.
type applied struct {
	Count     uint64          `json:"n"`
	Operation string          `json:"last"`
	At        finite.Quantity `json:"at"`
}

// kept are the results of identical calls that their requester has not received.
type kept []keptResult

type keptResult struct {
	Operation string `json:"operation"`
	ResultAt  uint64 `json:"resultAt"`
	ActionKey string `json:"actionKey"`
	// Told are the action keys of calls with other preconditions that were shown it.
	Told []string `json:"told,omitempty"`
}

type approval struct {
	model.Approval
	PayloadAt  uint64 `json:"payloadAt"`
	PayloadKey string `json:"payloadKey"`
	// MemoryRules are those that all its reviewers were told of.
	MemoryRules []string `json:"memoryRules,omitempty"`
	// Restores is the head's count when it was given.
	Restores uint64 `json:"restores,omitzero"`
}

// A request lacks its payload, document, reasons, notes and the value in its offer.
type request struct {
	model.Request
	Entry       uint64   `json:"entry"`
	PayloadAt   uint64   `json:"payloadAt"`
	AnswersAt   []uint64 `json:"answersAt,omitempty"`
	PayloadKey  string   `json:"payloadKey,omitzero"`
	IdentityKey string   `json:"identityKey,omitzero"`
	StandingKey string   `json:"standingKey,omitzero"`
	MemoryRules []string `json:"memoryRules,omitempty"`
}

type rejection struct {
	Request     model.RequestRef `json:"request"`
	Fingerprint string           `json:"fingerprint"`
	// AnswerAt is the Seq of the answer, which has the reason.
	AnswerAt uint64          `json:"answerAt"`
	Until    finite.Quantity `json:"until"`
}

// An answerRef lets a person's answers be found without reading the journal.
type answerRef struct {
	Request string `json:"request"`
	At      uint64 `json:"at"`
}

// A marker puts an id in an index that can be scanned.
type marker struct{}

// An idList is a short list of requests or approvals, found by what they are about.
type idList struct {
	IDs []string `json:"ids"`
}

// A backlog holds one requester's pending requests and their expiries.
type backlog struct {
	Requests []backlogItem `json:"requests"`
}

type backlogItem struct {
	ID        string          `json:"id"`
	ExpiresAt finite.Quantity `json:"expiresAt"`
}

// sortableID makes an id of an entry's Seq that sorts as the entries do.
func sortableID(seq uint64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), seq))
}

func (c *call) indexID() string { return sortableID(cmp.Or(c.Last.Retry, c.Entry)) }
