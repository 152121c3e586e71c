package upstream

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/mcp/wire"
)

// maxRoundDelay is the longest pause before a request is continued.
const maxRoundDelay = time.Second

// Continue calls send, at first with no state, and again for as long as the result asks for nothing but its own
// requestState. It returns the last result. Only the server's own state goes back to it, so nothing undecided steers the
// tool.
func Continue(ctx context.Context, cancelled <-chan struct{}, send func(state *string) ([]byte, error)) ([]byte, error) {
	var state *string
	for delay := time.Duration(0); ; delay = min(2*delay+10*time.Millisecond, maxRoundDelay) {
		result, err := send(state)
		if failure, ok := errors.AsType[*Failure](err); ok && state != nil {
			// An earlier round may have acted.
			err = &Failure{Reason: failure.Reason, Links: failure.Links, detail: failure.detail}
		}
		var head struct {
			Type     string             `json:"resultType"`
			Requests map[string]rawJSON `json:"inputRequests"`
			State    *string            `json:"requestState"`
		}
		if err != nil || json.Unmarshal(result, &head, wire.Verbatim) != nil || head.Type != "input_required" || len(head.Requests) > 0 || head.State == nil {
			return result, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-cancelled:
			return nil, context.Canceled
		case <-time.After(delay):
			state = head.State
		}
	}
}

func (s *session) requestAllRounds(ctx context.Context, out outgoing) ([]byte, error) {
	return Continue(ctx, out.cancelled, func(state *string) ([]byte, error) {
		if state != nil {
			params := map[string]any{}
			maps.Copy(params, out.params)
			out.params, params["requestState"] = params, *state
		}
		return s.request(ctx, out)
	})
}
