package pages

import (
	"net/http"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

type missionSummary struct {
	engine.Mission
	ID    string
	Meter meter
	// Status is the state in lower case, or "expired" once the deadline has passed.
	Status string
}

func summarize(mission engine.Mission) missionSummary {
	summary := missionSummary{
		Mission: mission, ID: mission.Contract.MissionID, Status: strings.ToLower(string(mission.State)),
		Meter: newMeter(mission.Contract.Budget, mission.Spent, mission.Reserved, finite.Quantity{}),
	}
	if summary.Live() && !mission.Now.Less(mission.Contract.Deadline) {
		summary.Status = "expired"
	}
	return summary
}

// Live says that the mission has not been closed.
func (m missionSummary) Live() bool { return m.State == finite.Open || m.State == finite.Suspended }

// Working says that calls can pass now.
func (m missionSummary) Working() bool { return m.Status == "open" }

type missionsPage struct {
	Missions []missionSummary
	Pager    pager
}

func showMissions(v *visit) error {
	list := v.listing("/missions", "missions")
	rows, next, err := readRows(list.from(listSize), func(page engine.Page) (engine.List[engine.Mission], error) {
		return v.Engine.Missions(v.ctx, v.caller.Principal, page)
	}, func(mission engine.Mission) (missionSummary, bool) { return summarize(mission), true })
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "missions", "Missions", missionsPage{rows, list.pager(next)})
}

type unresolvedRow struct {
	engine.OperationDetails
	MaySettle bool
}

type missionPage struct {
	Mission missionSummary
	// Spendable is what all grants together could still spend. It is nil if there are too many to add up.
	Spendable                   *finite.Quantity
	Chart                       *chart
	Grants                      []grantRow
	Unresolved                  []unresolvedRow
	Latest                      []callRow
	GrantPager, UnresolvedPager pager

	MaySetState, MayAmend, MayGrant bool
	// Failure is that of a button that changed nothing.
	Failure *failure
}

func (v *visit) mission() (missionSummary, error) {
	mission, err := v.Engine.Mission(v.ctx, v.caller.Principal, decodeID(v.r.PathValue("mission")))
	return summarize(mission), err
}

func showMission(v *visit) error { return v.renderMission(nil) }

// latestCalls is how many calls a mission's first page shows.
const latestCalls = 5

func (v *visit) renderMission(refused *failure) error {
	mission, err := v.mission()
	if err != nil {
		return err
	}
	page := missionPage{Mission: mission, Failure: refused}
	if err := v.listGrants(&page); err != nil {
		return err
	}
	if page.Chart, err = v.spendingChart(&mission); err != nil {
		return err
	}
	// One read is enough here, since the page that stops a mission must be quick.
	latest, err := v.Engine.Calls(v.ctx, v.caller.Principal, mission.ID, engine.CallFilter{}, engine.Page{Limit: latestCalls})
	if err != nil {
		return err
	}
	for _, call := range latest.Items {
		page.Latest = append(page.Latest, v.linkedCallRow(&mission, call))
	}
	list := v.listing(missionPath(mission.ID), "unresolved")
	unresolved, err := v.Engine.Unresolved(v.ctx, v.caller.Principal, mission.ID, list.from(listSize))
	if err != nil {
		return err
	}
	for _, operation := range unresolved.Items {
		page.Unresolved = append(page.Unresolved, unresolvedRow{OperationDetails: operation})
	}
	page.UnresolvedPager = list.pager(unresolved.Next)
	v.checkPermissions(mission.ID, page.permissionChecks(v.caller.Principal.ID)...)
	return v.render(refused.statusOr(http.StatusOK), "mission", "Mission "+mission.ID, page)
}

func (p *missionPage) permissionChecks(reader string) (checks []permissionCheck) {
	for i, row := range p.Unresolved {
		checks = append(checks, permissionCheck{&p.Unresolved[i].MaySettle, settlement(row.Attempt.ID)})
	}
	for i, row := range p.Grants {
		if !row.Ended {
			checks = append(checks, permissionCheck{&p.Grants[i].MayRevoke, engine.Intent{Command: &finite.RevokeGrant{GrantID: row.ID}}})
		}
	}
	if !p.Mission.Live() {
		return checks
	}
	contract, other := p.Mission.Contract, finite.Suspended
	if p.Mission.State == finite.Suspended {
		other = finite.Open
	}
	checks = append(checks,
		permissionCheck{&p.MaySetState, engine.Intent{Command: &finite.SetMissionState{State: other}}},
		permissionCheck{&p.MayAmend, engine.Intent{Command: &finite.AmendMission{Budget: &contract.Budget}}})
	if p.Mission.Status == "expired" {
		return checks
	}
	// Ask about the smallest grant on each resource, which whoever may give any grant may give.
	// With too many resources to ask about, show the button anyway.
	p.MayGrant = len(contract.Resources) > listSize
	for _, resource := range contract.Resources[:min(len(contract.Resources), listSize)] {
		small := contract.NewGrant("new", reader, finite.Q(0))
		small.Actions, small.Resources = small.Actions[:min(len(small.Actions), 1)], []string{resource}
		checks = append(checks, permissionCheck{&p.MayGrant, engine.Intent{Command: &finite.IssueGrant{Grant: small}}})
	}
	return checks
}
