package finite

import (
	"maps"
	"slices"
)

func newCommand(name string) Command {
	switch name {
	case "startRun":
		return new(StartRun)
	case "continueRun":
		return new(ContinueRun)
	case "activatePlan":
		return new(ActivatePlan)
	case "missionState":
		return new(SetMissionState)
	case "grant":
		return new(IssueGrant)
	case "revokeGrant":
		return new(RevokeGrant)
	case "approve":
		return new(Approve)
	case "withdrawApproval":
		return new(WithdrawApproval)
	case "admit":
		return new(Admit)
	case "retry":
		return new(Retry)
	case "dispatch":
		return new(Dispatch)
	case "settle":
		return new(Settle)
	case "wait":
		return new(Wait)
	case "resume":
		return new(Resume)
	case "join":
		return new(Join)
	case "transition":
		return new(Transition)
	case "verify":
		return new(Verify)
	case "accept":
		return new(Accept)
	case "invalidate":
		return new(Invalidate)
	}
	return nil
}

var workflowCommands = []string{"registerTrigger", "fireTrigger", "tickTrigger", "registerGraph", "attachGraph", "completeNode"}

func (c *StartRun) read(f fields) { c.RunID = f.text("runId") }

func (c *ContinueRun) read(f fields) { c.RunID, c.SegmentID = f.text("runId"), f.text("segmentId") }

func (c *ActivatePlan) read(f fields) {
	c.RunID, c.PlanID, c.ExpectedPlan = f.text("runId"), f.text("planId"), f.text("expectedPlan")
}

func (c *SetMissionState) read(f fields) { c.State = choice(f, "state", Open, Suspended, Closed) }

func (c *IssueGrant) read(f fields) { f.record("grant", c.Grant.read) }

func (c *RevokeGrant) read(f fields) { c.GrantID = f.text("grantId") }

func (c *Approve) read(f fields) { f.record("approval", c.Approval.read) }

func (c *WithdrawApproval) read(f fields) { c.ApprovalID = f.text("approvalId") }

func (c *Admit) read(f fields) {
	c.RunID, c.OperationID, c.AttemptID = f.text("runId"), f.text("operationId"), f.text("attemptId")
	c.GrantID, c.Subject, c.ApprovalID = f.text("grantId"), f.text("subject"), f.optionalText("approvalId")
	f.record("action", c.Action.read)
	c.Amount, c.Verdict = f.quantity("amount"), readVerdict(f)
}

func (c *Retry) read(f fields) {
	c.OperationID, c.AttemptID = f.text("operationId"), f.text("attemptId")
	c.Amount, c.Verdict = f.quantity("amount"), readVerdict(f)
}

func (c *Dispatch) read(f fields) {
	c.AttemptID, c.NodeID, c.Verdict = f.text("attemptId"), f.optionalText("nodeId"), readVerdict(f)
}

func (c *Settle) read(f fields) {
	c.AttemptID, c.Effect = f.text("attemptId"), choice(f, "effect", Applied, NotApplied, Unknown)
	c.ActualCost = f.quantity("actualCost")
}

func (c *Wait) read(f fields) {
	c.RunID, c.WaitID, c.Correlation = f.text("runId"), f.text("waitId"), f.text("correlation")
	c.Deadline = f.quantity("deadline")
	c.Kind = choice(f, "kind", ForInput, ForAuthorization, ForExternal, ForTimer, ForReconciliation)
}

func (c *Resume) read(f fields) { c.WaitID, c.Correlation = f.text("waitId"), f.text("correlation") }

func (c *Join) read(f fields) {
	c.RunID, c.WaitIDs, c.Mode = f.text("runId"), f.set("waitIds"), choice(f, "mode", JoinAll, JoinAny)
}

func (c *Transition) read(f fields) { c.RunID, c.To = f.text("runId"), RunState(f.text("to")) }

func (c *Verify) read(f fields) {
	c.RunID, c.Assessor, c.Revision = f.text("runId"), f.text("assessor"), f.text("revision")
	f.record("results", func(results fields) {
		c.Results = make(map[string]Result, len(results.members))
		for _, criterion := range slices.Sorted(maps.Keys(results.members)) {
			c.Results[criterion] = choice(results, criterion, Pass, Fail, Inconclusive)
		}
	})
	c.Evidence, c.Rationale = f.set("evidence"), f.text("rationale")
}

func (c *Accept) read(f fields) {
	c.RunID, c.Authority, c.VerificationRevision = f.text("runId"), f.text("authority"), f.text("verificationRevision")
	c.Decision, c.Rationale = choice(f, "decision", Accepted, AcceptanceRejected, Deferred), f.text("rationale")
}

func (c *Invalidate) read(f fields) { c.RunID, c.Reason = f.text("runId"), f.text("reason") }
