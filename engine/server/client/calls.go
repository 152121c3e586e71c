package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A Call is an action to begin. Only Capability and Resource are required; the rest
// have the defaults of an [engine.Call].
type Call struct {
	Capability    string           `json:"capability"`
	Resource      string           `json:"resource"`
	Payload       finite.Object    `json:"payload,omitzero"`
	Preconditions finite.Object    `json:"preconditions,omitzero"`
	ID            string           `json:"id,omitzero"`
	Run           string           `json:"run,omitzero"`
	Grant         string           `json:"grant,omitzero"`
	Amount        *finite.Quantity `json:"amount,omitempty"`
	// WaitSeconds is how long to wait for approval, up to [engine.MaxWait].
	WaitSeconds uint16 `json:"waitSeconds,omitzero"`
}

// Begin asks for a call. A nil error means: run it now, once, and then call [Client.Finish].
func (c *Client) Begin(ctx context.Context, mission string, call Call) (Permit, error) {
	body, err := json.Marshal(call)
	if err != nil {
		return Permit{}, err
	}
	wait := time.Duration(call.WaitSeconds) * time.Second
	permit, err := send[Permit](ctx, c, request{method: http.MethodPost, path: route("missions", mission, "calls"), body: body, wait: wait})
	// A 200 from some other server at this address must not count as a permit.
	if err == nil && (permit.ID == "" || permit.Ticket == "") {
		return Permit{}, fmt.Errorf("the reply from %s is not a permit", c.url)
	}
	return permit, err
}

// MaxResultBytes is the most that a report's Result and Observed may have together.
const MaxResultBytes = finite.MaxInputBytes - 4<<10

// A Report says what came of a call, as an [engine.Report] does. Only Outcome is required.
type Report struct {
	Ticket  string             `json:"ticket,omitzero"`
	Outcome engine.CallOutcome `json:"outcome"`
	Cost    *finite.Quantity   `json:"cost,omitempty"`
	Result  jsontext.Value     `json:"result,omitzero"`
	Failed  bool               `json:"failed,omitzero"`
	// Observed, if set, is the result as the policy's facts see it. It does not go on record.
	Observed jsontext.Value `json:"observed,omitzero"`
	// TooLong says that there was a result, which cannot be sent. The facts that would read it then become unknown.
	TooLong bool `json:"tooLong,omitzero"`
	// Unreceived is as in [engine.Report].
	Unreceived bool `json:"unreceived,omitzero"`
}

// Finish reports what came of a call. Sending the same again changes nothing.
func (c *Client) Finish(ctx context.Context, mission, id string, report Report) (Recorded, error) {
	body, err := json.Marshal(report, jsontext.PreserveRawStrings(true))
	if err != nil {
		return Recorded{}, err
	}
	recorded, err := send[Recorded](ctx, c, request{method: http.MethodPost, path: route("missions", mission, "calls", id, "finish"), body: body})
	if err == nil && recorded.Outcome.Effect() == "" {
		return Recorded{}, fmt.Errorf("the reply from %s is not an outcome", c.url)
	}
	return recorded, err
}

// Calls yields, newest first, the calls that the caller may read, refused ones too.
func (c *Client) Calls(ctx context.Context, mission string, filter engine.CallFilter) iter.Seq2[engine.CallRecord, error] {
	query := url.Values{"requester": {filter.Requester}, "capability": {filter.Capability}, "outcome": {string(filter.Outcome)}, "search": {filter.Search}}
	if filter.AfterEntry > 0 {
		query.Set("afterEntry", strconv.FormatUint(filter.AfterEntry, 10))
	}
	if !filter.Since.IsZero() {
		query.Set("since", filter.Since.String())
	}
	if !filter.Until.IsZero() {
		query.Set("until", filter.Until.String())
	}
	return list[engine.CallRecord](ctx, c, route("missions", mission, "calls"), "calls", query)
}

// Call returns all that is on record about the call with that [engine.CallRecord.Entry].
func (c *Client) Call(ctx context.Context, mission string, entry uint64) (engine.CallDetails, error) {
	return send[engine.CallDetails](ctx, c, request{path: route("missions", mission, "journal", strconv.FormatUint(entry, 10), "call")})
}

// Spending yields what a mission has spent, by day and capability, from the day of a time on.
func (c *Client) Spending(ctx context.Context, mission string, since finite.Quantity) iter.Seq2[engine.Spending, error] {
	return list[engine.Spending](ctx, c, route("missions", mission, "spending"), "spending", url.Values{"since": {since.String()}})
}
