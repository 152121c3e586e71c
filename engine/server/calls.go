package server

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

// waiterBytes is what a waiting call weighs without its body. It bounds their number, since each polls the store.
const waiterBytes = 128 << 10

func (s *Server) beginCall(x *exchange) (reply, error) {
	ctx := x.ctx
	if wait := requestedWait(x.body); wait > 0 {
		// Calls that may wait have room of their own, so that they keep nothing else out.
		hold := s.waitingPools.For(x.who)
		defer hold.Release()
		if err := hold.Take(ctx, waiterBytes+bodyCopies*len(x.body)); err != nil {
			return reply{}, err
		}
		x.hold.Shrink(0)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(x.Context(), wait+decideTimeout)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		// A writer that cannot have its deadline moved has none of ours.
		_ = http.NewResponseController(x.writer).SetWriteDeadline(time.Now().Add(wait + writeTimeout))
	}
	d, err := s.config.Engine.BeginJSON(ctx, x.who, x.mission(), x.body)
	x.traceCall(d.OperationID)
	return reply{body: client.Permit{
		ID: d.OperationID, Ticket: d.Ticket, Amount: d.Amount, IdempotencyKey: d.IdempotencyKey, Deadline: d.Deadline,
		Approval: d.ApprovalID, Repeatable: d.Repeatable,
	}}, err
}

// requestedWait returns how long a call may wait. The engine refuses a body that this cannot read.
func requestedWait(body []byte) time.Duration {
	var sent struct {
		WaitSeconds jsontext.Value `json:"waitSeconds"`
	}
	if json.Unmarshal(body, &sent) != nil {
		return 0
	}
	if seconds, _ := strconv.ParseFloat(string(bytes.Trim(sent.WaitSeconds, `"`)), 64); seconds > 0 && seconds <= engine.MaxWait.Seconds() {
		return time.Duration(seconds) * time.Second
	}
	return 0
}

func (s *Server) finishCall(x *exchange) (reply, error) {
	report, err := parseBody(s, x, parseReport)
	if err != nil {
		if x.who.MayEnter(x.mission()) {
			return reply{}, err
		}
		// The engine refuses an outsider, on record, whatever they report.
		report = engine.Report{Effect: finite.Unknown}
	}
	id := x.PathValue("call")
	outcome, err := s.config.Engine.Finish(x.ctx, x.who, x.mission(), id, report)
	return reply{body: recordedOf(id, outcome)}, err
}

// parseReport keeps the result as it was written, so it may hold numbers that a command may not.
func parseReport(body []byte) (report engine.Report, err error) {
	if len(body) > finite.MaxInputBytes {
		return report, refuse(finite.ErrInputLimit, "the body is over the limit of %d bytes; finish the call with a shorter result, or none", finite.MaxInputBytes)
	}
	var members map[string]jsontext.Value
	if json.Unmarshal(body, &members) == nil && members != nil {
		for name, kept := range map[string]*[]byte{"result": &report.Result, "observed": &report.Observed} {
			if result, given := members[name]; given {
				_ = result.Compact() // It has just been read as JSON.
				*kept, members[name] = result, jsontext.Value("true")
			}
		}
		for name, value := range members {
			if value.Kind() == 'n' {
				return report, refuse(finite.ErrInvalidRecord, "field %.100q is null; leave it out", name)
			}
		}
		if body, err = json.Marshal(members, json.Deterministic(true)); err != nil {
			return report, err
		}
	}
	var sent struct {
		client.Report
		Cost jsontext.Value `json:"cost"`
	}
	if err := decode(body, &sent); err != nil {
		return report, err
	}
	if report.Ticket, report.Effect, report.Failed = sent.Ticket, sent.Outcome.Effect(), sent.Failed; report.Effect == "" {
		return report, refuse(finite.ErrInvalidRecord, `field "outcome" is %.40q; it must be applied, not-applied or unknown`, sent.Outcome)
	}
	if report.Unreceived = sent.Unreceived; sent.TooLong {
		report.Observed = make([]byte, engine.MaxResultBytes+1)
	}
	if sent.Cost != nil {
		cost, err := parseQuantity(sent.Cost)
		if err != nil {
			return report, refuse(finite.ErrInvalidRecord, `field "cost" must be a whole number, such as 20 or "20"`)
		}
		report.Cost = &cost
	}
	return report, nil
}

