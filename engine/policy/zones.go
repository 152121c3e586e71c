package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/builtins"
)

// Some of OPA's time functions can use the machine's own zone, so that two
// replicas would decide differently. A built-in cannot be replaced, and the zone
// may come from data, so compiled calls are redirected to guarded copies.
const guardPrefix = "guarded."

var zonedBuiltins = []*ast.Builtin{ast.AddDate, ast.Clock, ast.Date, ast.Diff, ast.Format, ast.Weekday, ast.ParseNanos}

var errLocalZone = errors.New(`the time zone "Local", or a zone's abbreviation in a layout, differs from machine to machine; name a zone or an offset`)

func zoneGuards() (guards []builtins.Function) {
	for _, original := range zonedBuiltins {
		call := topdown.GetBuiltin(original.Name)
		guards = append(guards, builtins.Function{
			Name: guardPrefix + original.Name,
			Type: original.Decl,
			Call: func(ctx rego.BuiltinContext, args []*ast.Term) (result *ast.Term, err error) {
				if usesLocalZone(original.Name, args) {
					return nil, errLocalZone
				}
				err = call(ctx, args, func(term *ast.Term) error {
					result = term
					return nil
				})
				return result, err
			},
		})
	}
	return guards
}

func usesLocalZone(name string, args []*ast.Term) bool {
	if name == ast.ParseNanos.Name {
		layout, _ := args[0].Value.(ast.String)
		return strings.Contains(string(layout), "MST") || slices.Contains([]ast.String{"RFC822", "RFC850", "RFC1123", "UnixDate"}, layout)
	}
	return slices.ContainsFunc(args, func(arg *ast.Term) bool {
		pair, ok := arg.Value.(*ast.Array)
		return ok && pair.Len() > 1 && pair.Elem(1).Value.Compare(ast.String("Local")) == 0
	})
}

// guardZones is a compiler stage. It refuses a local zone that is written out,
// and redirects every mention of a zoned built-in.
func guardZones(c *ast.Compiler) (mistake *ast.Error) {
	guarded := map[string]ast.Ref{}
	for _, original := range zonedBuiltins {
		guarded[original.Name] = ast.MustParseRef(guardPrefix + original.Name)
	}
	for _, module := range c.Modules {
		ast.WalkExprs(module, func(expr *ast.Expr) bool {
			if name := expr.Operator().String(); guarded[name] != nil && usesLocalZone(name, expr.Operands()) {
				mistake = ast.NewError(ast.CompileErr, expr.Location, "%v", errLocalZone)
			}
			return false
		})
		ast.WalkTerms(module, func(term *ast.Term) bool {
			if ref, ok := term.Value.(ast.Ref); ok && len(ref) == 2 && guarded[ref.String()] != nil {
				term.Value = guarded[ref.String()]
			}
			return false
		})
	}
	return mistake
}
