package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

func showRequest(c remoteCall) error {
	ids, err := c.requestIDs()
	if err != nil {
		return err
	}
	r, err := c.service.Request(c.Context(), ids[0])
	if err != nil {
		return err
	}
	if c.json {
		return c.printJSON(r)
	}
	rows := statusRows(r)
	if r.Outlook != nil && r.Outlook.Passes && (r.Action != nil || r.Status == engine.Pending) {
		rows = append(rows, []string{"outlook", outlookText(r.RequestDetails)})
	}
	rows = append(rows,
		[]string{"mission", r.Mission},
		[]string{"requester", fmt.Sprintf("%s %s", r.Requester.Kind, wholePersonText(nameOf(r.Requester), r.Requester.ID))},
		[]string{"asked", timeText(r.CreatedAt)},
		[]string{"requirement", fmt.Sprintf("%q, version %d", r.Requirement.Name, r.Requirement.Version)},
	)
	for _, reason := range r.Reasons {
		rows = append(rows, []string{"because", reason})
	}
	rows = append(rows, askedRows(r.RequestDetails)...)
	onceOnly := slices.ContainsFunc(slices.Concat(r.Answers, r.Beside), func(a engine.Answer) bool { return !a.Standing })
	if offer := r.Standing; offer != nil && r.Status == engine.Pending && !onceOnly {
		rows = append(rows, []string{"with --standing", fmt.Sprintf("%s, for %s", laterCallsText(r.Request, offer.Uses-1), offer.For)})
	}
	for _, answer := range r.Answers {
		rows = append(rows, answerRow(answer))
	}
	for _, answer := range r.Retracted {
		row := answerRow(answer)
		rows = append(rows, []string{"taken back", row[0] + " " + row[1]})
	}
	if err := c.printRows(rows...); err != nil {
		return err
	}
	if r.Action != nil {
		return c.printAction(r.RequestDetails)
	}
	if r.Proposal != nil {
		return c.printObject("document, written by the requester; it confers nothing", r.Proposal.Document)
	}
	return nil
}

// printAction puts what bears on the answer last, where a long payload cannot scroll it away.
func (c remoteCall) printAction(r engine.RequestDetails) error {
	var twins, before [][]string
	for _, twin := range r.Twins {
		difference := differenceText(r.Action.Payload, twin.Action.Payload)
		for _, answer := range twin.Answers {
			if !answer.Approved {
				difference += fmt.Sprintf("; rejected by %s: %q", personText(answer.Name, answer.Reviewer), answer.Note)
			}
		}
		twins = append(twins, []string{
			cmp.Or(twin.RequestID, fmt.Sprintf("call %q", twin.CallID)), twin.State, timeText(twin.Time),
			twin.Requester, abridged(twin.RunID, nameWidth), twin.Amount.String(), difference,
		})
	}
	for _, call := range slices.Backward(r.Before) {
		before = append(before, append([]string{timeText(call.Time)}, callCells(call, call.Approvers)...))
	}
	return errors.Join(
		c.printObject("payload", r.Action.Payload),
		c.printObject("preconditions", r.Action.Preconditions),
		c.printSection("JUST-BEFORE "+callHeadings, before),
		c.printSection("SAME-EFFECT STATE TIME REQUESTER RUN AMOUNT DIFFERENCE", twins),
	)
}

func askedRows(r engine.RequestDetails) [][]string {
	rows := [][]string{{"asks for", askedText(r.Request)}}
	if r.Action != nil {
		rows = append(rows, []string{"run", r.RunID}, []string{"amount", r.Amount.String()})
		if r.Budget != nil {
			rows = append(rows, []string{"applied before", historyText(r)})
		}
	} else if r.Proposal != nil {
		rows = append(rows, proposedRows(r.Proposal.Command)...)
	}
	if r.Grant != nil {
		left := fmt.Sprintf("%s of %s in %q", r.Grant.Available, r.Grant.Limit, r.Grant.ID)
		if r.Grant.Revoked {
			left += ", which is revoked"
		}
		rows = append(rows, []string{"grant has left", left})
	}
	if r.Budget == nil {
		return rows
	}
	return append(rows, []string{"mission has left", fmt.Sprintf("%s of %s%s", r.MissionLeft, r.Budget, excessText(r.Excess))})
}

func historyText(r engine.RequestDetails) string {
	text := "never"
	if r.History.Applied > 0 {
		text = fmt.Sprintf("%d×, last at %s", r.History.Applied, timeText(r.History.LastAppliedAt))
	}
	if len(r.History.InFlight) > 0 {
		text += "; a call with the same effect is now in flight, or of unknown outcome"
	}
	if slices.ContainsFunc(r.Twins, func(twin engine.Twin) bool { return twin.State == string(engine.Approved) }) {
		text += "; BUT a call with the same effect is already approved, and may yet run"
	}
	return text
}

func proposedRows(command finite.Command) [][]string {
	switch c := command.(type) {
	case *finite.ActivatePlan:
		return [][]string{{"plan", fmt.Sprintf("%q in place of %q, in run %q", c.PlanID, c.ExpectedPlan, c.RunID)}}
	case *finite.AmendMission:
		budget, deadline := "unchanged", "unchanged"
		if c.Budget != nil {
			budget = "set to " + c.Budget.String()
		}
		if c.Deadline != nil {
			deadline = "set to " + timeText(*c.Deadline)
		}
		return [][]string{
			{"adds actions", cmp.Or(namesText(c.Actions), "none")},
			{"adds resources", cmp.Or(namesText(c.Resources), "none")},
			{"budget", budget},
			{"deadline", deadline},
		}
	case *finite.IssueGrant:
		g, delegation := c.Grant, "no"
		if g.CanDelegate {
			delegation = fmt.Sprintf("yes, to a depth of %s", g.Depth)
		}
		return [][]string{
			{"new grant", fmt.Sprintf("%q for %q", g.ID, g.Subject)},
			{"actions", namesText(g.Actions)},
			{"resources", namesText(g.Resources)},
			{"limit", g.Limit.String()},
			{"valid", fmt.Sprintf("from %s until %s", timeText(g.NotBefore), timeText(g.ExpiresAt))},
			{"may delegate", delegation},
		}
	}
	return nil
}

func answerRow(answer engine.Answer) []string {
	verb, text := "rejected by", wholePersonText(answer.Name, answer.Reviewer)+" at "+timeText(answer.Time)
	if answer.Approved {
		verb = "approved by"
	}
	if answer.Standing {
		text += ", standing"
	}
	if !answer.Uses.IsZero() {
		text += fmt.Sprintf(", for %s uses", answer.Uses)
	}
	if !answer.ExpiresAt.IsZero() {
		text += ", until " + timeText(answer.ExpiresAt)
	}
	if answer.Note != "" {
		text += ": " + answer.Note
	}
	return []string{verb, text}
}
