package finite

func (c *Admit) reduce(r *reducer) error {
	if r.records.Operation(c.OperationID) != nil {
		return duplicate("operation", c.OperationID)
	}
	r.Operation = &Operation{
		ID: c.OperationID, RunID: c.RunID, GrantID: c.GrantID, Subject: c.Subject, ApprovalID: c.ApprovalID,
		Action: c.Action, Fingerprint: c.Action.Fingerprint(),
	}
	held, err := r.checkAuthority(r.Operation, c.Verdict)
	if err != nil {
		return err
	}
	if approval := held.approval; approval != nil {
		if !Q(approval.Served).Less(approval.Uses) {
			return refuse(ErrApprovalConsumed, "approval %q has served its %s uses; ask for a new one", approval.ID, approval.Uses)
		}
		approval.Served++
		r.Approval, r.Operation.ApprovalUse = approval, approval.Served
	}
	return r.reserve(held, c.AttemptID, c.Amount)
}

func (c *Retry) reduce(r *reducer) (err error) {
	r.Operation, err = r.findOperation(c.OperationID)
	switch {
	case err != nil:
		return err
	case r.Operation.Effect != NotApplied:
		return refuse(ErrUnsafeRetry, "operation %q has the effect %s; only one that is %s may be retried", c.OperationID, r.Operation.Effect, NotApplied)
	case !Q(r.Operation.Attempts).Less(r.contract.MaxAttempts):
		return refuse(ErrRetryLimit, "operation %q has had the %s attempts that the contract allows", c.OperationID, r.contract.MaxAttempts)
	}
	held, err := r.checkAuthority(r.Operation, c.Verdict)
	if err != nil {
		return err
	}
	return r.reserve(held, c.AttemptID, c.Amount)
}

func (r *reducer) findOperation(id string) (*Operation, error) {
	return find(r.records.Operation(id), "operation", id)
}

func (r *reducer) reserve(held authority, attemptID string, amount Quantity) error {
	if r.records.Attempt(attemptID) != nil {
		return duplicate("attempt", attemptID)
	}
	if left := r.contract.Budget.Sub(r.Summary.Spent.Add(r.Summary.Reserved)); left.Less(amount) {
		return refuse(ErrBudgetExhausted, "the mission has %s left of %s; this call needs %s. Ask an owner to raise its budget.", left, r.contract.Budget, amount)
	}
	r.Summary.Reserved = r.Summary.Reserved.Add(amount)
	for i := range held.chain {
		grant := &held.chain[i]
		if grant.Left().Less(amount) {
			return refuse(ErrGrantBudgetExhausted, "grant %q has %s left of %s; this call needs %s. %s", grant.ID, grant.Left(), grant.Limit, amount, askForGrant)
		}
		grant.Reserved = grant.Reserved.Add(amount)
	}
	r.Run, r.Grants = held.run, held.chain
	r.Run.OpenAttempts++
	r.Operation.Attempts++
	r.Operation.Effect, r.Operation.LastAttemptID = NotDispatched, attemptID
	r.Attempt = &Attempt{
		ID: attemptID, OperationID: r.Operation.ID, Status: AttemptPrepared, Effect: NotDispatched,
		Amount: amount, Epoch: r.Run.Epoch, Number: r.Operation.Attempts,
	}
	return nil
}

// findAttempt loads an attempt, its operation and its run into the changes.
func (r *reducer) findAttempt(id string) (err error) {
	if r.Attempt, err = find(r.records.Attempt(id), "attempt", id); err != nil {
		return err
	}
	if r.Operation, err = r.findOperation(r.Attempt.OperationID); err != nil {
		return err
	}
	r.Run, err = r.findRun(r.Operation.RunID)
	return err
}

func (c *Dispatch) reduce(r *reducer) error {
	switch err := r.findAttempt(c.AttemptID); {
	case err != nil:
		return err
	case r.Attempt.Status != AttemptPrepared:
		return refuse(ErrAttemptState, "attempt %q is %s; only a PREPARED one can be dispatched, and only once", c.AttemptID, r.Attempt.Status)
	case r.Attempt.Epoch != r.Run.Epoch:
		return refuse(ErrStaleOwner, "attempt %q is from epoch %d and run %q is in epoch %d; settle it as not applied, then retry",
			c.AttemptID, r.Attempt.Epoch, r.Run.ID, r.Run.Epoch)
	}
	if _, err := r.checkAuthority(r.Operation, c.Verdict); err != nil {
		return err
	}
	r.Attempt.Status, r.Attempt.Effect, r.Operation.Effect = AttemptDispatched, Unknown, Unknown
	r.Run.State = RunRunning
	r.Summary.UnknownEffects++
	return nil
}

func (c *Settle) reduce(r *reducer) (err error) {
	if err := r.findAttempt(c.AttemptID); err != nil {
		return err
	}
	attempt := r.Attempt
	switch {
	case !attempt.Status.Open():
		if attempt.Effect != c.Effect || *attempt.ActualCost != c.ActualCost {
			return refuse(ErrResultConflict, "attempt %q is already settled as %s at cost %s, not %s at cost %s",
				attempt.ID, attempt.Effect, attempt.ActualCost, c.Effect, c.ActualCost)
		}
		r.Changes = Changes{Summary: r.Summary}
		return nil
	case attempt.Status == AttemptPrepared && c.Effect != NotApplied:
		return refuse(ErrAttemptState, "attempt %q was never dispatched, so it can only be settled as %s", attempt.ID, NotApplied)
	case c.Effect != Applied && c.Effect != NotApplied:
		attempt.Status = AttemptUnknown
		r.Changes = Changes{Summary: r.Summary, Attempt: attempt}
		return nil
	case attempt.Amount.Less(c.ActualCost):
		return refuse(ErrExposureExceeded, "attempt %q cost %s but reserved only %s; it stays open until it is settled again",
			attempt.ID, c.ActualCost, attempt.Amount)
	}

	if r.Grants, err = r.findChain(r.Operation.GrantID); err != nil {
		return err
	}
	for i := range r.Grants {
		grant := &r.Grants[i]
		grant.Reserved, grant.Spent = grant.Reserved.Sub(attempt.Amount), grant.Spent.Add(c.ActualCost)
	}
	r.Summary.Reserved, r.Summary.Spent = r.Summary.Reserved.Sub(attempt.Amount), r.Summary.Spent.Add(c.ActualCost)
	if attempt.Effect == Unknown {
		r.Summary.UnknownEffects--
	}
	r.Run.OpenAttempts--
	attempt.Status = AttemptFailed
	if c.Effect == Applied {
		attempt.Status = AttemptSucceeded
	}
	attempt.Effect, attempt.ActualCost, r.Operation.Effect = c.Effect, new(c.ActualCost), c.Effect
	return nil
}
