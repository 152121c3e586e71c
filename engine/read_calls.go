package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A CallOutcome is where a call stands.
type CallOutcome string

// The outcomes of a call.
const (
	CallOpen       CallOutcome = "open"
	CallApplied    CallOutcome = "applied"
	CallNotApplied CallOutcome = "not-applied"
	CallUnknown    CallOutcome = "unknown"
	CallRefused    CallOutcome = "refused"
)

var callOutcomes = map[finite.AttemptStatus]CallOutcome{
	finite.AttemptPrepared: CallOpen, finite.AttemptDispatched: CallOpen, finite.AttemptUnknown: CallUnknown,
	finite.AttemptSucceeded: CallApplied, finite.AttemptFailed: CallNotApplied,
}

// Effect returns the effect that a finished call with this outcome has, or "".
func (o CallOutcome) Effect() finite.Effect {
	return map[CallOutcome]finite.Effect{CallApplied: finite.Applied, CallNotApplied: finite.NotApplied, CallUnknown: finite.Unknown}[o]
}

// A CallRecord is one call, as it now stands.
type CallRecord struct {
	ID string `json:"id"`
	// Entry is the Seq of the entry that began or refused it. Refused calls may share an id, but no two share this.
	Entry      uint64          `json:"entry"`
	RunID      string          `json:"runId,omitzero"`
	Time       finite.Quantity `json:"time"`
	Requester  string          `json:"requester"`
	Capability string          `json:"capability"`
	Resource   string          `json:"resource"`
	// Payload is nil if it is erased, or if the call was refused and too long to keep.
	Payload *finite.Object  `json:"payload"`
	Amount  finite.Quantity `json:"amount"`
	// Cost is nil until the call is settled or has overrun.
	Cost    *finite.Quantity `json:"cost,omitempty"`
	Outcome CallOutcome      `json:"outcome"`
	Failed  bool             `json:"failed,omitzero"`
	// Code is that of a refusal, or RESULT_CONFLICT if reports disagree. Reasons are the refusal's or the decision's.
	Code      finite.Code `json:"code,omitzero"`
	Reasons   []string    `json:"reasons"`
	Approvers []string    `json:"approvers"`
	// Standing says that its approval came from a standing one.
	Standing bool `json:"standing,omitzero"`
	// Requests are those that a refused call opened, or the one whose rejection refused it.
	Requests []RequestRef `json:"requests,omitempty"`
}

func (c *CallRecord) payload() (payload finite.Object) {
	if c.Payload != nil {
		payload = *c.Payload
	}
	return payload
}

// A CallFilter selects calls. Its zero value selects all.
type CallFilter struct {
	// Since and Until are in Unix milliseconds. A call at Since counts, and one at Until does not.
	Since, Until          finite.Quantity
	Requester, Capability string
	Outcome               CallOutcome
	// Search is text that the id, capability, resource, payload, code or a reason must hold, in any case.
	Search string
	// AfterEntry leaves out the calls up to the one with that Entry, for a reader who follows a mission.
	AfterEntry uint64
}

func (f *CallFilter) selects(call *CallRecord) bool {
	return !call.Time.Less(f.Since) && (f.Until.IsZero() || call.Time.Less(f.Until)) &&
		(f.Requester == "" || f.Requester == call.Requester) && (f.Capability == "" || f.Capability == call.Capability) &&
		(f.Outcome == "" || f.Outcome == call.Outcome) && (f.Search == "" || call.contains(f.Search))
}

func (c *CallRecord) contains(text string) bool {
	text = strings.ToLower(text)
	// In the payload's JSON, quotes and backslashes are escaped.
	quoted, _ := jsontext.AppendQuote(nil, text)
	return strings.Contains(strings.ToLower(c.payload().String()), string(quoted[1:len(quoted)-1])) ||
		slices.ContainsFunc(append([]string{c.ID, c.Capability, c.Resource, string(c.Code)}, c.Reasons...), func(field string) bool {
			return strings.Contains(strings.ToLower(field), text)
		})
}

// Calls lists, newest first, the calls that the principal may read, refused ones too.
// The shipped policy lets an agent read its own.
func (e *Engine) Calls(ctx context.Context, who Principal, mission string, filter CallFilter, page Page) (list List[CallRecord], err error) {
	if o := filter.Outcome; o != "" && o != CallOpen && o != CallRefused && o.Effect() == "" {
		return list, model.Refuse(finite.ErrInvalidRecord, "the outcome is %.40q; it must be open, applied, not-applied, unknown or refused", o)
	}
	err = e.read(ctx, who, mission, nil, func(t *turn) (err error) {
		if t.checkPrincipal(who) != nil {
			return t.authorizeRead(t.newEntry(who, TypeRead))
		}
		list, err = t.callPage(&filter, page, func(entry *Entry, _ *CallRecord) (bool, error) { return t.mayReadEntry(who, entry) })
		return err
	})
	if err != nil {
		return List[CallRecord]{}, err
	}
	return list, nil
}

