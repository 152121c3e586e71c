package model

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/chain"
)

// Format is the store format that entries are written in.
const Format = 2

// An EntryKind says what a journal entry records.
type EntryKind string

// The kinds of entry. Only a CommandEntry raises the revision.
const (
	MissionEntry EntryKind = "mission"
	CommandEntry EntryKind = "command"
	RefusalEntry EntryKind = "refusal"
	RequestEntry EntryKind = "request"
	AnswerEntry  EntryKind = "answer"
	// A RetractionEntry takes back its principal's answer.
	RetractionEntry EntryKind = "retraction"
	// A ClosureEntry ends a request that expired, was superseded or is covered.
	ClosureEntry EntryKind = "closure"
	// A ResultEntry keeps a result for a requester who has not received it.
	ResultEntry EntryKind = "result"
	// A MemoryEntry removes facts that a person cleared, or memory that has expired.
	MemoryEntry EntryKind = "memory"
	// An ErasureEntry names earlier entries whose content was removed in its commit.
	ErasureEntry EntryKind = "erasure"
)

// A Via says how a command came about, where it was not simply sent.
type Via string

// The ways that a command comes about.
const (
	// ViaBegin marks an admit or retry that was dispatched in the same entry, or the refusal of one.
	ViaBegin Via = "begin"
	// ViaFinish marks a settlement that a host or an owner made by finishing a call.
	ViaFinish Via = "finish"
	// ViaRequester marks one that the call's own requester made, with its ticket.
	ViaRequester Via = "requester"
	// ViaLapse marks the engine's own release of an attempt that was never dispatched.
	ViaLapse Via = "lapse"
	// ViaStanding marks the approval of one call under a standing approval.
	ViaStanding Via = "standing"
	// ViaMigration marks the budget that the MCP gate kept outside its mission in format 1.
	ViaMigration Via = "migration"
	// ViaRestore marks the suspension that holds a mission in a restored store, and voids its approvals.
	ViaRestore Via = "restore"
)

