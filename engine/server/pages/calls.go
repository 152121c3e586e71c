package pages

import (
	"cmp"
	"html/template"
	"net/http"
	"strconv"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/visible"
)

// A callRow holds no payload, so that a list of large ones needs little memory.
type callRow struct {
	engine.CallRecord
	Brief template.HTML
	Now   finite.Quantity
	// Verdict is the outcome in a word or two, and Tone its colour.
	Verdict, Tone string
	// Link is empty where the person may not open the call's page.
	Link string
}

func newCallRow(call engine.CallRecord, now finite.Quantity) callRow {
	row := callRow{CallRecord: call, Brief: brief(call.Payload), Now: now}
	row.Payload = nil
	switch {
	case call.Code == engine.ErrApprovalRequired:
		row.Verdict, row.Tone = "needed approval", "wait"
	case call.Code == engine.ErrAlreadyApplied:
		row.Verdict = "repeat"
	case call.Outcome == engine.CallRefused:
		row.Verdict, row.Tone = "refused", "bad"
	case call.Outcome == engine.CallApplied && call.Failed:
		row.Verdict, row.Tone = "ran and failed", "wait"
	case call.Outcome == engine.CallApplied:
		row.Verdict, row.Tone = "applied", "good"
	case call.Outcome == engine.CallOpen:
		row.Verdict, row.Tone = "open", "accent"
	case call.Outcome == engine.CallUnknown:
		row.Verdict, row.Tone = "outcome unknown", "wait"
	default:
		row.Verdict = "not applied"
	}
	return row
}

func (v *visit) linkedCallRow(mission *missionSummary, call engine.CallRecord) callRow {
	row := newCallRow(call, mission.Now)
	row.Link = v.base + callPath(mission.ID, call.Entry)
	return row
}

var outcomeChoices = []choice{
	{"", "Any"}, {string(engine.CallApplied), "Applied"}, {string(engine.CallRefused), "Refused"},
	{string(engine.CallNotApplied), "Not applied"}, {string(engine.CallUnknown), "Unknown"}, {string(engine.CallOpen), "Open"},
}

type callsPage struct {
	Mission              missionSummary
	Rows                 []callRow
	Search, Since, Until string
	Menus                []menu
	Filtered             bool
	Pager                pager
	// Failure is that of a filter which could not be read.
	Failure *failure
}

func showCalls(v *visit) error {
	mission, err := v.mission()
	if err != nil {
		return err
	}
	page := callsPage{Mission: mission, Search: v.query("q"), Since: v.query("since"), Until: v.query("until")}
	holders, err := v.grantHolders(mission.ID)
	if err != nil {
		return err
	}
	page.Menus = []menu{
		{"outcome", "Outcome", v.query("outcome"), outcomeChoices},
		v.nameMenu("capability", "Action", mission.Contract.Actions, visible.Text),
		v.nameMenu("requester", "Called by", holders, shortName),
	}
	filter, err := v.callFilter()
	page.Filtered = filter != (engine.CallFilter{})
	if err != nil {
		page.Failure = &failure{Status: http.StatusUnprocessableEntity, Reasons: failureOf(err).Reasons}
	} else {
		list, next := v.listing(missionPath(mission.ID)+"/calls", "calls"), ""
		if page.Rows, next, err = readRows(list.from(listSize), func(page engine.Page) (engine.List[engine.CallRecord], error) {
			return v.Engine.Calls(v.ctx, v.caller.Principal, mission.ID, filter, page)
		}, func(call engine.CallRecord) (callRow, bool) { return v.linkedCallRow(&mission, call), true }); err != nil {
			return err
		}
		page.Pager = list.pager(next)
	}
	return v.render(page.Failure.statusOr(http.StatusOK), "calls", "Activity in "+mission.ID, page)
}

func (v *visit) callFilter() (filter engine.CallFilter, err error) {
	filter = engine.CallFilter{
		Search: v.query("q"), Requester: decodeID(v.query("requester")), Capability: decodeID(v.query("capability")), Outcome: engine.CallOutcome(v.query("outcome")),
	}
	if since := v.query("since"); since != "" {
		if filter.Since, err = parseTime("first day", since); err != nil {
			return filter, err
		}
	}
	if until := v.query("until"); until != "" {
		filter.Until, err = parseTime("last day", until)
		filter.Until = filter.Until.Add(finite.Q(dayMillis))
	}
	return filter, err
}

type callPage struct {
	engine.CallDetails
	Row        callRow
	MissionID  string
	ApprovedBy []namedPerson
	// MayReadMission and MaySettle say which links the person can use.
	MayReadMission, MaySettle bool
	Asked                     []askedRow
}

// An askedRow is a request that a refused call opened, or that refused it.
type askedRow struct {
	engine.RequestRef
	Readable bool
}

func showCall(v *visit) error {
	entry, err := strconv.ParseUint(v.r.PathValue("entry"), 10, 63)
	if err != nil {
		return errNoPage
	}
	page := callPage{MissionID: decodeID(v.r.PathValue("mission"))}
	if page.CallDetails, err = v.Engine.Call(v.ctx, v.caller.Principal, page.MissionID, entry); err != nil {
		return err
	}
	page.Row = newCallRow(page.CallRecord, page.Time)
	page.ApprovedBy = namePeople(page.Approvers, cmp.Or(page.ApprovedIn, &engine.AnsweredRequest{}).Answers)
	checks := []permissionCheck{{&page.MayReadMission, engine.Intent{}}}
	if page.Attempt != nil && page.Attempt.Status.Open() {
		checks = append(checks, permissionCheck{&page.MaySettle, settlement(page.Attempt.ID)})
	}
	page.Asked = make([]askedRow, len(page.Requests))
	for i, ref := range page.Requests {
		page.Asked[i].RequestRef = ref
		checks = append(checks, permissionCheck{&page.Asked[i].Readable, engine.Intent{RequestID: ref.ID}})
	}
	v.checkPermissions(page.MissionID, checks...)
	return v.render(http.StatusOK, "call", page.Capability+" on "+page.Resource, page)
}

// showOperation leads to the page of a call that is known by its id.
func showOperation(v *visit) error {
	mission := decodeID(v.r.PathValue("mission"))
	operation, err := v.Engine.Operation(v.ctx, v.caller.Principal, mission, decodeID(v.r.PathValue("operation")))
	if err != nil {
		return err
	}
	return v.redirect(callPath(mission, operation.Attempt.Entry))
}
