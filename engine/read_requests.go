package engine

import (
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// RequestDetails are a request and what a reviewer needs in order to judge it.
type RequestDetails struct {
	Request
	// Answerable reports whether the reader could approve it now, given a proof.
	Answerable bool `json:"answerable"`
	// Now is the mission's time when it was read.
	Now finite.Quantity `json:"now"`
	// Budget, MissionLeft, Excess and History are left out for a requester who may not read the
	// mission, and so is Grant unless it is theirs.
	Budget      *finite.Quantity `json:"budget,omitempty"`
	MissionLeft *finite.Quantity `json:"missionLeft,omitempty"`
	Excess      finite.Quantity  `json:"excess,omitzero"`
	// Grant is the one that the action would draw on, or a proposed grant's parent.
	Grant    *Grant    `json:"grant,omitzero"`
	History  History   `json:"history"`
	Approval *Approval `json:"approval,omitzero"`
	// AnswerBy is when the request, the mission, the grant or an earlier approver's term ends, whichever is first.
	AnswerBy finite.Quantity `json:"answerBy"`
	// Retractable reports whether the reader has an answer that they could take back to some effect.
	Retractable bool `json:"retractable,omitzero"`
	// Stands reports whether its approval could cover another call.
	Stands bool `json:"stands,omitzero"`

	// The rest is set only by [Engine.Request]. Outlook is nil once the request can lead to nothing
	// more. Obstacles are the reasons why it would not pass, which no approval removes.
	Outlook   *Outlook `json:"outlook,omitzero"`
	Obstacles []string `json:"obstacles,omitempty"`
	// Twins have the same effect, and Before are the requester's last calls before it asked. Both are newest first.
	Twins  []Twin       `json:"twins,omitempty"`
	Before []CallRecord `json:"before,omitempty"`
	// Beside are the approvals, without their notes, of the same call's other requests. Their terms count too.
	Beside []Answer `json:"beside,omitempty"`
}

// Request returns a request in any status, with all that bears on its answer.
func (e *Engine) Request(ctx context.Context, who Principal, id string) (RequestDetails, error) {
	return e.request(ctx, who, id, func(t *turn, d *RequestDetails) (err error) {
		if d.Action != nil {
			if d.Beside = t.ApprovalsBeside(id); d.Status == Pending {
				t.dropStaleOffer(d)
			}
			if d.Twins, err = t.twins(who, &d.Request, d.History); err == nil {
				d.Before, err = t.callsBefore(who, &d.Request)
			}
		}
		// The outlook of a proposal would tell its proposer the mission's figures.
		if err == nil && (d.Action != nil || d.Budget != nil) {
			d.Outlook, d.Obstacles = t.outlook(&d.Request)
		}
		return err
	})
}

func (e *Engine) request(ctx context.Context, who Principal, id string, add func(*turn, *RequestDetails) error) (details RequestDetails, err error) {
	err = e.readRequest(ctx, who, id, func(t *turn) (err error) {
		if err = t.closeIfOverdue(id); err != nil {
			return err
		}
		if err = t.authorizeRead(t.newRequestEntry(who, TypeRead, id)); err == nil {
			details, err = t.requestDetails(who, id)
		}
		if err == nil && t.Err() == nil {
			err = add(t, &details)
		}
		return err
	})
	if err != nil {
		return RequestDetails{}, err
	}
	return details, nil
}

// newRequestEntry starts an entry for something that a principal does to a request.
func (t *turn) newRequestEntry(who Principal, what, requestID string) *Entry {
	entry := t.newEntry(who, what)
	entry.RequestID = requestID
	return entry
}

// readRequest runs look on a request that must exist.
func (e *Engine) readRequest(ctx context.Context, who Principal, id string, look func(*turn) error) error {
	keys := func(v *state.View) []store.Key { return v.RequestKeys(id) }
	err := e.read(ctx, who, model.RequestMission(id), keys, func(t *turn) error {
		if t.RequestWithoutContent(id) == nil {
			return model.NotFound("request", id)
		}
		return look(t)
	})
	if CodeOf(err) == finite.ErrNotFound {
		return model.NotFound("request", id)
	}
	return err
}

// closeIfOverdue puts an expiry on record before a reader is told of it.
func (t *turn) closeIfOverdue(id string) error {
	if !t.Overdue(id) {
		return nil
	}
	defer t.ForgetRequest(id)
	host := t.e.config.Host
	return t.e.inRequest(t.ctx, host, id, queue.Person, func(t *turn) error {
		t.Expire(id, host, t.Now())
		return nil
	})
}

func (t *turn) requestDetails(who Principal, id string) (_ RequestDetails, err error) {
	request := t.Request(id)
	if request == nil {
		return RequestDetails{}, t.Err()
	}
	details := RequestDetails{Request: *request, Now: t.Now(), Budget: new(t.Contract.Budget), MissionLeft: new(t.Left()), Excess: t.Head.Excess}
	if details.Action != nil {
		details.Grant, details.History = t.Grant(details.GrantID), t.HistoryOf(id)
	} else if issue, ok := details.Proposal.Command.(*finite.IssueGrant); ok && issue.Grant.ParentID != "" {
		details.Grant = t.Grant(issue.Grant.ParentID)
	}
	if details.ApprovalID != "" {
		details.Approval, details.Stands = t.Approval(details.ApprovalID), t.Stands(details.ApprovalID)
	}
	details.AnswerBy, details.Retractable = t.answerBy(request), t.retractable(who, &details)
	if details.Stands {
		t.dropStaleOffer(&details)
	}
	if who.ID == details.Requester.ID {
		allowed, err := t.mayReadMission(who)
		if err != nil {
			return RequestDetails{}, err
		}
		if !allowed {
			details.withholdMission()
		}
	}
	if state.CheckAnswerable(request, who, true, details.Now, model.Format) == nil {
		details.Answerable, err = t.allows(t.newRequestEntry(who, TypeApprove, id))
	}
	return details, err
}

// withholdMission removes all that is not the requester's own, since any participant can open a request.
func (d *RequestDetails) withholdMission() {
	d.Budget, d.MissionLeft, d.Excess, d.History = nil, nil, finite.Quantity{}, History{}
	if d.Grant != nil && d.Grant.Subject != d.Requester.ID {
		d.Grant = nil
	}
}

func (t *turn) retractable(who Principal, d *RequestDetails) bool {
	if given := d.Approval; given != nil {
		return d.AnsweredBy(who.ID) && (given.Usable(d.Now) || d.Stands)
	}
	_, err := t.CheckRetractable(d.ID, who.ID, d.Now)
	return err == nil
}

// Requests lists the pending requests that the principal may read, in one
// mission or, if that is empty, in all.
func (e *Engine) Requests(ctx context.Context, who Principal, mission string, page Page) (List[RequestDetails], error) {
	return list(ctx, e, state.KindPending, mission, page, func(t *turn, row Row) (*RequestDetails, error) {
		return t.pendingRequest(who, model.RequestID(row.Mission, row.ID))
	})
}

// pendingRequest returns nil unless the request is pending, and the principal may read it.
func (t *turn) pendingRequest(who Principal, id string) (*RequestDetails, error) {
	if !who.MayEnter(t.Mission) {
		return nil, nil
	}
	if err := t.closeIfOverdue(id); err != nil {
		return nil, err
	}
	if request := t.RequestWithoutContent(id); request == nil || request.Status != Pending {
		return nil, nil
	}
	return t.readableRequest(who, id)
}
