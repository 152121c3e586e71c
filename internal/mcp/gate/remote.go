package gate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

const (
	// During an outage Finish retries for about six seconds, as long as a service takes to restart, since the gate may end
	// once it has answered. After that the outbox goes on trying.
	finishTries = 6
	finishDelay = 100 * time.Millisecond
)

// Remote is [Calls] for a service's HTTP API. Each caller's calls begin under its own token.
type Remote struct {
	URL string
	// HostToken finishes calls. Without it each agent finishes its own, which frees no budget and makes no fact.
	HostToken string

	// pages is where the service's links begin, which may not be where the gate reaches it.
	pages  atomic.Pointer[string]
	unsent outbox
}

// Authenticate returns the principal that the service takes a token for.
func (r *Remote) Authenticate(ctx context.Context, token string) (engine.Principal, error) {
	service, err := client.New(r.URL, token, nil)
	if err != nil {
		return engine.Principal{}, refuse(engine.ErrNotAuthenticated, "%s", err.Error())
	}
	who, err := service.Me(ctx)
	return who, r.refusalOf(err)
}

// RequestURL returns the address of a request's page.
func (r *Remote) RequestURL(id string) string {
	return *cmp.Or(r.pages.Load(), new(strings.TrimRight(r.URL, "/")+"/requests/")) + url.PathEscape(id)
}

// Begin implements [Calls]. The first request does not wait, since only its refusal tells which requests are open.
func (r *Remote) Begin(ctx context.Context, caller Caller, call engine.Call) (engine.Dispatch, error) {
	service, err := client.New(r.URL, caller.Token, nil)
	if err != nil {
		return engine.Dispatch{}, err
	}
	if err := r.unsent.flush(ctx); err != nil {
		return engine.Dispatch{}, r.refusalOf(err)
	}
	sent := client.Call{
		Capability: call.Action.Capability, Resource: call.Action.Resource, Payload: call.Action.Payload, Preconditions: call.Action.Preconditions,
		ID: call.OperationID, Grant: call.GrantID,
	}
	if !call.Amount.IsZero() {
		sent.Amount = &call.Amount
	}
	giveUp := time.Now().Add(call.Wait)
	// Hanging up could lose the ticket of a call that has begun.
	permit, err := service.Begin(context.WithoutCancel(ctx), call.Mission, sent)
	for {
		err = r.refusalOf(err)
		refusal, _ := errors.AsType[*engine.Refusal](err)
		left := time.Until(giveUp)
		if refusal == nil || refusal.Code != engine.ErrApprovalRequired || left <= 0 {
			break
		}
		if call.OnWait != nil {
			call.OnWait(refusal.Requests)
		}
		sent.WaitSeconds = uint16(math.Ceil(min(left, engine.MaxWait).Seconds()))
		permit, err = service.Begin(ctx, call.Mission, sent)
	}
	if err != nil {
		return engine.Dispatch{}, err
	}
	ends := time.Now().Add(call.Timeout)
	if deadline, fits := permit.Deadline.Uint64(); fits && deadline < uint64(ends.UnixMilli()) {
		ends = time.UnixMilli(int64(deadline))
	}
	return engine.Dispatch{
		Mission: call.Mission, OperationID: permit.ID, Ticket: permit.Ticket, Action: call.Action, Amount: permit.Amount,
		ApprovalID: permit.Approval, Repeatable: permit.Repeatable, IdempotencyKey: permit.IdempotencyKey, Deadline: permit.Deadline, Ends: ends,
	}, nil
}

