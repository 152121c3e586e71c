package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
)

// Me returns the principal that the token stands for.
func (c *Client) Me(ctx context.Context) (engine.Principal, error) {
	return send[engine.Principal](ctx, c, request{path: route("me")})
}

// CreateMission opens a mission, given its contract as JSON.
func (c *Client) CreateMission(ctx context.Context, contract []byte) (Mission, error) {
	return send[Mission](ctx, c, request{method: http.MethodPost, path: route("missions"), body: contract})
}

// Mission returns a mission's contract and summary.
func (c *Client) Mission(ctx context.Context, id string) (Mission, error) {
	return send[Mission](ctx, c, request{path: route("missions", id)})
}

// ApplyOptions change how a command is applied. The zero value just applies it.
type ApplyOptions struct {
	DryRun     bool
	IfRevision *uint64
}

// Apply sends one command, given as JSON.
func (c *Client) Apply(ctx context.Context, mission string, command []byte, options ApplyOptions) (Receipt, error) {
	r := request{method: http.MethodPost, path: route("missions", mission, "commands"), body: command}
	if options.DryRun {
		r.query = url.Values{"dryRun": {"true"}}
	}
	if options.IfRevision != nil {
		r.ifMatch = fmt.Sprintf(`"%d"`, *options.IfRevision)
	}
	receipt, err := send[Receipt](ctx, c, r)
	// A 200 from some other server at this address must not count as an accepted command.
	if err == nil && receipt.PolicyRevision == "" {
		return Receipt{}, fmt.Errorf("the reply from %s is not a receipt", c.url)
	}
	return receipt, err
}

// Propose asks a person to issue a command. The JSON is an [engine.Proposal]'s.
func (c *Client) Propose(ctx context.Context, mission string, proposal []byte) (Request, error) {
	return send[Request](ctx, c, request{method: http.MethodPost, path: route("missions", mission, "proposals"), body: proposal})
}

// Operation returns an operation and its last attempt.
func (c *Client) Operation(ctx context.Context, mission, id string) (engine.OperationDetails, error) {
	return send[engine.OperationDetails](ctx, c, request{path: route("missions", mission, "operations", id)})
}

// Request returns a request in any status.
func (c *Client) Request(ctx context.Context, id string) (RequestDetails, error) {
	return send[RequestDetails](ctx, c, request{path: route("requests", id)})
}

// Approve gives the caller's approval, and returns the request as it then stands.
func (c *Client) Approve(ctx context.Context, id string, terms engine.Terms) (Request, error) {
	return c.answer(ctx, id, "approve", terms)
}

// Reject ends a request. The requester is told the reason.
func (c *Client) Reject(ctx context.Context, id, reason string) (Request, error) {
	return c.answer(ctx, id, "reject", engine.Terms{Note: reason})
}

// Retract takes back the caller's own answer.
func (c *Client) Retract(ctx context.Context, id string) (Request, error) {
	return c.answer(ctx, id, "retract", engine.Terms{})
}

func (c *Client) answer(ctx context.Context, id, verb string, terms engine.Terms) (Request, error) {
	body, err := json.Marshal(terms)
	if err != nil {
		return Request{}, err
	}
	return send[Request](ctx, c, request{method: http.MethodPost, path: route("requests", id, verb), body: body})
}

// Missions yields the missions that the caller may read. Like every list here it
// fetches a page at a time, and ends after an error.
func (c *Client) Missions(ctx context.Context) iter.Seq2[Mission, error] {
	return list[Mission](ctx, c, route("missions"), "missions", nil)
}

// Requests yields the pending requests that the caller may read, in one mission
// or, if that is empty, in all.
func (c *Client) Requests(ctx context.Context, mission string) iter.Seq2[RequestDetails, error] {
	return list[RequestDetails](ctx, c, route("requests"), "requests", url.Values{"mission": {mission}})
}

// Standing yields, likewise, the requests whose approvals still stand for later calls.
func (c *Client) Standing(ctx context.Context, mission string) iter.Seq2[RequestDetails, error] {
	return list[RequestDetails](ctx, c, route("standing"), "requests", url.Values{"mission": {mission}})
}

// Answered yields, likewise, the requests that the caller has answered.
func (c *Client) Answered(ctx context.Context, mission string) iter.Seq2[RequestDetails, error] {
	return list[RequestDetails](ctx, c, route("answered"), "requests", url.Values{"mission": {mission}})
}

// Runs yields a mission's runs.
func (c *Client) Runs(ctx context.Context, mission string) iter.Seq2[engine.Run, error] {
	return list[engine.Run](ctx, c, route("missions", mission, "runs"), "runs", nil)
}

// Grants yields a mission's grants or, to a subject who may not read the mission, their own.
func (c *Client) Grants(ctx context.Context, mission string) iter.Seq2[engine.Grant, error] {
	return list[engine.Grant](ctx, c, route("missions", mission, "grants"), "grants", nil)
}

// Operations yields a mission's operations.
func (c *Client) Operations(ctx context.Context, mission string) iter.Seq2[engine.Operation, error] {
	return list[engine.Operation](ctx, c, route("missions", mission, "operations"), "operations", nil)
}

// Unresolved yields the operations whose last attempt is prepared, dispatched or unknown.
func (c *Client) Unresolved(ctx context.Context, mission string) iter.Seq2[engine.OperationDetails, error] {
	return list[engine.OperationDetails](ctx, c, route("missions", mission, "unresolved"), "operations", nil)
}

// Journal yields a mission's entries, oldest first, each checked against its own hash.
func (c *Client) Journal(ctx context.Context, mission string) iter.Seq2[*engine.Entry, error] {
	return func(yield func(*engine.Entry, error) bool) {
		for line, err := range list[jsontext.Value](ctx, c, route("missions", mission, "journal"), "entries", nil) {
			var entry *engine.Entry
			if err == nil {
				entry, err = engine.ParseEntry(line)
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// list yields the items under name on each page of a route. It sends no filter that is empty.
func list[T any](ctx context.Context, c *Client, path, name string, filter url.Values) iter.Seq2[T, error] {
	return engine.All(func(page engine.Page) (found engine.List[T], err error) {
		query := url.Values{}
		if page.After != "" {
			query.Set("after", page.After)
		}
		for key := range filter {
			if value := filter.Get(key); value != "" {
				query.Set(key, value)
			}
		}
		members, err := send[map[string]jsontext.Value](ctx, c, request{path: path, query: query})
		if err != nil {
			return found, err
		}
		if err = json.Unmarshal(members[name], &found.Items); err == nil && members["next"] != nil {
			err = json.Unmarshal(members["next"], &found.Next)
		}
		if err != nil {
			return engine.List[T]{}, fmt.Errorf("the reply from %s is not a list of %s: %w", c.url, name, err)
		}
		return found, nil
	})
}
