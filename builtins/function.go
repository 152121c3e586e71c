package builtins

import (
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/types"
)

// A Function is a built-in for Rego. A host gives its own to policy.WithBuiltins.
type Function struct {
	// Name is what Rego calls, such as "acme.on_call".
	Name        string
	Description string
	Type        *types.Function
	// Call gets one term for each argument of Type, and returns a value or an
	// error. It is called concurrently, and should stop when its context is done.
	Call rego.BuiltinDyn
}

// Declaration returns the function as OPA's compiler and capabilities list it.
func (f Function) Declaration() *ast.Builtin {
	return &ast.Builtin{Name: f.Name, Description: f.Description, Decl: f.Type}
}

// Evaluate calls the function, and turns an error, a panic or a missing result
// into an error that halts evaluation. OPA would otherwise take a failure for
// "undefined", and a deny rule would vanish.
func (f Function) Evaluate(ctx rego.BuiltinContext, operands []*ast.Term) (result *ast.Term, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err == nil && (result == nil || result.Value == nil) {
			err = errors.New("returned no value")
		}
		if err != nil {
			result, err = nil, rego.NewHaltError(err)
		}
	}()
	return f.Call(ctx, operands[:f.Type.Arity()])
}
