// Package builtins holds the writ.* functions that every policy's Rego may call.
// They run the same code as the engine, so a rule and the core never disagree.
//
//   - writ.fingerprint(action) is the action's fingerprint.
//   - writ.grant_contains(parent, child) is "CONTAINED", "NOT_CONTAINED" or "INDETERMINATE".
//   - writ.path_within(path, root) is [checks.PathWithin].
//
// A host adds a [Function] of its own with policy.WithBuiltins.
package builtins

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
)

var objectType = types.NewObject(nil, types.NewDynamicProperty(types.S, types.A))

// All returns Writ's own functions.
func All() []Function { return []Function{fingerprint(), grantContains(), PathWithin()} }

// Register adds Writ's functions to OPA's global tables, which is the only way
// that OPA's CLI learns of them. Call it once, before any other use of OPA.
// Package policy does not need it.
func Register() {
	for _, f := range All() {
		rego.RegisterBuiltinDyn(&rego.Function{Name: f.Name, Description: f.Description, Decl: f.Type}, f.Evaluate)
	}
}

// fingerprint returns writ.fingerprint(action).
func fingerprint() Function {
	return Function{
		Name:        "writ.fingerprint",
		Description: "Returns the finite-v1 fingerprint of an action.",
		Type:        types.NewFunction(types.Args(types.Named("action", objectType)), types.Named("fingerprint", types.S)),
		Call: func(_ rego.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
			action, err := parse(args[0].Value, finite.ParseAction)
			if err != nil {
				return nil, err
			}
			return ast.StringTerm(action.Fingerprint()), nil
		},
	}
}

// grantContains returns writ.grant_contains(parent, child). Quantities may be
// numbers, as in the policy's input, or strings, as on the wire.
func grantContains() Function {
	return Function{
		Name:        "writ.grant_contains",
		Description: "Returns CONTAINED, NOT_CONTAINED or INDETERMINATE: whether the child grant only narrows its parent.",
		Type:        types.NewFunction(types.Args(types.Named("parent", objectType), types.Named("child", objectType)), types.Named("result", types.S)),
		Call: func(_ rego.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
			parent, err := parseGrant(args[0].Value)
			if err != nil {
				return nil, fmt.Errorf("parent: %w", err)
			}
			child, err := parseGrant(args[1].Value)
			if err != nil {
				return nil, fmt.Errorf("child: %w", err)
			}
			result, _ := parent.Contains(child)
			return ast.StringTerm(string(result)), nil
		},
	}
}

// PathWithin returns writ.path_within(path, root), which is [checks.PathWithin].
func PathWithin() Function {
	return Function{
		Name:        "writ.path_within",
		Description: "Reports whether a slash-separated path is the root or lies under it, following no links.",
		Type:        types.NewFunction(types.Args(types.Named("path", types.S), types.Named("root", types.S)), types.Named("within", types.B)),
		Call: func(_ rego.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
			path, err := builtins.StringOperand(args[0].Value, 1)
			if err != nil {
				return nil, err
			}
			root, err := builtins.StringOperand(args[1].Value, 2)
			if err != nil {
				return nil, err
			}
			within, err := checks.PathWithin(string(path), string(root))
			return ast.BooleanTerm(within), err
		},
	}
}

func parseGrant(value ast.Value) (finite.Grant, error) {
	if grant, ok := value.(ast.Object); ok {
		grant = grant.Copy()
		for _, name := range []string{"notBefore", "expiresAt", "limit", "depth"} {
			if member := grant.Get(ast.StringTerm(name)); member != nil {
				if number, ok := member.Value.(ast.Number); ok {
					grant.Insert(ast.StringTerm(name), ast.StringTerm(string(number)))
				}
			}
		}
		value = grant
	}
	return parse(value, finite.ParseGrant)
}

func parse[T any](value ast.Value, parseJSON func([]byte) (T, error)) (record T, err error) {
	decoded, err := ast.JSON(value)
	if err != nil {
		return record, err
	}
	// The standard encoder, because OPA's numbers are its json.Number.
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(decoded); err != nil {
		return record, err
	}
	return parseJSON(text.Bytes())
}
