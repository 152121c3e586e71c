package engine

import (
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/state"
)

// Standing lists the requests whose approvals still stand for later calls, of those
// that the principal may read, in one mission or, if that is empty, in all.
func (e *Engine) Standing(ctx context.Context, who Principal, mission string, page Page) (List[RequestDetails], error) {
	return list(ctx, e, state.KindStanding, mission, page, func(t *turn, row Row) (*RequestDetails, error) {
		t.Load(state.KindStanding, row)
		details, err := t.readableRequest(who, t.StandingRequest(row.ID))
		if details == nil || !details.Stands {
			return nil, err
		}
		return details, err
	})
}

// Answered lists the requests that the principal has answered and may still read, in one
// mission or, if that is empty, in all. Within a mission the newest answer comes first.
func (e *Engine) Answered(ctx context.Context, who Principal, mission string, page Page) (List[RequestDetails], error) {
	own := selection{kind: state.KindAnswer, mission: mission, prefix: state.AnswersOf(who.ID)}
	return listSelection(ctx, e, own, page, func(t *turn, row Row) (*RequestDetails, error) {
		return t.readableRequest(who, t.LastAnswered(row))
	})
}

// readableRequest returns nil unless there is such a request, and the principal may read it.
func (t *turn) readableRequest(who Principal, id string) (*RequestDetails, error) {
	if id == "" {
		return nil, nil
	}
	if allowed, err := t.allows(t.newRequestEntry(who, TypeRead, id)); !allowed {
		return nil, err
	}
	details, err := t.requestDetails(who, id)
	return &details, err
}

// Spending lists what a mission has spent, by day and capability, from the day of a time on.
// A call counts on the day, in UTC, that it was settled.
func (e *Engine) Spending(ctx context.Context, who Principal, mission string, since finite.Quantity, page Page) (List[Spending], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[Spending]{}, err
	}
	days := selection{kind: state.KindSpending, mission: mission, from: state.DayOf(since)}
	return scan(ctx, e.config.Store, days, page, func(row Row, _ *pageWork) (*Spending, error) { return state.SpendingOf(row) })
}
