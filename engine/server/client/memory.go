package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
)

// Counts yields the counts of a mission's limits that are not zero.
func (c *Client) Counts(ctx context.Context, mission string) iter.Seq2[engine.Count, error] {
	return list[engine.Count](ctx, c, route("missions", mission, "counts"), "counts", nil)
}

// Facts yields a mission's facts that are set, or that could not be worked out.
func (c *Client) Facts(ctx context.Context, mission string) iter.Seq2[engine.KnownFact, error] {
	return list[engine.KnownFact](ctx, c, route("missions", mission, "facts"), "facts", nil)
}

// ClearFacts makes a mission forget the facts that the filter selects.
func (c *Client) ClearFacts(ctx context.Context, mission string, filter engine.FactFilter) (Cleared, error) {
	body, err := json.Marshal(filter)
	if err != nil {
		return Cleared{}, err
	}
	return send[Cleared](ctx, c, request{method: http.MethodPost, path: route("missions", mission, "facts", "clear"), body: body})
}
