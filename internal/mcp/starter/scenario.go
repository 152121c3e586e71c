package starter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/internal/local"
)

const caseForm = `- name: %s
  principals:
    bot: {kind: agent, roles: [agent]}
    person: {kind: human, roles: [reviewer], scopes: ["approve:*"]}
  steps:
    - %s
`

// scenario makes each rule and limit fire, as `writ test` requires. It is empty if there is none.
func (d draft) scenario() (string, error) {
	var cases []string
	add := func(name string, steps ...string) {
		cases = append(cases, fmt.Sprintf(caseForm, name, strings.Join(steps, "\n    - ")))
	}
	for _, t := range d.tools {
		if d.writesFreely(t) {
			add(fmt.Sprint("write ", len(cases)+1, " waits outside the free folders"),
				step(d.call(t, "elsewhere", ""), "APPROVAL_REQUIRED"), step(d.call(t, d.FreeWritesUnder[0]+"/a", ""), ""))
		}
	}
	if cases == nil && len(d.FreeWritesUnder) > 0 {
		return "", errors.New("no tool looks like a plain write to a path, so none can be made free under a folder; leave out --free-writes-under")
	}
	if d.CallsPerHour == 0 && d.SpendPerDay == 0 {
		return strings.Join(cases, ""), nil
	}
	if len(d.tools) == 0 {
		return "", errors.New("there is no tool to limit")
	}
	if d.SpendPerDay > 0 {
		add("spending is limited", step(d.call(d.tools[0], "/a", fmt.Sprintf(`amount: "%d", `, d.SpendPerDay+1)), "LIMIT_REACHED"))
	}
	if d.CallsPerHour > 0 {
		steps, err := d.tooManyCalls()
		if err != nil {
			return "", err
		}
		add("calls are limited", steps...)
	}
	return strings.Join(cases, ""), nil
}

// tooManyCalls returns the steps that reach the limit on calls, with the tool that takes the fewest.
func (d draft) tooManyCalls() (steps []string, err error) {
	if d.CallsPerHour > MaxCallsPerHour {
		return nil, fmt.Errorf("--calls-per-hour can be at most %d", MaxCallsPerHour)
	}
	at := slices.IndexFunc(d.tools, func(t tool) bool { return d.allOfName(t.name, d.readsFreely) })
	if at < 0 && d.SpendPerDay > 0 && d.SpendPerDay <= d.CallsPerHour {
		return nil, fmt.Errorf("each call costs 1, so with %d to spend a day the limit of %d calls an hour would never matter; leave one out", d.SpendPerDay, d.CallsPerHour)
	}
	if at < 0 {
		at = slices.IndexFunc(d.tools, func(t tool) bool { return d.readsFreely(t) || d.writesFreely(t) })
	}
	t, path := d.tools[max(at, 0)], ""
	if d.writesFreely(t) {
		path = d.FreeWritesUnder[0] + "/a"
	}
	for n := range d.CallsPerHour {
		switch {
		case at < 0:
			call := d.call(t, path, fmt.Sprintf("id: call-%d, ", n))
			steps = append(steps, step(call, "APPROVAL_REQUIRED"),
				fmt.Sprintf("{as: person, answer: approve, operationId: call-%d, requirement: %s}", n, local.Requirement), step(call, ""))
		case n == 0:
			steps = append(steps, step("&call "+d.call(t, path, ""), ""))
		default:
			steps = append(steps, step("*call", ""))
		}
	}
	return append(steps, step(d.call(t, path, ""), "LIMIT_REACHED")), nil
}

func (d draft) call(t tool, path, more string) string {
	var payload []string
	for _, name := range t.paths {
		payload = append(payload, name+": "+jsonString(path))
	}
	return fmt.Sprintf("{%scapability: %s, resource: %s, payload: {%s}}", more, jsonString(t.name), jsonString(t.server), strings.Join(payload, ", "))
}

func step(call, refusal string) string {
	if refusal == "" {
		return "{as: bot, call: " + call + "}"
	}
	return "{as: bot, call: " + call + ", error: " + refusal + "}"
}
