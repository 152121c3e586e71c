package policy

import (
	"context"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/builtins"
	"github.com/writ/writ/engine/policy/internal/program"
	"github.com/writ/writ/engine/policy/internal/strict"
)

// A guard is a checked copy of one of OPA's built-ins. Those cannot be replaced, so compiled calls are
// redirected to the copies. A guard refuses arguments over which the original would run long or use the
// machine's time zone, and shows the call to the search for miscased keys.
type guard struct {
	declaration *ast.Builtin
	call        builtinFunc
}

// A builtinFunc returns nil for undefined.
type builtinFunc func(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error)

// An argumentError is a guard's refusal. It quotes no argument, so it may be shown.
type argumentError string

func (e argumentError) Error() string { return string(e) }

// guards are by the name of the original.
var guards = sync.OnceValue(func() map[string]guard {
	all := map[string]guard{}
	for _, name := range guardedBuiltins {
		declaration := &ast.Builtin{Name: program.GuardPrefix + name, Decl: ast.BuiltinMap[name].Decl}
		all[name] = guard{declaration, guarded(name, declaration.Decl.Arity())}
	}
	for name, comparison := range strict.Comparisons {
		declaration := &ast.Builtin{Name: program.GuardPrefix + name, Decl: comparison.Type}
		all[name] = guard{declaration, func(_ topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
			holds, err := comparison.Test(args[0], args[1])
			return ast.InternedTerm(holds), err
		}}
	}
	return all
})

// builtinIsTrue reports whether a guarded built-in gives true.
func builtinIsTrue(name string, args []*ast.Term) bool {
	result, err := guards()[name].call(topdown.BuiltinContext{Context: context.Background()}, args)
	return err == nil && ast.InternedTerm(true).Equal(result)
}

func guarded(name string, arity int) builtinFunc {
	call, fits := cancellable[name], bounds[name]
	if call == nil {
		call = original(name)
	}
	return func(ctx topdown.BuiltinContext, operands []*ast.Term) (*ast.Term, error) {
		args := operands[:arity]
		if usesLocalZone(name, args) {
			return nil, errLocalZone
		}
		if fits != nil && !fits(args) {
			return nil, errTooLarge
		}
		result, err := call(ctx, args)
		if err != nil || result == nil {
			return nil, err
		}
		if slices.Contains(parsers, name) && !isBounded(result.Value, 0) {
			return nil, errTooLarge
		}
		if search := searchIn(ctx.Context); search != nil {
			search.observe(ctx, name, call, args, result)
		}
		return result, nil
	}
}

// guardFunction guards one of Writ's functions, or the host's.
func guardFunction(f builtins.Function) builtinFunc {
	isOwn, isPathWithin := hasFunction(builtins.All(), f.Name), f.Name == builtins.PathWithin().Name
	return func(ctx topdown.BuiltinContext, operands []*ast.Term) (*ast.Term, error) {
		if isOwn && !allFitResult(operands[:f.Type.Arity()]) {
			return nil, errTooLarge
		}
		result, err := f.Evaluate(ctx, operands)
		if err != nil && isPathWithin {
			return nil, argumentError(err.Error())
		}
		if search := searchIn(ctx.Context); search != nil && err == nil {
			search.noteAll(result)
		}
		return result, err
	}
}

func original(name string) builtinFunc {
	call := topdown.GetBuiltin(name)
	return func(ctx topdown.BuiltinContext, args []*ast.Term) (result *ast.Term, err error) {
		err = call(ctx, args, func(term *ast.Term) error {
			result = term
			return nil
		})
		return result, err
	}
}

// redirectToGuards is a compiler stage. It also refuses a local zone that is written out.
func redirectToGuards(c *ast.Compiler) (fault *ast.Error) {
	strict.Rewrite(c)
	redirect := func(term *ast.Term) {
		if ref, ok := term.Value.(ast.Ref); ok && slices.Contains(guardedBuiltins, ref.String()) {
			term.Value = guards()[ref.String()].declaration.Ref()
		}
	}
	for _, module := range c.Modules {
		ast.WalkExprs(module, func(expr *ast.Expr) bool {
			if expr.IsCall() {
				if usesLocalZone(expr.Operator().String(), expr.Operands()) {
					fault = ast.NewError(ast.CompileErr, expr.Location, "%v", errLocalZone)
				}
				// The term may be shared with other compilers.
				terms := slices.Clone(expr.Terms.([]*ast.Term))
				terms[0], expr.Terms = terms[0].Copy(), terms
				redirect(terms[0])
			}
			for _, with := range expr.With {
				redirect(with.Target)
				redirect(with.Value)
			}
			return false
		})
	}
	return fault
}

// textOf returns a string's text, and nothing for a value that the built-in itself will refuse.
func textOf(term *ast.Term) string {
	text, _ := term.Value.(ast.String)
	return string(text)
}
