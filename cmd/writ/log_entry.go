package main

import (
	"cmp"
	"errors"
	"fmt"
)

func showCall(c remoteCall, mission string, entry uint64) error {
	call, err := c.service.Call(c.Context(), mission, entry)
	if err != nil {
		return err
	}
	if c.json {
		return c.printJSON(call)
	}
	rows := [][]string{
		{"call", call.ID},
		{"time", timeText(call.Time)},
		{"requester", call.Requester},
		{"action", fmt.Sprintf("%q on %q", call.Capability, call.Resource)},
		{"run", cmp.Or(call.RunID, "-")},
		{"grant", cmp.Or(call.GrantID, "-")},
		{"amount", call.Amount.String()},
		{"cost", costText(call.CallRecord)},
		{"outcome", outcomeText(call.CallRecord)},
		{"policy", cmp.Or(call.PolicyRevision, "-")},
	}
	for _, reason := range call.Reasons {
		rows = append(rows, []string{"because", reason})
	}
	for _, request := range call.Requests {
		rows = append(rows, []string{"request", request.ID})
	}
	if len(call.Approvers) > 0 {
		approvers := newLogLayout(c, false).approvers(loggedCall{mission, call.CallRecord})
		rows = append(rows, []string{"approved by", approvedByText(approvers, call.Standing)})
	}
	if call.Attempt != nil && len(call.Attempt.Result) > 0 {
		rows = append(rows, []string{"result", string(call.Attempt.Result)})
	}
	if call.Payload == nil {
		return c.printRows(append(rows, []string{"payload", "erased, or too long to keep"})...)
	}
	return errors.Join(c.printRows(rows...), c.printObject("payload", *call.Payload), c.printObject("preconditions", call.Preconditions))
}
