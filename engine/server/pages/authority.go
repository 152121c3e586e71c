package pages

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// These are the forms that add authority: a new mission, an amendment and a grant.

type newMissionPage struct {
	Form    url.Values
	Failure *failure
}

func showNewMission(v *visit) error {
	return v.render(http.StatusOK, "create", "New mission", newMissionPage{})
}

func createMission(v *visit) error {
	contract, err := v.readContract()
	if err == nil {
		_, err = v.Engine.CreateMission(v.ctx, v.caller.Principal, contract)
	}
	if err == nil || engine.CodeOf(err) == finite.ErrDuplicateID && v.isUnused(contract) {
		return v.redirectWithResult("create", missionPath(contract.MissionID))
	}
	refused := v.explain(err)
	return v.render(refused.Status, "create", "New mission", newMissionPage{v.r.PostForm, refused})
}

// isUnused reports whether a mission has just this contract and no history, as after a double click.
func (v *visit) isUnused(contract finite.Contract) bool {
	mission, err := v.Engine.Mission(v.ctx, v.caller.Principal, contract.MissionID)
	return err == nil && mission.Revision == 0 && reflect.DeepEqual(mission.Contract, contract)
}

func (v *visit) readContract() (contract finite.Contract, err error) {
	id, actions, resources := v.field("id"), parseNames(v.field("actions")), parseNames(v.field("resources"))
	if id == "" || len(actions) == 0 || len(resources) == 0 {
		return contract, invalid("A mission needs a name, at least one action and at least one resource.")
	}
	budget, err := parseNumber("budget", v.field("budget"))
	if err != nil {
		return contract, err
	}
	deadline, err := parseFutureTime("deadline", v.field("deadline"), finite.Millis(time.Now()))
	contract = finite.NewContract(id, budget, deadline, actions, resources)
	contract.RequiresApproval = v.field("approval") != ""
	return contract, err
}

func amendControl(v *visit, c *control) error {
	c.Title, c.Button, c.hasFields = "Amend this mission", "Amend", true
	c.apply = func() error {
		amendment, err := v.readAmendment(c.Mission.Now)
		if err != nil {
			return err
		}
		return v.send(c, amendment)
	}
	return c.requireLive()
}

func (v *visit) readAmendment(now finite.Quantity) (*finite.AmendMission, error) {
	amendment := &finite.AmendMission{Actions: parseNames(v.field("actions")), Resources: parseNames(v.field("resources"))}
	if typed := v.field("budget"); typed != "" {
		budget, err := parseNumber("budget", typed)
		if err != nil {
			return nil, err
		}
		amendment.Budget = &budget
	}
	if typed := v.field("deadline"); typed != "" {
		deadline, err := parseFutureTime("deadline", typed, now)
		if err != nil {
			return nil, err
		}
		amendment.Deadline = &deadline
	}
	if len(amendment.Actions)+len(amendment.Resources) == 0 && amendment.Budget == nil && amendment.Deadline == nil {
		return nil, invalid("Fill in what should change.")
	}
	return amendment, nil
}

// grantChoices are what the form for a grant offers.
type grantChoices struct {
	// ID is suggested when the page is shown, so that a double click makes one grant.
	ID   string
	Sets []checkboxes
	// Holders are those who have a grant already.
	Holders []string
}

// checkboxes choose among a contract's actions or resources.
type checkboxes struct {
	Name, Label string
	Boxes       []checkbox
	// Total counts the names, of which only maxChoices get a box. All says that the box for all of them is checked.
	Total int
	All   bool
}

type checkbox struct {
	Name    string
	Checked bool
}

func (v *visit) checkboxes(field, label string, names []string) (set checkboxes, chosen []string) {
	set = checkboxes{Name: field, Label: label, Total: len(names), All: v.field("all-"+field) != ""}
	for _, name := range names[:min(len(names), maxChoices)] {
		checked := slices.Contains(v.r.PostForm[field], encodeID(name))
		set.Boxes = append(set.Boxes, checkbox{name, checked})
		if checked {
			chosen = append(chosen, name)
		}
	}
	if set.All {
		return set, names
	}
	return set, chosen
}

func grantControl(v *visit, c *control) error {
	c.Title, c.Button, c.hasFields = "Give a grant", "Give grant", true
	actionBoxes, actions := v.checkboxes("actions", "May do", c.Mission.Contract.Actions)
	resourceBoxes, resources := v.checkboxes("resources", "On", c.Mission.Contract.Resources)
	c.Choices = &grantChoices{ID: "grant-" + strings.ToLower(rand.Text()[:6]), Sets: []checkboxes{actionBoxes, resourceBoxes}}
	var err error
	if c.Choices.Holders, err = v.grantHolders(c.Mission.ID); err != nil || !v.posted() {
		return cmp.Or(err, c.requireLive())
	}
	grant, unreadable := v.readGrant(&c.Mission, actions, resources)
	if unreadable == nil {
		given, err := v.Engine.Grant(v.ctx, v.caller.Principal, c.Mission.ID, grant.ID)
		c.done = err == nil && !given.Revoked && reflect.DeepEqual(given.Grant, grant)
	}
	c.apply = func() error {
		if unreadable != nil {
			return unreadable
		}
		return v.send(c, &finite.IssueGrant{Grant: grant})
	}
	return c.requireLive()
}

func (v *visit) readGrant(mission *missionSummary, actions, resources []string) (grant finite.Grant, err error) {
	grant = mission.Contract.NewGrant(v.field("id"), v.field("subject"), finite.Quantity{})
	grant.Actions, grant.Resources = actions, resources
	if grant.ID == "" || grant.Subject == "" || len(actions) == 0 || len(resources) == 0 {
		return grant, invalid("A grant needs a name, somebody to hold it, at least one action and at least one resource.")
	}
	if grant.Limit, err = parseNumber("spending limit", v.field("limit")); err != nil {
		return grant, err
	}
	if typed := v.field("depth"); typed != "" {
		if grant.Depth, err = parseNumber("depth of delegation", typed); err != nil {
			return grant, err
		}
		grant.CanDelegate = !grant.Depth.IsZero()
	}
	if typed := v.field("expires"); typed != "" {
		grant.ExpiresAt, err = parseFutureTime("expiry", typed, mission.Now)
	} else if !mission.Now.Less(grant.ExpiresAt) {
		err = invalid("The mission's deadline has passed. Amend the mission first.")
	}
	return grant, err
}