func recordedOf(id string, outcome engine.Outcome) client.Recorded {
	recorded := client.Recorded{ID: id, Outcome: engine.CallUnknown, Failed: outcome.Failed}
	for _, settled := range []engine.CallOutcome{engine.CallApplied, engine.CallNotApplied} {
		if outcome.Effect == settled.Effect() {
			recorded.Outcome, recorded.Cost = settled, &outcome.Cost
		}
	}
	return recorded
}

// addEarlierCall adds to a problem the call that the refused one repeats.
func addEarlierCall(problem *client.Problem, earlier *engine.Recorded) {
	problem.Recorded, problem.OtherPreconditions = recordedOf(earlier.OperationID, earlier.Outcome), earlier.OtherPreconditions
	// In the problem the result is one level deeper, which may be too deep.
	if result := jsontext.Value(earlier.Result); result.IsValid() && slices.Concat(jsontext.Value("["), result, jsontext.Value("]")).IsValid() {
		problem.Result = result
	} else if len(result) > 0 {
		problem.ResultBytes = result
	}
}

func (s *Server) listCalls(x *exchange) (reply, error) {
	var filter engine.CallFilter
	for name, values := range x.query {
		var err error
		switch value := values[0]; {
		case len(values) > 1:
			err = refuse(finite.ErrInvalidRecord, "the query parameter %.100q is repeated", name)
		case name == "since":
			filter.Since, err = parseTime(name, value)
		case name == "until":
			// The engine would take zero for no bound.
			if filter.Until, err = parseTime(name, value); err == nil && filter.Until.IsZero() {
				err = refuse(finite.ErrInvalidRecord, "until must be after the start of 1970; leave it out for no bound")
			}
		case name == "requester":
			filter.Requester = value
		case name == "capability":
			filter.Capability = value
		case name == "outcome":
			filter.Outcome = engine.CallOutcome(value)
		case name == "search":
			filter.Search = value
		case name == "afterEntry":
			filter.AfterEntry, err = parseEntryNumber(name, value)
		case name != "limit" && name != "after":
			err = refuse(finite.ErrInvalidRecord, "there is no filter %.100q; there are since, until, requester, capability, outcome, search and afterEntry", name)
		}
		if err != nil {
			return reply{}, err
		}
	}
	return paged(x, "calls", func(page engine.Page) (engine.List[engine.CallRecord], error) {
		return s.config.Engine.Calls(x.ctx, x.who, x.mission(), filter, page)
	})
}

func (s *Server) readCall(x *exchange) (reply, error) {
	seq, err := parseEntryNumber("the entry", x.PathValue("entry"))
	if err != nil {
		return reply{}, err
	}
	call, err := s.config.Engine.Call(x.ctx, x.who, x.mission(), seq)
	return reply{body: call}, err
}

func (s *Server) listSpending(x *exchange) (_ reply, err error) {
	var since finite.Quantity
	if x.query.Has("since") {
		if since, err = parseTime("since", x.query.Get("since")); err != nil {
			return reply{}, err
		}
	}
	return paged(x, "spending", func(page engine.Page) (engine.List[engine.Spending], error) {
		return s.config.Engine.Spending(x.ctx, x.who, x.mission(), since, page)
	})
}

func parseEntryNumber(name, value string) (uint64, error) {
	seq, err := strconv.ParseUint(value, 10, 63)
	if err != nil {
		return 0, refuse(finite.ErrInvalidRecord, "%s is %.40q; it must be the number of a journal entry", name, value)
	}
	return seq, nil
}

func parseTime(name, value string) (finite.Quantity, error) {
	if t, err := time.Parse(time.RFC3339, value); err == nil && t.Unix() >= 0 {
		return finite.Millis(t), nil
	}
	millis, err := finite.ParseQuantity(value)
	if err != nil {
		return millis, refuse(finite.ErrInvalidRecord, "%s is %.40q; it must be Unix milliseconds, or a time from 1970 on such as 2030-01-31T00:00:00Z", name, value)
	}
	return millis, nil
}
