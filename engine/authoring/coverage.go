package authoring

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
)

// An UnfiredRule is one of the author's rules that no test shows to fire.
type UnfiredRule struct {
	policy.Rule
	// Discounted says where it did fire, or failed, and why that does not count.
	Discounted []string
	// Draft is a test to start from, and DraftFile where in the policy it would go. It is a
	// scenario unless the rule is for a command that only a Rego test can send.
	Draft, DraftFile string
}

// maxDiscounted is how many firings that do not count are reported for one rule.
const maxDiscounted = 3

// A coverage adds up the firings in tests, by the rule's ID.
type coverage struct {
	fired      map[string]bool
	discounted map[string][]string
}

func newCoverage() *coverage {
	return &coverage{fired: map[string]bool{}, discounted: map[string][]string{}}
}

func (c *coverage) add(rule policy.Rule, place, whyNotCounted string) {
	if whyNotCounted == "" {
		c.fired[rule.ID] = true
		return
	}
	if note, notes := place+": "+whyNotCounted, c.discounted[rule.ID]; len(notes) < maxDiscounted && !slices.Contains(notes, note) {
		c.discounted[rule.ID] = append(notes, note)
	}
}

func (c *coverage) addStep(result scenario.Result) {
	place := fmt.Sprintf("%s:%d", result.Position.File, result.Position.Line)
	for _, explanation := range result.Explanations {
		for _, firing := range explanation.Firings {
			switch {
			case len(result.Mismatches) > 0:
				firing.WhyNotCounted = "the step fails"
			case firing.WhyNotCounted != "" || firing.Code == "" || firing.Code == result.Code:
			case result.Code == "":
				firing.WhyNotCounted = fmt.Sprintf("the step is accepted, and does not expect %s", firing.Code)
			default:
				firing.WhyNotCounted = fmt.Sprintf("the step expects %s, not %s", result.Code, firing.Code)
			}
			c.add(firing.Rule, place, firing.WhyNotCounted)
		}
		findings := slices.Clone(explanation.Checks)
		for _, evaluation := range explanation.Evaluations {
			findings = append(findings, evaluation.Rules...)
		}
		for _, finding := range findings {
			if finding.Outcome == "failed" {
				c.add(finding.Rule, place, "an error is not a firing: "+finding.Reason)
			}
		}
	}
}

// addTest adds the firings of a Rego test. A test can repeat a rule's typo in a role, so a role counts only if
// the permissions or a scenario have it.
func (c *coverage) addTest(dir string, test policy.TestResult, scenarioRoles map[string]bool) {
	if strings.HasPrefix(test.Package+".", "writ.shipped.") {
		return
	}
	place := fmt.Sprintf("%s:%d", filepath.Join(dir, test.File), test.Line)
	for _, firing := range test.Firings {
		if i := slices.IndexFunc(firing.Roles, func(role string) bool { return !scenarioRoles[role] }); test.Failed {
			firing.WhyNotCounted = "the test fails"
		} else if i >= 0 && firing.WhyNotCounted == "" {
			firing.WhyNotCounted = fmt.Sprintf("neither the permissions nor a scenario has the role %.200q", firing.Roles[i])
		}
		c.add(firing.Rule, place, firing.WhyNotCounted)
	}
}

// unfired returns the rules that no test fired, and counts the others. It leaves out the helpers of an unfired
// rule.
func (c *coverage) unfired(rules []policy.OwnRule) (unfired []UnfiredRule, fired int) {
	required := map[string]bool{}
	for _, rule := range rules {
		required[rule.ID] = true
	}
	for _, rule := range rules {
		if c.fired[rule.ID] {
			fired++
		} else if !required[rule.User] || c.fired[rule.User] {
			text, file := draft(rule)
			unfired = append(unfired, UnfiredRule{Rule: rule.Rule, Discounted: c.discounted[rule.ID], Draft: text, DraftFile: file})
		}
	}
	return unfired, fired
}
