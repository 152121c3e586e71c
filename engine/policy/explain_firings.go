package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/explain"
)

// A Firing is a rule that refused, asked or, if it only serves others, held.
type Firing struct {
	Rule Rule
	// Code is the refusal that it leads to, and empty for a rule that only held.
	Code finite.Code
	// WhyNotCounted is empty if the firing shows that the rule can fire in production, and otherwise says why it does not.
	WhyNotCounted string
	// Roles are those that a Rego test made up, and that the permissions do not list.
	Roles []string
}

// codeOf returns the refusal that a kind of rule leads to when it fires.
func codeOf(kind string, asks bool) finite.Code {
	switch {
	case asks || kind == explain.Approvals:
		return engine.ErrApprovalRequired
	case kind == explain.Helper || kind == explain.Decision || kind == "fact":
		return ""
	case kind == "limit":
		return engine.ErrLimitReached
	}
	return finite.ErrAuthorityDenied
}

func (p *Policy) regoFirings(ctx context.Context, single *engine.Query, given *ast.Term, evaluation *Evaluation) (firings []Firing) {
	x := p.explainer()
	refusedAnyway := slices.IndexFunc(evaluation.Rules, func(f Finding) bool { return f.Shipped && f.Outcome == explain.Refused })
	for _, finding := range evaluation.Rules {
		branch := x.catalog.Branch(finding.ID)
		if !branch.Required || finding.Outcome == explain.Stopped || finding.Outcome == explain.Failed {
			continue
		}
		firing := Firing{Rule: finding.Rule, Code: codeOf(finding.Kind, false), WhyNotCounted: x.whyNotCounted(branch, given)}
		switch {
		case refusedAnyway >= 0:
			firing.WhyNotCounted = "the permissions refuse that anyway: " + evaluation.Rules[refusedAnyway].Reason
		case finding.Kind == explain.Deny && evaluation.Policy == finite.Allow:
			firing.WhyNotCounted = "the decision is ALLOW all the same"
		case branch.ReadsPayload && firing.WhyNotCounted == "" && single.Action != nil:
			firing.WhyNotCounted = refusedBySchema(p.schemaReasons(ctx, single.Action))
		}
		firings = append(firings, firing)
	}
	return firings
}

// schemaReasons returns what the schema, which comes after the Rego, has against an action.
func (p *Policy) schemaReasons(ctx context.Context, action *finite.Action) []string {
	reasons, err := p.checks.SchemaViolations(ctx, action)
	if err != nil {
		return []string{err.Error()}
	}
	return reasons
}

func refusedBySchema(reasons []string) string {
	if len(reasons) == 0 {
		return ""
	}
	return "the schema refuses that payload anyway: " + reasons[0]
}

// partialSchemaReasons is schemaReasons for a test's input, which may leave fields out. It
// fills those in, and drops the reasons that the filling alone would give.
func (p *Policy) partialSchemaReasons(ctx context.Context, given *ast.Term) []string {
	capability, payload := explain.PayloadIn(given)
	if payload == nil {
		return nil
	}
	filled := p.samplePayload(capability)
	reasons := func() []string {
		text, err := json.Marshal(filled)
		object, malformed := finite.ParseObject(text)
		if err := cmp.Or(err, malformed); err != nil {
			return []string{err.Error()}
		}
		return p.schemaReasons(ctx, &finite.Action{Capability: capability, Payload: object})
	}
	excused := reasons()
	maps.Copy(filled, payload)
	return slices.DeleteFunc(reasons(), func(reason string) bool { return slices.Contains(excused, reason) })
}

// whyNotCounted says why a branch that holds for an input may yet never hold in production.
func (x *explainer) whyNotCounted(branch *explain.Branch, given *ast.Term) string {
	why := explain.WhyImpossible(given, x.data)
	if branch.ReadsNow {
		why = cmp.Or(why, explain.WhyUnrealisticTime(given))
	}
	if branch.Kind == explain.Approvals {
		why = cmp.Or(why, explain.WhyApprovalsIgnored(given))
	}
	return why
}

var (
	celString = regexp.MustCompile(`'(\\.|[^'\\])*'|"(\\.|[^"\\])*"`)
	celNow    = regexp.MustCompile(`(^|[^.\w])now\b`)
)

func readsNow(cel string) bool { return celNow.MatchString(celString.ReplaceAllString(cel, "")) }

func checkFiring(finding Finding, now finite.Quantity) Firing {
	firing := Firing{Rule: finding.Rule, Code: codeOf(finding.Kind, finding.Outcome == explain.Asked)}
	if readsNow(finding.Source) {
		firing.WhyNotCounted = explain.WhyUnrealisticTime(ast.ObjectTerm(ast.Item(ast.StringTerm("now"), ast.NewTerm(ast.Number(now.String())))))
	}
	return firing
}

func (p *Policy) testFirings(ctx context.Context, traced []explain.TestFiring) (firings []Firing) {
	for _, t := range traced {
		firing := Firing{Rule: t.Branch.Rule, Code: codeOf(t.Branch.Kind, false), WhyNotCounted: p.explainer().whyNotCounted(t.Branch, t.Input)}
		if t.Replaced != "" {
			firing.WhyNotCounted = "the test replaces " + t.Replaced + ", which production does not"
		} else if t.Branch.ReadsPayload && firing.WhyNotCounted == "" {
			firing.WhyNotCounted = refusedBySchema(p.partialSchemaReasons(ctx, t.Input))
		}
		for _, role := range explain.RolesIn(t.Input) {
			if len(p.resources) > 0 && !slices.Contains(p.roles.Owners, role) && !slices.Contains(p.roles.Reviewers, role) && !slices.Contains(p.roles.Callers, role) {
				firing.Roles = append(firing.Roles, role)
			}
		}
		firings = append(firings, firing)
	}
	return firings
}