// An Entry is one link in a mission's hash chain. A mission's records follow
// from its entries alone.
//
// Payloads, documents, results, reasons, causes, notes, and the keys and values of memory
// are in the line's content, outside the chain. The fields here have them in their natural places.
type Entry struct {
	Mission string `json:"mission"`
	// Format is the store format that the entry was written in. Zero means 1.
	Format int `json:"format,omitzero"`
	// Seq counts from 1.
	Seq  uint64          `json:"seq"`
	Kind EntryKind       `json:"kind"`
	Time finite.Quantity `json:"time"`
	// Revision is the mission's, after this entry.
	Revision  uint64    `json:"revision,string"`
	Principal Principal `json:"principal"`
	// Type is that of the command or query, and empty for input that did not parse.
	Type string `json:"type,omitzero"`
	Via  Via    `json:"via,omitzero"`
	// Command is the command, proposed command or contract as the chain has it: without
	// a payload, context or verdict. Parsed and Contract have it whole.
	Command jsontext.Value `json:"command,omitzero"`
	// Excerpt takes the place of a refused Command and Document that are long or were not parsed.
	Excerpt *Excerpt `json:"excerpt,omitzero"`
	// TurnedAway counts calls that were refused past the principal's rate of refusals.
	TurnedAway uint64 `json:"turnedAway,omitzero"`
	// SentApprovalID is what the caller of an admit named, where the engine chose another.
	SentApprovalID *string `json:"sentApprovalId,omitzero"`
	// Document belongs to a proposal.
	Document finite.Object `json:"document,omitzero"`
	// RequestID or OperationID is what was answered, closed or read.
	RequestID   string `json:"requestId,omitzero"`
	OperationID string `json:"operationId,omitzero"`
	// PayloadAt is the Seq of the request whose entry holds this one's payload.
	PayloadAt uint64 `json:"payloadAt,omitzero"`
	// These are digests, salted by the mission, of the action without its preconditions,
	// of the identity that the policy gave it, and of the whole action.
	PayloadKey  string `json:"payloadKey,omitzero"`
	IdentityKey string `json:"identityKey,omitzero"`
	ActionKey   string `json:"actionKey,omitzero"`
	// StandingKey is the same for the requests that one standing approval would cover.
	StandingKey string `json:"standingKey,omitzero"`
	// StandingID is the standing approval that this one is under.
	StandingID string `json:"standingId,omitzero"`
	// Decision is nil where the authorizer was not asked, or failed.
	Decision *Decision `json:"decision,omitzero"`
	// AskedAt is the query's time, where that is before Time.
	AskedAt *finite.Quantity `json:"askedAt,omitempty"`

	Refusal *Refusal `json:"refusal,omitzero"`
	// Cause is the text of the refusal's cause.
	Cause   string        `json:"cause,omitzero"`
	Request *Request      `json:"request,omitzero"`
	Answer  *Answer       `json:"answer,omitzero"`
	Closed  RequestStatus `json:"closed,omitzero"`
	// Deadline belongs to a dispatch, and Result and Failed to a settlement.
	Deadline finite.Quantity `json:"deadline,omitzero"`
	Result   []byte          `json:"result,omitempty"`
	Failed   bool            `json:"failed,omitzero"`
	// HasResult stays set when the result is erased.
	HasResult bool `json:"hasResult,omitzero"`
	// Withheld says that facts saw a result which is not on record.
	Withheld bool `json:"withheld,omitzero"`
	// Charges and Facts are what an accepted command adds to the mission's memory.
	Charges []Charge `json:"charges,omitempty"`
	Facts   []Fact   `json:"facts,omitempty"`
	// Cleared are the facts that a person removed, and Swept the expiries that were due.
	Cleared []string `json:"cleared,omitempty"`
	Swept   []string `json:"swept,omitempty"`
	Nonce   string   `json:"nonce,omitzero"`
	// MemoryRules are those that ask for approval because of what the mission remembers.
	MemoryRules []string `json:"memoryRules,omitempty"`
	// Erases are the Seqs of the entries that an erasure is about, and Ground says how they were chosen.
	Erases []uint64 `json:"erases,omitempty"`
	Ground string   `json:"ground,omitzero"`
	// Restore is the id, in the ledger of restores, of the one that a mission is held for.
	Restore string `json:"restore,omitzero"`

	// ContentHash is the SHA-256 of the line's content, which is salted.
	ContentHash string `json:"contentHash,omitzero"`
	// Prev is the hash of the entry before, and empty in the first.
	Prev string `json:"prev"`
	// Hash is the SHA-256 of the entry's line up to this member.
	Hash string `json:"hash,omitzero"`

	// Parsed is the command, without context or verdict. With PayloadAt or Erased, an
	// admit that was read back has an empty payload.
	Parsed   finite.Command   `json:"-"`
	Contract *finite.Contract `json:"-"`
	// Erased says that the line has lost its content.
	Erased bool `json:"-"`
	// AnyGrant says that a call left the choice of its grant to the engine.
	AnyGrant bool `json:"-"`
	// Observed is the result that facts see, while a settlement is being decided.
	Observed []byte `json:"-"`
	// MemoryReplaced says that a replay has replaced the recorded charges and facts with another policy's, and
	// WouldBeRefused that this policy would have refused the command.
	MemoryReplaced bool `json:"-"`
	WouldBeRefused bool `json:"-"`

	// content is the end of a line that was read back.
	line, content []byte
}

// Line returns the entry's JSON exactly as it was stored. It must not be modified.
func (e *Entry) Line() []byte { return e.line }

// WithoutContent returns the line of an entry that was read back, without its content.
func (e *Entry) WithoutContent() []byte { return chain.Strip(e.line, e.content) }

// Action returns the action of an admit or a request, or nil.
func (e *Entry) Action() *finite.Action {
	if admit, ok := e.Parsed.(*finite.Admit); ok {
		return &admit.Action
	}
	if e.Request != nil {
		return e.Request.Action
	}
	return nil
}

// QueryTime returns the time at which the authorizer was asked.
func (e *Entry) QueryTime() finite.Quantity {
	if e.AskedAt != nil {
		return *e.AskedAt
	}
	return e.Time
}

// Permitted reports whether the authorizer allowed what the entry describes.
func (e *Entry) Permitted() bool { return e.Decision != nil && e.Decision.Permits() }

// MovesTime reports whether the entry advances the mission's time, which never goes back. Only a permitted change
// does. Otherwise any reader or stranger could make a brief jump of the clock permanent.
func (e *Entry) MovesTime() bool {
	switch {
	case e.Format < Format:
		return true
	case e.Kind == RefusalEntry:
		return e.Type != TypeRead && e.Permitted()
	}
	return e.Kind != ClosureEntry && e.Kind != ErasureEntry && e.Via != ViaLapse && e.Via != ViaRestore
}
