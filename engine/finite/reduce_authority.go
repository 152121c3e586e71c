package finite

func (c *IssueGrant) reduce(r *reducer) error {
	grant := c.Grant
	switch {
	case r.records.Grant(grant.ID) != nil:
		return duplicate("grant", grant.ID)
	case grant.Profile != Profile:
		return refuse(ErrAuthorityIndeterminate, "grant %q has profile %q; only %q can be judged", grant.ID, grant.Profile, Profile)
	case !grant.NotBefore.Less(grant.ExpiresAt):
		return refuse(ErrAuthorityIndeterminate, "grant %q is never valid: notBefore %s is not before expiresAt %s", grant.ID, grant.NotBefore, grant.ExpiresAt)
	}
	if why := grant.exceeds("the contract's", r.contract.Actions, r.contract.Resources, r.contract.Budget, r.contract.Deadline); why != "" {
		return refuse(ErrAuthorityDenied, "grant %q exceeds the contract: %s. Narrow it", grant.ID, why)
	}
	ancestors, err := r.findChain(grant.ParentID)
	if err != nil {
		return err
	}
	if len(ancestors) > 0 {
		if result, why := ancestors[0].Contains(grant); result != Contained {
			return refuse(ErrAuthorityDenied, "grant %q is not contained in its parent %q: %s. Narrow it", grant.ID, grant.ParentID, why)
		}
	}
	for _, ancestor := range ancestors {
		if ancestor.Revoked {
			return revoked(ancestor.ID)
		}
	}
	r.Grants = []GrantRecord{{Grant: grant}}
	return nil
}

const askForGrant = "Ask an owner for a new grant."

func revoked(grantID string) error {
	return refuse(ErrAuthorityDenied, "grant %q is revoked. %s", grantID, askForGrant)
}

func (c *RevokeGrant) reduce(r *reducer) error {
	grant, err := find(r.records.Grant(c.GrantID), "grant", c.GrantID)
	if err != nil {
		return err
	}
	grant.Revoked = true
	r.Grants = []GrantRecord{*grant}
	return nil
}

func (c *Approve) reduce(r *reducer) error {
	if r.records.Approval(c.Approval.ID) != nil {
		return duplicate("approval", c.Approval.ID)
	}
	r.Approval = &ApprovalRecord{Approval: c.Approval}
	_, err := r.findRun(c.Approval.RunID)
	return err
}

func (c *WithdrawApproval) reduce(r *reducer) (err error) {
	if r.Approval, err = find(r.records.Approval(c.ApprovalID), "approval", c.ApprovalID); err != nil {
		return err
	}
	r.Approval.Withdrawn = true
	return nil
}
