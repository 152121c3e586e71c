package checks

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// CEL reads facts with these two functions.
const (
	seenFunction = "seen"
	factFunction = "fact"
)

func readsFact(function string) bool { return function == seenFunction || function == factFunction }

func declareFactFunction(name string, result *cel.Type) cel.EnvOption {
	return cel.Function(name,
		cel.Overload(name+"_name", []*cel.Type{cel.StringType}, result, cel.LateFunctionBinding()),
		cel.Overload(name+"_name_key", []*cel.Type{cel.StringType, cel.DynType}, result, cel.LateFunctionBinding()))
}

// checkFactCall notes which fact a call reads, and returns the shape of its result.
func (t *typeChecker) checkFactCall(call ast.CallExpr, args []*shape) *shape {
	name, literal := call.Args()[0].AsLiteral().(types.String)
	switch {
	case !literal:
		return t.refuse("%s needs the fact's name in quotes, so that it can be checked; what varies goes in the key, as in %[1]s('tested', payload.commit)", call.FunctionName())
	case len(args) == 2 && args[1].kinds != 0 && !args[1].may(stringKind|numberKind):
		t.refuse("%s is %s, and a key to look up is a string or a number", t.source(call.Args()[1]), args[1].kinds)
	}
	t.facts = append(t.facts, factRead{name: string(name), keyed: len(args) == 2, value: call.FunctionName() == factFunction})
	if call.FunctionName() == seenFunction {
		return &shape{kinds: booleanKind}
	}
	return anyJSON
}

// A factCall is a call of seen or fact.
type factCall struct{ interpreter.InterpretableCall }

func (c factCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c factCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var asked factKey
	for i, arg := range c.Args() {
		value := arg.Exec(frame)
		text, ok := keyOf(value)
		switch {
		case types.IsError(value):
			return value
		case !ok:
			return types.WrapErr(safeError(fmt.Sprintf("a key of the fact %q is %s, not a string or a number", asked.name, kindOf(value))))
		case i == 0:
			asked.name = text
		default:
			asked.key = text
		}
	}
	value, err := evaluationOf(frame).lookUpFact(asked, c.Function() == factFunction)
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

type factKey struct{ name, key string }

// errMemoryUnreadable replaces a store's error, which the caller must not see.
const errMemoryUnreadable safeError = "the mission's memory cannot be read"

// lookUpFact returns a fact's value if needsValue is set, and otherwise whether it is set.
func (e *evaluation) lookUpFact(asked factKey, needsValue bool) (ref.Val, error) {
	switch known := e.factValues[asked]; {
	case e.Memory == nil:
		return nil, errNoMemory
	case known != nil && needsValue:
		return known, nil
	case !needsValue:
		seen, err := e.Memory.Seen(e.facts[asked.name].FactType, asked.key)
		return types.Bool(seen), memoryError(err)
	}
	text, err := e.Memory.Fact(e.facts[asked.name].FactType, asked.key)
	switch {
	case err != nil:
		return nil, memoryError(err)
	case text == nil:
		return nil, safeError(fmt.Sprintf("the fact %q is not set; test for it with seen() first", asked.name))
	case !e.allocate(int64(finite.Weight(text))):
		return nil, errTooLarge
	case e.factValues == nil:
		e.factValues = map[factKey]ref.Val{}
	}
	e.factValues[asked] = valueOf(text)
	return e.factValues[asked], nil
}

func memoryError(err error) error {
	if unreadable, ok := errors.AsType[engine.UnreadableFact](err); ok {
		return safeError(unreadable)
	} else if err != nil {
		return errMemoryUnreadable
	}
	return nil
}

// resultValue is null if there is no result.
func (e *evaluation) resultValue() ref.Val {
	switch {
	case e.parsedResult != nil:
	case e.result.Lost:
		e.parsedResult = types.WrapErr(safeError("the result is not on record"))
	case len(e.result.Value) > engine.MaxResultBytes:
		e.parsedResult = types.WrapErr(safeError(fmt.Sprintf("the result is longer than %d bytes", engine.MaxResultBytes)))
	case len(e.result.Value) == 0:
		e.parsedResult = types.NullValue
	default:
		e.parsedResult = valueOf(e.result.Value)
	}
	return e.parsedResult
}
