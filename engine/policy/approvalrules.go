package policy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/engine/policy/internal/plan"
)

// approvalRules names the Rego rules that ask for a decision's approvals: the approvals rules that fire or, if
// there are none, the branch of the decision. A standing approval covers only what the same rules ask about.
// Each name is a digest of the rule's text, so it outlasts changes to other rules.
func (p *Policy) approvalRules(ctx context.Context, planned *plan.Plan, asked *ast.Term) ([]string, error) {
	fired := map[string][]string{}
	watch := tracerFunc(func(event topdown.Event) {
		if rule, ok := event.Node.(*ast.Rule); ok && event.Op == topdown.ExitOp && rule.Location != nil {
			head, name := rule.Head.Ref()[0].String(), fmt.Sprintf("rego %.4x", sha256.Sum256(rule.Location.Text))
			if !slices.Contains(fired[head], name) {
				fired[head] = append(fired[head], name)
			}
		}
	})
	_, err := p.rego.run(ctx, planned.Query, asked, func(q *topdown.Query) { q.WithQueryTracer(watch) })
	if fired["approvals"] != nil {
		return fired["approvals"], err
	}
	return fired["decision"], err
}
