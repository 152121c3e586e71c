package approverstest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
)

func ExampleTrusting() {
	trusting := approverstest.Trusting()
	refund := approvers.Requirement{Name: "refund", Version: 1, Quorum: 1}

	proof, err := trusting.Check(context.Background(), approvers.Reviewer{Subject: "lead"}, refund)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(proof.Reviewer().ID(), proof.Verifier(), approvers.Accept(trusting, proof, refund))
	// Output: lead trusting <nil>
}
