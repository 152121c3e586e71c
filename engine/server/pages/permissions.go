package pages

import "github.com/writ/writ/engine"

// A permissionCheck is for a link or button that is shown only if the policy would let the person use it.
type permissionCheck struct {
	shown  *bool
	intent engine.Intent
}

// checkPermissions sets shown for each check that the policy permits. If the policy fails it
// sets them all, so that the person sees the error when they use one.
func (v *visit) checkPermissions(mission string, checks ...permissionCheck) {
	if len(checks) == 0 {
		return
	}
	intents := make([]engine.Intent, len(checks))
	for i, check := range checks {
		intents[i] = check.intent
	}
	permitted, err := v.Engine.Permitted(v.ctx, v.caller.Principal, mission, intents...)
	for i, check := range checks {
		*check.shown = *check.shown || err != nil || permitted[i]
	}
}
