package finite

import "slices"

const firstPlan = "initial"

func firstSegment(runID string) string { return runID + ":segment:0" }

func (c *StartRun) reduce(r *reducer) error {
	switch {
	case r.records.Run(c.RunID) != nil:
		return duplicate("run", c.RunID)
	case r.Summary.State != Open:
		return r.missionBlocked()
	case !r.now.Less(r.contract.Deadline):
		return r.pastDeadline(ErrExecutionBlocked)
	}
	r.Run = &Run{ID: c.RunID, State: RunReady, SegmentID: firstSegment(c.RunID), PlanID: firstPlan}
	r.Summary.LiveRuns++
	return nil
}

func (c *ContinueRun) reduce(r *reducer) (err error) {
	if r.Run, err = r.findLiveRun(c.RunID); err != nil {
		return err
	}
	if r.Summary.State == Closed {
		return r.missionBlocked()
	}
	r.Run.SegmentID = c.SegmentID
	r.Run.Epoch++
	return r.useName(r.Run, SegmentName, c.SegmentID, r.Run.Epoch)
}

func (c *ActivatePlan) reduce(r *reducer) (err error) {
	if r.Run, err = r.findLiveRun(c.RunID); err != nil {
		return err
	}
	if r.Summary.State != Open {
		return r.missionBlocked()
	}
	if r.Run.PlanID != c.ExpectedPlan {
		return refuse(ErrRevisionConflict, "run %q is on plan %q, not the expected %q; read it again", c.RunID, r.Run.PlanID, c.ExpectedPlan)
	}
	r.Run.PlanID = c.PlanID
	r.Run.Replans++
	return r.useName(r.Run, PlanName, c.PlanID, r.Run.Replans)
}

func (c *SetMissionState) reduce(r *reducer) error {
	summary := &r.Summary
	if summary.State == Closed {
		return r.missionBlocked()
	}
	if c.State == Closed && (summary.LiveRuns > 0 || !summary.Reserved.IsZero() || summary.UnknownEffects > 0) {
		return refuse(ErrUnsettledWork, "the mission has %d live runs, %s reserved and %d unknown outcomes; end and settle them first",
			summary.LiveRuns, summary.Reserved, summary.UnknownEffects)
	}
	summary.State = c.State
	return nil
}

var transitions = map[RunState][]RunState{
	RunReady:     {RunRunning, RunWaiting, RunCompleted, RunPaused, RunCanceled, RunFailed},
	RunRunning:   {RunReady, RunWaiting, RunPaused, RunCanceling, RunCompleted, RunFailed},
	RunWaiting:   {RunReady, RunPaused, RunCanceling, RunFailed},
	RunPaused:    {RunReady, RunCanceling, RunFailed},
	RunCanceling: {RunCanceled, RunFailed},
}

func (c *Transition) reduce(r *reducer) error {
	run, err := r.findRun(c.RunID)
	switch {
	case err != nil:
		return err
	case !slices.Contains(transitions[run.State], c.To):
		return refuse(ErrInvalidTransition, "run %q cannot go from %s to %q; it can go to %v", run.ID, run.State, c.To, transitions[run.State])
	case c.To == RunCompleted && (run.OpenAttempts > 0 || run.PendingWaits > 0):
		return refuse(ErrUnsettledWork, "run %q has %d open attempts and %d pending waits; resolve them first", run.ID, run.OpenAttempts, run.PendingWaits)
	case c.To == RunWaiting && (run.OpenAttempts > 0 || run.PendingWaits == 0):
		return refuse(ErrInvalidWait, "run %q has %d open attempts and %d pending waits; waiting needs no open attempt and a pending wait",
			run.ID, run.OpenAttempts, run.PendingWaits)
	}
	run.State, r.Run = c.To, run
	if c.To.Ended() {
		r.Summary.LiveRuns--
	}
	return nil
}
