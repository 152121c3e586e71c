package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A comparison is what the Rego holds a use against.
type comparison struct {
	// texts are the strings that it may be tested for being.
	texts []string
	// bound is what <, <=, > or >= has on its other side.
	bound ast.Value
}

// comparisonsIn returns each side of a comparison as a use.
func (r *resolver) comparisonsIn(branch *ast.Rule, expr *ast.Expr) (all []use) {
	calls := func(operators ...*ast.Builtin) bool {
		return expr.IsCall() && slices.ContainsFunc(operators, func(operator *ast.Builtin) bool { return expr.Operator().Equal(operator.Ref()) })
	}
	orders := calls(ast.LessThan, ast.LessThanEq, ast.GreaterThan, ast.GreaterThanEq)
	if !orders && !calls(ast.Equality, ast.Equal, ast.NotEqual, ast.Member) {
		return nil
	}
	for side := range 2 {
		u := use{location: expr.Location, places: r.places(binding{branch: branch, value: expr.Operand(side).Value})}
		if other := expr.Operand(1 - side).Value; orders {
			u.against.bound = other
		} else {
			u.against.texts = r.texts(branch, other, map[variable]bool{})
		}
		all = append(all, u)
	}
	return all
}

// futility says why the comparison has one outcome whatever the input at path, or is empty.
func (c comparison) futility(path []string, data *document) string {
	f := inputRoot
	for _, key := range path[1:] {
		if f = f.child(key); f == nil {
			return ""
		}
	}
	const ordering = "%s is a %s, and Rego puts every number before every string, so comparing it with %v always gives the same answer. %s"
	switch c.bound.(type) {
	case ast.Number:
		if f.shape == textShape {
			return fmt.Sprintf(ordering, spell(path), "string", c.bound, "Use to_number")
		}
	case ast.String:
		if f.shape == quantityShape || f.shape == integerShape {
			return fmt.Sprintf(ordering, spell(path), "number", c.bound, "Leave out the quotes")
		}
	}
	if len(c.texts) == 0 || f.shape != textShape {
		return ""
	}
	known := valuesAt(path, data)
	for _, text := range c.texts {
		if meant := slipFor(text, known); meant != "" {
			return fmt.Sprintf("%s is compared with %q, which is not among its values. Did you mean %q?", spell(path), text, meant)
		}
	}
	return ""
}

// valuesAt returns the values of a field of the input, where Writ or the permissions list them.
func valuesAt(path []string, data *document) (values []string) {
	resources := membersAt(data.root, "writ", "permissions")
	switch strings.Join(path[max(len(path)-2, 0):], ".") {
	case "command.type":
		return commandNames()
	case "principal.kind", "requester.kind":
		return asTexts(engine.Human, engine.Agent, engine.Host)
	case "mission.state":
		return asTexts(finite.Open, finite.Suspended, finite.Closed)
	case "run.state", "command.to":
		return asTexts(finite.RunReady, finite.RunRunning, finite.RunWaiting, finite.RunPaused, finite.RunCanceling,
			finite.RunCompleted, finite.RunFailed, finite.RunCanceled, finite.RunRejected)
	case "action.resource":
		return slices.Collect(maps.Keys(resources))
	case "action.capability":
		for _, resource := range resources {
			values = slices.AppendSeq(values, maps.Keys(membersAt(resource, "capabilities")))
		}
	}
	return values
}

func asTexts[T ~string](values ...T) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}
