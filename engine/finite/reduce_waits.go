package finite

func (c *Wait) reduce(r *reducer) (err error) {
	r.Run, err = r.findLiveRun(c.RunID)
	switch {
	case err != nil:
		return err
	case r.records.Wait(c.WaitID) != nil:
		return duplicate("wait", c.WaitID)
	case !r.now.Less(c.Deadline) || r.contract.Deadline.Less(c.Deadline):
		return refuse(ErrDeadline, "the wait's deadline %s must be after now (%s) and no later than the mission's (%s)", c.Deadline, r.now, r.contract.Deadline)
	}
	r.Waits = []WaitRecord{{Wait: *c, Status: WaitPending}}
	r.Waits[0].Context = nil
	r.Run.PendingWaits++
	return nil
}

func (c *Resume) reduce(r *reducer) error {
	wait, err := find(r.records.Wait(c.WaitID), "wait", c.WaitID)
	if err != nil {
		return err
	}
	if wait.Status != WaitSatisfied {
		if r.Run, err = r.findLiveRun(wait.RunID); err != nil {
			return err
		}
	}
	switch {
	case wait.Correlation != c.Correlation:
		return refuse(ErrCorrelationMismatch, "wait %q has another correlation than %q", c.WaitID, c.Correlation)
	case wait.Status == WaitSatisfied:
		return nil
	case wait.Status != WaitPending || !r.now.Less(wait.Deadline):
		return refuse(ErrWaitExpired, "wait %q is %s with deadline %s, and it is now %s", c.WaitID, wait.Status, wait.Deadline, r.now)
	}
	wait.Status = WaitSatisfied
	r.Waits = []WaitRecord{*wait}
	r.Run.PendingWaits--
	return nil
}

func (c *Join) reduce(r *reducer) (err error) {
	r.Run, err = r.findRun(c.RunID)
	switch {
	case err != nil:
		return err
	case r.Run.State != RunWaiting:
		return refuse(ErrExecutionBlocked, "run %q is %s; only a WAITING run can join", c.RunID, r.Run.State)
	case len(c.WaitIDs) == 0:
		return refuse(ErrInvalidJoin, "a join needs at least one wait")
	}
	waits := make([]*WaitRecord, len(c.WaitIDs))
	for i, id := range c.WaitIDs {
		if waits[i], err = find(r.records.Wait(id), "wait", id); err != nil {
			return err
		}
	}
	satisfied := 0
	for _, wait := range waits {
		switch {
		case wait.RunID != c.RunID:
			return refuse(ErrInvalidJoin, "wait %q belongs to run %q, not %q", wait.WaitID, wait.RunID, c.RunID)
		case wait.Status == WaitSatisfied:
			satisfied++
		case wait.Status == WaitPending:
			wait.Status = WaitCanceled
			r.Waits = append(r.Waits, *wait)
			r.Run.PendingWaits--
		}
	}
	if satisfied == 0 || (c.Mode != JoinAny && satisfied < len(waits)) {
		return refuse(ErrJoinPending, "%d of %d waits are satisfied, which is not enough for %s", satisfied, len(waits), c.Mode)
	}
	r.Run.State = RunReady
	return nil
}
