// Package approverstest has approvers for tests that are not about authentication.
package approverstest

import (
	"context"

	"github.com/writ/writ/engine/approvers"
)

// Trusting returns new approvers, named "trusting", whose credential is the
// reviewer itself. They believe anyone, for every requirement. As with
// [approvers.New], one call's proofs are worthless to another's.
func Trusting() *approvers.Approvers[approvers.Reviewer] {
	return approvers.New("trusting", func(_ context.Context, reviewer approvers.Reviewer, _ approvers.Requirement) (approvers.Reviewer, error) {
		return reviewer, nil
	})
}
