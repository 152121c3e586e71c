package pages

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A control is one of a mission's buttons. Its link leads to a page that asks
// for confirmation, and that page's form applies it.
//
// None depends on the mission's revision staying as the page showed it. An agent can
// keep that moving, and must not be able to keep a person from acting.
type control struct {
	Name, Title, Button string
	Danger              bool
	Mission             missionSummary
	// At most one of these is set.
	Grant     *grantRow
	Operation *engine.OperationDetails
	Fact      *engine.FactFilter
	Choices   *grantChoices

	// Form and Failure are those of a form that must be corrected.
	Form    url.Values
	Failure *failure

	// command is tried before the person is asked, and sent unless apply is set.
	command finite.Command
	apply   func() error
	// done says that what the button asks for is so already, as after a double click.
	done bool
	// hasFields says that a refusal is shown in the form, so that what was typed can be corrected.
	hasFields bool
	// back is the page to return to.
	back string
}

// controls has the function that fills in each control from the present state. It fails if the button is out of date.
var controls = map[string]func(*visit, *control) error{
	"suspend": suspendControl, "resume": resumeControl, "revoke": revokeControl, "settle": settleControl, "free": freeControl,
	"amend": amendControl, "grant": grantControl, "clear": clearControl,
}

// control returns nil if there is no such control, or the mission cannot be read.
func (v *visit) control() (c *control, err error) {
	c = &control{Name: v.r.PathValue("control"), Form: v.r.PostForm}
	prepare := controls[c.Name]
	if prepare == nil {
		return nil, errNoPage
	}
	if c.Mission, err = v.mission(); err != nil {
		return nil, err
	}
	c.back = missionPath(c.Mission.ID)
	c.apply = func() error { return v.send(c, c.command) }
	return c, prepare(v, c)
}

func (v *visit) send(c *control, command finite.Command, options ...engine.ApplyOption) error {
	_, err := v.Engine.Apply(v.ctx, v.caller.Principal, c.Mission.ID, command, options...)
	return err
}

func confirmControl(v *visit) error {
	c, err := v.control()
	if err == nil && c.done {
		return v.redirectWithResult(c.Name, c.back)
	}
	if err == nil && c.command != nil {
		err = v.send(c, c.command, engine.DryRun())
	}
	if err != nil {
		return v.refuseControl(c, err)
	}
	return v.render(http.StatusOK, "confirm", c.Title, c)
}

func applyControl(v *visit) error {
	c, err := v.control()
	if err != nil {
		return v.refuseControl(c, err)
	}
	if !c.done {
		err = c.apply()
	}
	if err != nil {
		// After a double click, the other request may have just done the work.
		if again, unreadable := v.control(); unreadable == nil && again.done {
			err = nil
		}
	}
	switch {
	case err == nil:
		return v.redirectWithResult(c.Name, c.back)
	case c.hasFields:
		c.Failure = v.explain(err)
		return v.render(c.Failure.Status, "confirm", c.Title, c)
	}
	return v.refuseControl(c, err)
}

// refuseControl shows a refusal above the mission as it now is, if that could be read.
func (v *visit) refuseControl(c *control, err error) error {
	if c == nil || errors.Is(err, errNoPage) {
		return err
	}
	return v.renderMission(v.explain(err))
}

func (c *control) requireLive() error {
	if !c.Mission.Live() {
		return stale("The mission is closed.")
	}
	return nil
}

func suspendControl(v *visit, c *control) error {
	c.Title, c.Button, c.Danger = "Suspend this mission?", "Suspend", true
	// Send the command even if somebody else has just suspended the mission, since who suspended it decides who may resume.
	c.command, c.done = &finite.SetMissionState{State: finite.Suspended}, c.Mission.State == finite.Suspended && !v.posted()
	return c.requireLive()
}

func resumeControl(v *visit, c *control) error {
	c.Title, c.Button = "Resume this mission?", "Resume"
	c.command, c.done = &finite.SetMissionState{State: finite.Open}, c.Mission.State == finite.Open
	c.apply = func() error {
		seen, err := strconv.ParseUint(v.field("entries"), 10, 63)
		if err != nil || seen > c.Mission.Entries {
			return invalid("The form does not say which suspension it ends.")
		}
		switch again, err := v.Engine.StateSetSince(v.ctx, v.caller.Principal, c.Mission.ID, seen); {
		case err != nil:
			return err
		case again:
			return stale("The mission has been suspended again since then, perhaps for a reason that you have not seen.")
		}
		return v.send(c, c.command)
	}
	return c.requireLive()
}

func revokeControl(v *visit, c *control) error {
	c.Title, c.Button, c.Danger = "Revoke this grant?", "Revoke", true
	grant, err := v.Engine.Grant(v.ctx, v.caller.Principal, c.Mission.ID, decodeID(v.query("grant")))
	if err != nil {
		return err
	}
	c.Grant, c.command, c.done = &grantRow{Grant: grant}, &finite.RevokeGrant{GrantID: grant.ID}, grant.Revoked
	if v.posted() {
		return nil
	}
	rows, _, err := v.grantTree(&c.Mission, engine.Page{Limit: windowSize})
	for _, row := range rows {
		if row.ID == grant.ID {
			c.Grant.Descendants = row.Descendants
		}
	}
	return err
}
