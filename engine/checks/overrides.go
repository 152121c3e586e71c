package checks

import (
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

// overrideCalls replaces the nodes of a CEL program that would round, confuse types, or use unbounded time or
// memory. It must replace nodes because CEL lets no standard function be redefined.
func overrideCalls(env *cel.Env, seconds map[int64]int) cel.ProgramOption {
	formulas := map[int64]*checkedCall{}
	return cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		switch node := node.(type) {
		case interpreter.InterpretableCall:
			return overrideCall(env, node, formulas, seconds)
		case interpreter.InterpretableConstructor:
			if slices.ContainsFunc(node.InitVals(), isComputed) {
				return &collection{node}, nil
			}
		}
		return node, nil
	})
}

func isComputed(node interpreter.InterpretableV2) bool {
	_, constant := node.(interpreter.InterpretableConst)
	return !constant
}

// overrideCall returns the node to run for a call. It records the node in formulas by its id, so that an
// enclosing operation can get its exact result even where CEL has wrapped the node.
func overrideCall(env *cel.Env, node interpreter.InterpretableCall, formulas map[int64]*checkedCall, seconds map[int64]int) (interpreter.InterpretableV2, error) {
	name := node.Function()
	if name == overloads.Matches {
		return newMatchCall(node)
	}
	if readsFact(name) {
		return factCall{node}, nil
	}
	args := slices.Clone(node.Args())
	for i, arg := range args {
		if inner := formulas[arg.ID()]; inner != nil && exactOps[name] != nil {
			args[i] = inner
		}
	}
	operand, inSeconds := seconds[node.ID()]
	if inSeconds {
		args[operand] = secondsOperand{args[operand]}
	}
	if equalities[name] != nil {
		return newEqualityCall(node, args), nil
	}
	if !inSeconds && exactOps[name] == nil && sizeChecks[name] == nil && !slices.Contains(copiers, name) {
		return node, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	// The binding under the function's own name picks an overload by the arguments' types.
	standard := bindings[slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })]
	own := &checkedCall{node, args, exactOps[name], sizeChecks[name], standard}
	formulas[node.ID()] = own
	return own, nil
}

func evaluationOf(frame *interpreter.ExecutionFrame) *evaluation {
	e, _ := frame.ResolveName(evaluationName)
	return e.(*evaluation)
}

// A checkedCall is a call of a standard function, with exact arithmetic and bounds on size.
type checkedCall struct {
	interpreter.InterpretableV2
	args     []interpreter.InterpretableV2
	exactOp  exactOp
	fits     func(args []ref.Val) bool
	standard *functions.Overload
}

func (c *checkedCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *checkedCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return rounded(c.unrounded(frame))
}

func (c *checkedCall) unrounded(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		if inner, ok := arg.(*checkedCall); ok && c.exactOp != nil {
			args[i] = inner.unrounded(frame)
		} else {
			args[i] = arg.Exec(frame)
		}
		if types.IsError(args[i]) {
			return args[i]
		}
	}
	if c.exactOp != nil {
		if result := c.exactOp(args); result != nil {
			return result
		}
	}
	if c.fits != nil && !c.fits(args) {
		return types.WrapErr(errTooLarge)
	}
	result := callStandard(c.standard, args)
	size := bytesAllocated(c.standard.Operator, result)
	if size > 0 && !evaluationOf(frame).allocate(size) || length(result) > maxText {
		return types.WrapErr(errTooLarge)
	}
	return result
}

func callStandard(function *functions.Overload, args []ref.Val) ref.Val {
	switch {
	case function.OperandTrait != 0 && !args[0].Type().HasTrait(function.OperandTrait):
		return types.NoSuchOverloadErr()
	case len(args) == 1 && function.Unary != nil:
		return function.Unary(args[0])
	case len(args) == 2 && function.Binary != nil:
		return function.Binary(args[0], args[1])
	}
	return function.Function(args...)
}

// A collection is a list or map that an expression builds, as each turn of map and filter does.
// It counts as a copy of what it holds, since comparing or printing it visits all of that.
type collection struct{ interpreter.InterpretableV2 }

func (c *collection) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *collection) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	result, e := c.InterpretableV2.Exec(frame), evaluationOf(frame)
	if !e.allocate(estimateBytes(result, maxAllocated-e.allocated)) {
		return types.WrapErr(errTooLarge)
	}
	return result
}
