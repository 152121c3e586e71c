package approvers_test

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
)

func prove[C any](t *testing.T, a *approvers.Approvers[C], credential C) approvers.Proof {
	t.Helper()
	proof, err := a.Check(t.Context(), credential, refund)
	if err != nil {
		t.Fatal(err)
	}
	return proof
}

func wantProofError(t *testing.T, got, want error, fix string) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("error = %#v, want %#v", got, want)
	}
	if got != nil && (!strings.Contains(got.Error(), fix) || strings.Contains(got.Error(), "\n")) {
		t.Errorf("%q is not one line that names %q", got, fix)
	}
}

func TestGuarantee7OnlyTheEnginesApproversProveAnAnswer(t *testing.T) {
	desk, twin := approvers.New("desk", bySubject), approvers.New("desk", bySubject)
	proof := prove(t, desk, "lead")
	payout := approvers.Requirement{Name: "pay\nout", Version: 2, Quorum: 1}
	newer := approvers.Requirement{Name: "refund", Version: 3, Quorum: 1}
	older := approvers.Requirement{Name: "refund", Version: 1, Quorum: 1}
	for name, c := range map[string]struct {
		by      approvers.Authority
		proof   approvers.Proof
		request approvers.Requirement
		want    error
		fix     string
	}{
		"own proof":              {desk, proof, refund, nil, ""},
		"another quorum":         {desk, proof, approvers.Requirement{Name: "refund", Version: 2, Quorum: 3}, nil, ""},
		"nil approvers":          {nil, proof, refund, &approvers.NoApproversError{}, "Config"},
		"typed nil approvers":    {(*approvers.Approvers[string])(nil), proof, refund, &approvers.NoApproversError{}, "Config"},
		"everything zero":        {&approvers.Approvers[string]{}, approvers.Proof{}, approvers.Requirement{}, &approvers.NoApproversError{}, "Config"},
		"zero proof":             {desk.WithProofLifetime(approvers.Forever), approvers.Proof{}, approvers.Requirement{}, &approvers.OtherApproversError{}, "Check"},
		"same name and function": {twin, proof, refund, &approvers.OtherApproversError{Verifier: "desk"}, "approvers.New once"},
		"other trusting":         {approverstest.Trusting(), prove(t, approverstest.Trusting(), lead), refund, &approvers.OtherApproversError{Verifier: "trusting"}, "approvers.New once"},
		"another name":           {desk, proof, payout, &approvers.OtherRequirementError{Proof: refund, Request: payout}, "request's requirement"},
		"newer version":          {desk, proof, newer, &approvers.OtherRequirementError{Proof: refund, Request: newer}, "version 3"},
		"older version":          {desk, proof, older, &approvers.OtherRequirementError{Proof: refund, Request: older}, "version 1"},
	} {
		t.Run(name, func(t *testing.T) {
			wantProofError(t, approvers.Accept(c.by, c.proof, c.request), c.want, c.fix)
		})
	}
}

func TestTheReceiversLifetimeDecides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		standard := approverstest.Trusting()
		brief, patient := standard.WithProofLifetime(time.Second), standard.WithProofLifetime(approvers.Forever)
		fromBrief, fromPatient := prove(t, brief, lead), prove(t, patient, lead)

		time.Sleep(time.Minute)
		wantProofError(t, approvers.Accept(standard, fromBrief, refund), nil, "")
		wantProofError(t, approvers.Accept(brief, fromPatient, refund),
			&approvers.ProofExpiredError{Age: time.Minute, Lifetime: time.Second}, "WithProofLifetime")

		time.Sleep(time.Nanosecond)
		wantProofError(t, approvers.Accept(standard, fromPatient, refund),
			&approvers.ProofExpiredError{Age: time.Minute + time.Nanosecond, Lifetime: time.Minute}, "WithProofLifetime")

		time.Sleep(100 * 365 * 24 * time.Hour)
		wantProofError(t, approvers.Accept(patient, fromBrief, refund), nil, "")
	})
}

func TestAProofCannotBeChanged(t *testing.T) {
	reviewer := func() approvers.Reviewer {
		return approvers.Reviewer{
			Subject: "lead", Issuer: "https://a.example", Automated: true,
			Roles: []string{"support"}, Attributes: map[string]string{"team": "eu"}, Missions: []string{"m1"},
		}
	}
	given := reviewer()
	proof := prove(t, approverstest.Trusting(), given)
	for _, r := range []approvers.Reviewer{given, proof.Reviewer()} {
		r.Roles[0], r.Attributes["team"], r.Missions[0] = "owner", "all", "m2"
	}
	if got := proof.Reviewer(); !reflect.DeepEqual(got, reviewer()) || proof.Requirement() != refund || proof.Verifier() != "trusting" {
		t.Errorf("proof = %+v, %+v, %q", got, proof.Requirement(), proof.Verifier())
	}
}

func TestNoMissionsDoesNotBecomeAnyMission(t *testing.T) {
	for _, missions := range [][]string{nil, {}} {
		got := prove(t, approverstest.Trusting(), approvers.Reviewer{Subject: "lead", Missions: missions}).Reviewer().Missions
		if !reflect.DeepEqual(got, missions) {
			t.Errorf("missions = %#v, want %#v", got, missions)
		}
	}
}