// Finish implements [Calls].
func (r *Remote) Finish(ctx context.Context, caller Caller, operationID string, report engine.Report) error {
	service, err := client.New(r.URL, cmp.Or(r.HostToken, caller.Token), nil)
	if err != nil {
		return err
	}
	sent := reportOf(report)
	if r.HostToken == "" {
		// An agent may not report not-applied, and unknown would block its repeat, so it reports a failure.
		if sent.Observed, sent.TooLong = nil, false; report.Effect == finite.NotApplied {
			sent.Outcome, sent.Failed = engine.CallApplied, true
		}
	}
	send := func(ctx context.Context) error {
		_, err := service.Finish(ctx, caller.Mission, operationID, sent)
		if problem, ok := errors.AsType[*client.Problem](err); ok && (sent.Result != nil || sent.Observed != nil) &&
			(problem.Status == http.StatusBadRequest || problem.Status == http.StatusRequestEntityTooLarge) {
			// The outcome matters more than a result that the service will not take.
			sent.Result, sent.Observed, sent.TooLong = nil, nil, true
			_, err = service.Finish(ctx, caller.Mission, operationID, sent)
		}
		return err
	}
	if err = send(ctx); isOutage(err) {
		r.unsent.add(send)
		for try := 0; try < finishTries && err != nil; try++ {
			time.Sleep(finishDelay << try)
			err = r.unsent.flush(ctx)
		}
	}
	return r.refusalOf(err)
}

func reportOf(report engine.Report) client.Report {
	sent := client.Report{Ticket: report.Ticket, Cost: report.Cost, Failed: report.Failed, Unreceived: report.Unreceived, Outcome: engine.CallUnknown}
	for _, outcome := range []engine.CallOutcome{engine.CallApplied, engine.CallNotApplied} {
		if outcome.Effect() == report.Effect {
			sent.Outcome = outcome
		}
	}
	if sent.Observed = report.Observed; len(sent.Observed) > 0 && !sent.Observed.IsValid() {
		sent.Observed, _ = jsontext.AppendQuote(nil, report.Observed) // Invalid UTF-8 is replaced.
	}
	if len(sent.Observed) > client.MaxResultBytes {
		sent.Observed, sent.TooLong = nil, true
	}
	if result := jsontext.Value(report.Result); len(result)+len(sent.Observed) <= client.MaxResultBytes && result.IsValid() {
		sent.Result = result
	}
	return sent
}

// Action implements [Calls].
func (r *Remote) Action(ctx context.Context, caller Caller, operationID string) (finite.Action, error) {
	service, err := client.New(r.URL, caller.Token, nil)
	if err != nil {
		return finite.Action{}, err
	}
	operation, err := service.Operation(ctx, caller.Mission, operationID)
	return operation.Action, r.refusalOf(err)
}

// Offered implements [Calls], by the caller's grants alone, since only the service has the policy.
func (r *Remote) Offered(ctx context.Context, caller Caller, resource string) (func(tool string) (bool, error), error) {
	service, err := client.New(r.URL, caller.Token, nil)
	if err != nil {
		return nil, err
	}
	granted, err := grantedTools(caller, resource, finite.Millis(time.Now()), service.Grants(ctx, caller.Mission))
	return func(tool string) (bool, error) { return granted[tool], nil }, r.refusalOf(err)
}

// refusalOf turns a problem back into the refusal that it was.
func (r *Remote) refusalOf(err error) error {
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok {
		return err
	}
	refusal := &engine.Refusal{Code: problem.Code, Reasons: problem.Reasons}
	for _, request := range problem.Requests {
		refusal.Requests = append(refusal.Requests, engine.RequestRef{ID: request.ID, Requirement: request.Requirement})
		if pages, ok := strings.CutSuffix(request.URL, url.PathEscape(request.ID)); ok && pages != "" {
			r.pages.Store(&pages)
		}
	}
	if problem.ID != "" {
		refusal.Recorded = &engine.Recorded{OperationID: problem.ID, OtherPreconditions: problem.OtherPreconditions, Outcome: engine.Outcome{
			Effect: problem.Outcome.Effect(), Cost: *cmp.Or(problem.Cost, new(finite.Quantity)), Result: problem.Result, Failed: problem.Failed,
		}}
	}
	return refusal
}