// callPage walks the journal backwards, since that is in order of time. Its cursor is the number of entries still to see.
func (t *turn) callPage(filter *CallFilter, page Page, mayRead func(*Entry, *CallRecord) (bool, error)) (list List[CallRecord], err error) {
	left, err := seqOf(page.After, t.Head.Seq)
	if left = min(left, t.Head.Seq); err == nil && page.After == "" && !filter.Until.IsZero() {
		left, err = t.lastBefore(filter.Until)
	}
	work := pageWork{began: time.Now()}
	for stride := uint64(8); left > filter.AfterEntry && err == nil; stride = min(2*stride, 256) {
		var lines [][]byte
		if lines, err = t.linesUpTo(left, min(stride, left-filter.AfterEntry)); uint64(len(lines)) < stride {
			stride = 1
		}
		for _, line := range slices.Backward(lines) {
			if len(list.Items) == page.size() || work.exhausted() {
				list.Next = strconv.FormatUint(left, 10)
				return list, nil
			}
			left, work.bytes = left-1, work.bytes+len(line)
			if !bytes.Contains(line, []byte(`"type":"admit"`)) && !bytes.Contains(line, []byte(`"type":"retry"`)) {
				continue
			}
			entry, err := ParseEntry(line)
			if err != nil {
				return list, model.Unavailable(err)
			}
			if entry.MovesTime() && entry.Time.Less(filter.Since) {
				return list, nil
			}
			weight := t.Weight()
			if call := t.callOf(entry); call != nil && filter.selects(call) {
				allowed, err := mayRead(entry, call)
				if err != nil {
					return list, err
				}
				if allowed {
					list.Items = append(list.Items, *call)
				}
			}
			work.bytes += max(t.Weight()-weight-len(line), 0)
		}
	}
	return list, err
}

// linesUpTo returns up to most lines that end with the entry of that number.
func (t *turn) linesUpTo(last, most uint64) ([][]byte, error) {
	for count := min(last, most); count > 0; count /= 4 {
		lines, err := t.e.config.Store.Journal(t.ctx, t.Mission, last-count, int(count))
		if err != nil {
			return nil, model.Unavailable(err)
		}
		// A store may end a page of large entries early.
		if uint64(len(lines)) == count {
			return lines, nil
		}
		if count > 1 {
			count = max(count, 4)
		}
	}
	return nil, model.Unavailable(fmt.Errorf("entry %d of mission %q is missing", last, t.Mission))
}

// lastBefore returns a Seq after which no entry is earlier than until.
func (t *turn) lastBefore(until finite.Quantity) (uint64, error) {
	low, high := uint64(0), t.Head.Seq
	for low < high {
		middle := (low + high + 1) / 2
		entry, err := t.EntryAt(middle)
		if err != nil {
			return 0, model.Unavailable(err)
		}
		// Only an entry that moved the mission's time says anything about those after it.
		if entry.MovesTime() && !entry.Time.Less(until) {
			high = middle - 1
		} else {
			low = middle
		}
	}
	return high, nil
}

// callOf returns the call that an entry began or refused, or nil.
func (t *turn) callOf(entry *Entry) *CallRecord {
	call := &CallRecord{Entry: entry.Seq, Time: entry.Time, Requester: entry.Principal.ID}
	var action *finite.Action
	var approvalID string
	switch c := entry.Parsed.(type) {
	case *finite.Admit:
		call.ID, call.RunID, call.Amount, action, approvalID = c.OperationID, c.RunID, c.Amount, t.WholeAction(entry), c.ApprovalID
	case *finite.Retry:
		operation := t.Operation(c.OperationID)
		if operation == nil {
			return nil
		}
		call.ID, call.RunID, call.Amount, action, approvalID = c.OperationID, operation.RunID, c.Amount, &operation.Action, operation.ApprovalID
		if entry.Kind != RefusalEntry {
			call.Requester = operation.Requester.ID
		}
	default:
		x := entry.Excerpt
		if x == nil || entry.Type != "admit" {
			return nil
		}
		call.ID, call.Amount, call.Capability, call.Resource = x.OperationID, x.Amount, x.Capability, x.Resource
	}
	if action != nil {
		if call.Capability, call.Resource = action.Capability, action.Resource; !entry.Erased && !t.LacksPayload(entry) {
			call.Payload = new(action.Payload.Unpacked())
		}
	}
	if entry.Kind == RefusalEntry {
		call.Outcome, call.Code, call.Reasons, call.Requests = CallRefused, entry.Refusal.Code, entry.Refusal.Reasons, entry.Refusal.Requests
		return call
	}
	last := t.LastAttempt(call.ID)
	if last.Entry != entry.Seq {
		return nil // It is listed at its last try.
	}
	call.Amount, call.Cost, call.Outcome, call.Failed = last.Amount, last.ActualCost, callOutcomes[last.Status], last.Failed
	if call.Reasons = entry.Decision.Reasons; call.Cost == nil && !last.ReportedCost.IsZero() {
		call.Cost = &last.ReportedCost
	}
	if approvalID != "" && t.Approval(approvalID) != nil {
		given := t.Approval(approvalID)
		call.Approvers, call.Standing = given.Approvers, given.StandingID != ""
	}
	if call.Outcome == CallNotApplied && t.Disputed(call.ID) {
		call.Outcome, call.Code = CallUnknown, finite.ErrResultConflict
	}
	return call
}
