package scenario

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// stepText says what a step does. The command is nil if the step has none, or it is malformed.
func stepText(s *step, command finite.Command) string {
	switch {
	case s.call != nil:
		return s.call.String()
	case s.ending != nil:
		return "finishes call " + word(s.ending.id)
	case s.answer != nil:
		return s.answer.String()
	case s.proposal != nil && command == nil:
		return "proposes " + brief(s.proposal.command)
	case s.proposal != nil:
		return "proposes that someone " + Describe(command)
	case command == nil:
		return "sends " + brief(s.command)
	default:
		return Describe(command)
	}
}

func (c *call) String() string {
	if c.parsed == nil {
		return "calls " + brief(c.text)
	}
	action := c.parsed.Action
	text := fmt.Sprintf("calls %s on %s", word(action.Capability), word(action.Resource))
	if len(action.Payload.Value()) > 0 {
		text += " with " + brief(action.Payload.Bytes())
	}
	if c.parsed.ID != "" {
		text += fmt.Sprintf(" (call %s)", word(c.parsed.ID))
	}
	return text
}

func outcomeText(outcome engine.Outcome) string {
	if outcome.Effect == finite.Unknown {
		return "its outcome is unknown, so its amount stays reserved"
	}
	text := fmt.Sprintf("%s, at a cost of %s", outcomes[outcome.Effect], outcome.Cost)
	if outcome.Failed {
		text += "; the tool reported an error"
	}
	return text
}

func (a *answer) String() string {
	text := "rejects"
	if a.approve {
		text = "approves"
	}
	text = fmt.Sprintf("%s %s (requirement %s)", text, a.about, word(a.requirement))
	if a.terms.Note != "" {
		text += fmt.Sprintf(": %.200q", a.terms.Note)
	}
	return text
}

func (t topic) String() string {
	if t.proposed {
		return "proposal " + word(t.id)
	}
	return "call " + word(t.id)
}

var outcomes = map[finite.Effect]string{finite.Applied: "applied", finite.NotApplied: "not applied"}

// Describe says in words what the sender of a command does, as in "starts run r".
func Describe(command finite.Command) string {
	switch c := command.(type) {
	case *finite.StartRun:
		return "starts run " + word(c.RunID)
	case *finite.ContinueRun:
		return fmt.Sprintf("continues run %s as segment %s", word(c.RunID), word(c.SegmentID))
	case *finite.ActivatePlan:
		return fmt.Sprintf("activates plan %s in run %s", word(c.PlanID), word(c.RunID))
	case *finite.SetMissionState:
		return fmt.Sprintf("makes the mission %s", c.State)
	case *finite.IssueGrant:
		return grantText(c.Grant)
	case *finite.RevokeGrant:
		return "revokes grant " + word(c.GrantID)
	case *finite.Approve:
		return fmt.Sprintf("records approval %s by %s", word(c.Approval.ID), word(c.Approval.Approver))
	case *finite.WithdrawApproval:
		return "withdraws approval " + word(c.ApprovalID)
	case *finite.Admit:
		return fmt.Sprintf("asks to call %s on %s with %s, reserving %s (operation %s, attempt %s)",
			word(c.Action.Capability), word(c.Action.Resource), brief(c.Action.Payload.Bytes()), c.Amount, word(c.OperationID), word(c.AttemptID))
	case *finite.Retry:
		return fmt.Sprintf("retries operation %s, reserving %s (attempt %s)", word(c.OperationID), c.Amount, word(c.AttemptID))
	case *finite.Dispatch:
		return "dispatches attempt " + word(c.AttemptID)
	case *finite.Settle:
		if c.Effect == finite.Unknown {
			return fmt.Sprintf("reports that the outcome of attempt %s is unknown", word(c.AttemptID))
		}
		return fmt.Sprintf("settles attempt %s as %s, at a cost of %s", word(c.AttemptID), outcomes[c.Effect], c.ActualCost)
	case *finite.Wait:
		return fmt.Sprintf("adds %s wait %s to run %s", c.Kind, word(c.WaitID), word(c.RunID))
	case *finite.Resume:
		return "satisfies wait " + word(c.WaitID)
	case *finite.Join:
		return fmt.Sprintf("wakes run %s on %s of the waits %s", word(c.RunID), strings.ToLower(string(c.Mode)), words(c.WaitIDs))
	case *finite.Transition:
		return fmt.Sprintf("moves run %s to %s", word(c.RunID), c.To)
	case *finite.Verify:
		return fmt.Sprintf("assesses run %s (revision %s)", word(c.RunID), word(c.Revision))
	case *finite.Accept:
		return fmt.Sprintf("marks the result of run %s %s", word(c.RunID), c.Decision)
	case *finite.Invalidate:
		return "invalidates the assessment of run " + word(c.RunID)
	case *finite.AmendMission:
		return amendmentText(c)
	default:
		return "sends " + command.Type()
	}
}

func amendmentText(a *finite.AmendMission) string {
	var changes []string
	if len(a.Actions) > 0 {
		changes = append(changes, "adds the actions "+words(a.Actions))
	}
	if len(a.Resources) > 0 {
		changes = append(changes, "adds the resources "+words(a.Resources))
	}
	if a.Budget != nil {
		changes = append(changes, "sets the budget to "+a.Budget.String())
	}
	if a.Deadline != nil {
		changes = append(changes, "sets the deadline to "+a.Deadline.String())
	}
	return "amends the mission: " + strings.Join(changes, "; ")
}

func grantText(g finite.Grant) string {
	text := fmt.Sprintf("grants %s up to %s for %s on %s (grant %s", word(g.Subject), g.Limit, words(g.Actions), words(g.Resources), word(g.ID))
	if g.ParentID != "" {
		text += ", under " + word(g.ParentID)
	}
	return text + ")"
}

// word quotes a name unless it reads as one word.
func word(name string) string {
	if quoted := strconv.Quote(name); name == "" || len(quoted) != len(name)+2 || strings.ContainsAny(name, " ,()") {
		return quoted
	}
	return name
}

func words(names []string) string {
	const most = 5
	if len(names) == 0 {
		return "nothing"
	}
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, word(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
