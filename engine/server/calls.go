package server

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

// waiterBytes is the memory charged for a waiting call, besides its body. It limits how many wait, since each polls the store.
const waiterBytes = 128 << 10

func (s *Server) beginCall(x *exchange) (reply, error) {
	ctx := x.ctx
	if wait := requestedWait(x.body); wait > 0 {
		// Waiting calls have their own pools, so that they cannot crowd out other requests.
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
		// This fails only under a host's own server, where Serve has set no deadline.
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
		// Let the engine refuse a caller who is confined to other missions, so that the refusal is recorded.
		report = engine.Report{Effect: finite.Unknown}
	}
	id := x.PathValue("call")
	outcome, err := s.config.Engine.Finish(x.ctx, x.who, x.mission(), id, report)
	return reply{body: recordedOf(id, outcome)}, err
}

// parseReport reads a finish's body. It takes result and observed out before the strict parse,
// since a tool's output may hold numbers that a command may not.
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
	report.Ticket, report.Effect, report.Failed = sent.Ticket, sent.Outcome.Effect(), sent.Failed
	if report.Effect == "" {
		return report, refuse(finite.ErrInvalidRecord, `field "outcome" is %.40q; it must be applied, not-applied or unknown`, sent.Outcome)
	}
	report.Unreceived = sent.Unreceived
	if sent.TooLong {
		// The engine marks the facts of an oversized result as unknown.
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
