package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// maxDifferences is how many changed preconditions a reason names.
const maxDifferences = 8

// whyAskedAgain says, to the requester and to reviewers, what became of the last approval that an admit
// might have relied on. It returns nothing if there never was one.
func (v *View) whyAskedAgain(entry *model.Entry, admit *finite.Admit) []string {
	if key := v.standingKey(entry); key != "" && v.Head.Standing > 0 {
		if given := v.approvals.get(v.standings.value(key).Approval); given != nil {
			return []string{"the standing approval for calls like this " + whyStandingFails(given, entry.Time, admit.Amount)}
		}
	}
	for _, id := range slices.Backward(v.twins.value(entry.PayloadKey).IDs) {
		earlier := v.request(id)
		switch {
		case earlier == nil || earlier.Requester.ID != entry.Principal.ID:
		case earlier.ApprovalID != "":
			return []string{"the earlier approval of this call " + v.whyApprovalFails(earlier, entry.Time, admit)}
		case earlier.Status == model.Expired:
			return []string{"an earlier request for this call expired before it was approved"}
		}
	}
	return nil
}

func whyStandingFails(given *approval, now, amount finite.Quantity) string {
	switch {
	case given.Withdrawn:
		return "was withdrawn"
	case given.Standing.Covered+1 >= given.Standing.Uses:
		return fmt.Sprintf("has been used for all of its %d calls", given.Standing.Uses)
	case !now.Less(given.ExpiresAt):
		return "has expired"
	case given.Amount.Less(amount):
		return fmt.Sprintf("covers an amount of %s, not %s", given.Amount, amount)
	}
	return "is no longer offered on its terms by the policy"
}

func (v *View) whyApprovalFails(asked *request, now finite.Quantity, admit *finite.Admit) string {
	given := v.approvals.value(asked.ApprovalID)
	var changed []string
	if asked.Fingerprint != admit.Action.Fingerprint() {
		changed = differences("", v.contentAt(asked.PayloadAt).action.Preconditions.Value(), admit.Action.Preconditions.Value())
	}
	switch {
	case changed != nil:
		return "was given under other preconditions. These have changed: " + strings.Join(changed[:min(len(changed), maxDifferences)], ", ")
	case !finite.Q(given.Served).Less(given.Uses):
		return "has been used"
	case given.Withdrawn:
		return "was withdrawn"
	case !now.Less(given.ExpiresAt):
		return "has expired"
	case asked.RunID != admit.RunID:
		return "was for another run"
	case given.Amount.Less(admit.Amount):
		return fmt.Sprintf("covers an amount of %s, not %s", given.Amount, admit.Amount)
	}
	return "does not cover what the policy asks for now"
}

// differences returns the quoted paths at which two objects differ.
func differences(prefix string, was, now map[string]any) (paths []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, wasObject := was[name].(map[string]any)
		after, isObject := now[name].(map[string]any)
		switch {
		case len(paths) >= maxDifferences:
			return paths
		case wasObject && isObject && prefix == "":
			paths = append(paths, differences(name+".", before, after)...)
		case !reflect.DeepEqual(was[name], now[name]):
			paths = append(paths, fmt.Sprintf("%.60q", prefix+name))
		}
	}
	return paths
}
