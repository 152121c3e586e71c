package finite

func (c *Verify) reduce(r *reducer) error {
	run, err := r.findRun(c.RunID)
	if err != nil {
		return err
	}
	found := map[Result]bool{}
	for _, criterion := range r.contract.Criteria {
		result, present := c.Results[criterion]
		if !present {
			return refuse(ErrCriteriaMismatch, "the results leave out criterion %q", criterion)
		}
		found[result] = true
	}
	if len(c.Results) != len(r.contract.Criteria) {
		return refuse(ErrCriteriaMismatch, "there are %d results for the contract's %d criteria", len(c.Results), len(r.contract.Criteria))
	}
	r.Assessment = &Assessment{Verify: *c, Verification: VerificationPassed, Acceptance: NotRequested}
	r.Assessment.Context = nil
	if found[Fail] {
		r.Assessment.Verification = VerificationFailed
	} else if found[Inconclusive] || len(c.Evidence) == 0 {
		r.Assessment.Verification = VerificationInconclusive
	}
	return r.useName(run, RevisionName, c.Revision, 0)
}

func (r *reducer) findAssessment(runID string) (*Assessment, error) {
	return find(r.records.Assessment(runID), "assessment of run", runID)
}

func (c *Accept) reduce(r *reducer) (err error) {
	r.Assessment, err = r.findAssessment(c.RunID)
	switch {
	case err != nil:
		return err
	case r.Assessment.Revision != c.VerificationRevision:
		return refuse(ErrRevisionConflict, "the latest verification is %q, not %q; read it again", r.Assessment.Revision, c.VerificationRevision)
	case c.Decision == Accepted && r.Assessment.Verification != VerificationPassed:
		return refuse(ErrVerificationNotPassed, "the verification is %s; only a PASSED one can be accepted", r.Assessment.Verification)
	}
	r.Assessment.Acceptance, r.Assessment.AcceptanceRecord = c.Decision, &AcceptanceRecord{Type: c.Type(), Accept: *c}
	return nil
}

func (c *Invalidate) reduce(r *reducer) (err error) {
	if r.Assessment, err = r.findAssessment(c.RunID); err != nil {
		return err
	}
	r.Assessment.Verification, r.Assessment.InvalidationReason = VerificationInvalidated, c.Reason
	if r.Assessment.Acceptance == Accepted {
		r.Assessment.Acceptance = AcceptanceInvalidated
	}
	return nil
}
