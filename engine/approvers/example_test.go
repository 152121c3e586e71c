package approvers_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/writ/writ/engine/approvers"
)

func Example() {
	type session struct {
		user   string
		scopes []string
	}
	staff := approvers.New("staff", func(_ context.Context, s session, r approvers.Requirement) (approvers.Reviewer, error) {
		if !slices.Contains(s.scopes, r.Scope()) {
			return approvers.Reviewer{}, approvers.NotAuthorized("the session lacks " + r.Scope())
		}
		return approvers.Reviewer{Issuer: "https://login.example.com", Subject: s.user}, nil
	})

	ctx := context.Background()
	lead := session{user: "lead", scopes: []string{"approve:refund"}}
	refund := approvers.Requirement{Name: "refund", Version: 1, Quorum: 1}
	payout := approvers.Requirement{Name: "payout", Version: 1, Quorum: 2}

	proof, err := staff.Check(ctx, lead, refund)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(proof.Reviewer().ID())
	fmt.Println(approvers.Accept(staff, proof, payout))

	_, err = staff.Check(ctx, lead, payout)
	fmt.Println(err)
	// Output:
	// https://login.example.com#lead
	// the proof is for "refund" version 1, but the request needs "payout" version 1; call Check with the request's requirement
	// not authorized: the session lacks approve:payout
}
