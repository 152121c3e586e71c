package hook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/client"
)

// blockError words a refusal or a failure for a model. It returns nil for nil.
func blockError(err error) error {
	if err == nil {
		return nil
	}
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || problem.Status >= 500 {
		return fmt.Errorf("NOT EXECUTED: Writ could not decide this call.\n%s\nTell the user if this persists, and do not work around it", err.Error())
	}
	var headline, next string
	lines := []string{problem.Error()}
	switch problem.Code {
	case engine.ErrApprovalRequired:
		headline = "this call is waiting for a person to approve it."
		next = "Show the user the link. After approval, make exactly the same call again; a different one needs a new approval"
		for _, request := range problem.Requests {
			lines = append(lines, "Link: "+request.URL)
		}
	case engine.ErrApprovalRejected:
		headline, next = "a person rejected this call.", "Do not repeat it or work around it. Tell the user the reason"
	case engine.ErrOutcomeUnknown:
		headline, next = "an identical earlier call may or may not have taken effect.", "Other calls are not held up. To repeat this one, a person must settle the earlier one"
	case engine.ErrRateLimited:
		headline, next = "calls are coming too fast.", "Wait a few seconds, and do not repeat calls that were refused"
	default:
		headline, next = "Writ refused this call.", "Do not work around this. Tell the user"
	}
	return fmt.Errorf("NOT EXECUTED: %s\n%s\n%s", headline, strings.Join(lines, "\n"), next)
}
