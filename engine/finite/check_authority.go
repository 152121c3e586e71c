package finite

import "slices"

// authority holds copies of the records that authorize an operation.
type authority struct {
	run      *Run
	chain    []GrantRecord
	approval *ApprovalRecord
}

// checkAuthority runs at every admit, retry and dispatch, so authority that is lost after an admit stops its
// dispatch.
func (r *reducer) checkAuthority(operation *Operation, verdict Verdict) (held authority, err error) {
	if held.run, err = r.findRun(operation.RunID); err != nil {
		return held, err
	}
	if err = r.checkExecutable(held.run); err != nil {
		return held, err
	}
	if err = r.checkVerdict(verdict); err != nil {
		return held, err
	}
	if held.chain, err = r.checkGrants(operation); err != nil {
		return held, err
	}
	if r.contract.RequiresApproval || operation.ApprovalID != "" {
		held.approval, err = r.checkApproval(operation)
	}
	return held, err
}

func (r *reducer) checkExecutable(run *Run) error {
	switch {
	case r.Summary.State != Open:
		return r.missionBlocked()
	case run.State != RunReady && run.State != RunRunning:
		return refuse(ErrExecutionBlocked, "run %q is %s; it must be READY or RUNNING", run.ID, run.State)
	case !r.now.Less(r.contract.Deadline):
		return r.pastDeadline(ErrDeadline)
	}
	return nil
}

func (r *reducer) pastDeadline(code Code) error {
	return refuse(code, "the mission's deadline was %s and it is now %s; ask an owner for a new mission", r.contract.Deadline, r.now)
}

func (r *reducer) checkVerdict(verdict Verdict) error {
	switch {
	case !verdict.MandatoryChecksOK:
		return refuse(ErrPolicyCheck, "a mandatory check did not pass")
	case verdict.Policy != Allow:
		return refuse(ErrPolicyDenied, "the policy's verdict is %s, not ALLOW", verdict.Policy)
	case r.now.Less(verdict.CheckedAt) || r.contract.MaxAuthorizationAgeMs.Less(r.now.Sub(verdict.CheckedAt)):
		return refuse(ErrAuthorityStale, "authorization was checked at %s and it is now %s; the contract allows %s ms. Send the command again",
			verdict.CheckedAt, r.now, r.contract.MaxAuthorizationAgeMs)
	}
	return nil
}

func (r *reducer) checkGrants(operation *Operation) ([]GrantRecord, error) {
	chain, err := r.findChain(operation.GrantID)
	switch {
	case err != nil:
		return nil, err
	case len(chain) == 0:
		return nil, notFound("grant", operation.GrantID)
	case chain[0].Subject != operation.Subject:
		return nil, refuse(ErrSubjectMismatch, "grant %q is for %q, not %q; use your own grant", chain[0].ID, chain[0].Subject, operation.Subject)
	}
	for i := range chain {
		switch grant := &chain[i]; {
		case grant.Revoked:
			return nil, revoked(grant.ID)
		case r.now.Less(grant.NotBefore):
			return nil, refuse(ErrAuthorityDenied, "grant %q is not valid before %s and it is now %s. Try again then.", grant.ID, grant.NotBefore, r.now)
		case !r.now.Less(grant.ExpiresAt):
			return nil, refuse(ErrAuthorityDenied, "grant %q expired at %s and it is now %s. %s", grant.ID, grant.ExpiresAt, r.now, askForGrant)
		case !slices.Contains(grant.Actions, operation.Action.Capability):
			return nil, refuse(ErrAuthorityDenied, "grant %q does not list capability %q. %s", grant.ID, operation.Action.Capability, askForGrant)
		case !slices.Contains(grant.Resources, operation.Action.Resource):
			return nil, refuse(ErrAuthorityDenied, "grant %q does not list resource %q. %s", grant.ID, operation.Action.Resource, askForGrant)
		}
	}
	return chain, nil
}

func (r *reducer) checkApproval(operation *Operation) (*ApprovalRecord, error) {
	if operation.ApprovalID == "" {
		return nil, refuse(ErrNotFound, "the contract requires approval and operation %q names none", operation.ID)
	}
	approval, err := find(r.records.Approval(operation.ApprovalID), "approval", operation.ApprovalID)
	switch {
	case err != nil:
		return nil, err
	case approval.Withdrawn:
		return nil, refuse(ErrApprovalInvalid, "approval %q was withdrawn; ask for a new one", approval.ID)
	case approval.RunID != operation.RunID:
		return nil, refuse(ErrApprovalInvalid, "approval %q is for run %q, not %q; ask for a new one", approval.ID, approval.RunID, operation.RunID)
	case approval.Fingerprint != operation.Fingerprint:
		return nil, refuse(ErrApprovalInvalid, "approval %q is for another action than %s; ask for a new one", approval.ID, operation.Fingerprint)
	case !r.now.Less(approval.ExpiresAt):
		return nil, refuse(ErrApprovalInvalid, "approval %q expired at %s and it is now %s; ask for a new one", approval.ID, approval.ExpiresAt, r.now)
	}
	return approval, nil
}
