package checks

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// An evaluation is one run of a call's checks. It gives the call's variables to CEL,
// converting only those it asks for.
type evaluation struct {
	Call
	ctx       context.Context
	timeLimit time.Duration
	stopTimer context.CancelFunc // nil until something may take long
	allocated int64
	data      any
	// paths is that variable for the expression under evaluation, and allPaths holds each entry's.
	paths    ref.Val
	allPaths map[*expression]ref.Val

	facts      map[string]FactInfo
	factValues map[factKey]ref.Val
	// result is parsed when it is first read.
	result       engine.QueryResult
	parsedResult ref.Val
}

var evaluations = sync.Pool{New: func() any { return new(evaluation) }}

func (s *Set) start(ctx context.Context, call Call) *evaluation {
	e := evaluations.Get().(*evaluation)
	e.Call, e.ctx, e.timeLimit, e.data, e.facts = call, ctx, s.timeLimit, s.data, s.facts
	return e
}

// startTimer starts the time limit, unless it is running.
func (e *evaluation) startTimer() context.Context {
	if e.stopTimer == nil {
		e.ctx, e.stopTimer = context.WithTimeout(e.ctx, e.timeLimit)
	}
	return e.ctx
}

// finish ends the evaluation and returns it to the pool. It reports a time-out or cancellation, since `||
// true` in an expression would have hidden that.
func (e *evaluation) finish() error {
	err := e.ctx.Err()
	if e.stopTimer != nil {
		e.stopTimer()
	}
	*e = evaluation{}
	evaluations.Put(e)
	if err != nil {
		return fmt.Errorf("the checks were cancelled or passed their time limit: %w", err)
	}
	return nil
}

// lastMillisecond is the end of the year 9999, where CEL's timestamps stop.
const lastMillisecond = 253402300799999

// evaluationName is how Writ's own calls find their evaluation. No expression can spell it.
const evaluationName = "#evaluation"

func (*evaluation) Parent() interpreter.Activation { return nil }

func (e *evaluation) ResolveName(name string) (any, bool) {
	switch name {
	case "payload":
		return e.Action.Payload.Value(), true
	case "preconditions":
		return e.Action.Preconditions.Value(), true
	case "capability":
		return types.String(e.Action.Capability), true
	case "data":
		return e.data, true
	case "paths":
		return e.paths, e.paths != nil
	case "result":
		return e.resultValue(), true
	case "resource":
		return types.String(e.Action.Resource), true
	case "amount":
		if n, fits := e.Amount.Uint64(); fits && n <= math.MaxInt64 {
			return types.Int(n), true
		}
		// Nudged up, so that it compares as greater than every int.
		approximate, _ := e.Amount.Big().Float64()
		return types.Double(max(approximate, math.Nextafter(math.MaxInt64, math.Inf(1)))), true
	case "now":
		if ms, fits := e.Now.Uint64(); fits && ms <= lastMillisecond {
			return types.Timestamp{Time: time.UnixMilli(int64(ms)).UTC()}, true
		}
	case evaluationName:
		return e, true
	case "requester":
		if p := e.Requester; p != nil {
			requester := map[string]any{"id": p.ID, "kind": string(p.Kind), "roles": p.Roles, "attributes": p.Attributes}
			if p.Missions != nil {
				requester["missions"] = p.Missions
			}
			return requester, true
		}
	}
	return nil, false
}

func (e *evaluation) value(expr *expression) (value ref.Val, err error) {
	if e.paths, err = e.pathsOf(expr.paths); err != nil {
		return nil, err
	}
	switch {
	case expr.costly && e.ctx.Err() != nil:
		err = e.ctx.Err()
	case expr.loops:
		value, _, err = expr.program.ContextEval(e.startTimer(), e)
	default:
		value, _, err = expr.program.Eval(e)
	}
	if err != nil {
		return nil, errors.New(expr.safeMessage(err))
	}
	return value, nil
}

// pathsOf evaluates an entry's paths, once for a call. It takes nil for none.
func (e *evaluation) pathsOf(expr *expression) (ref.Val, error) {
	if expr == nil || e.allPaths[expr] != nil {
		return e.allPaths[expr], nil
	}
	value, err := e.value(expr)
	if err != nil {
		return nil, err
	}
	list := asList(value)
	for i := range elements(list) {
		if found := kindOf(list.Get(types.Int(i))); found != stringKind {
			return nil, fmt.Errorf("%s gives %s for a path, not a string", expr.source, found)
		}
	}
	if e.allPaths == nil {
		e.allPaths = map[*expression]ref.Val{}
	}
	e.allPaths[expr] = list
	return list, nil
}

// asList puts a value that is not a list in one.
func asList(value ref.Val) traits.Lister {
	if list, ok := value.(traits.Lister); ok {
		return list
	}
	return types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{value})
}

// A safeError holds nothing from the payload, so a reason may repeat it.
type safeError string

func (e safeError) Error() string { return string(e) }

// safeMessage returns an evaluation error in Writ's own words, since CEL's may quote the payload.
func (e *expression) safeMessage(err error) string {
	if safe, ok := errors.AsType[safeError](err); ok {
		return safe.Error()
	}
	if clash, ok := errors.AsType[typeClash](err); ok {
		return fmt.Sprintf("%v in %s", clash, e.source)
	}
	key, missing := strings.CutPrefix(err.Error(), "no such key: ")
	switch {
	case missing && slices.Contains(e.words, key):
		return fmt.Sprintf("the field %q is missing", key)
	case missing:
		return "a key is missing in " + e.source
	case strings.HasPrefix(err.Error(), "no such overload"):
		return "a value has the wrong type in " + e.source
	}
	return "a value is out of range or malformed in " + e.source
}

func (e *evaluation) boolean(expr *expression) (bool, error) {
	value, err := e.value(expr)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("%s gives %s, not a boolean", expr.source, value.Type().TypeName())
	}
	return bool(holds), nil
}

// optionalJSON returns the JSON of an optional expression.
func (e *evaluation) optionalJSON(expr *expression) (string, error) {
	if expr == nil {
		return "", nil
	}
	text, err := e.json(expr, 2*maxText)
	return string(text), err
}

// quantity evaluates a cost and rounds it up.
func (e *evaluation) quantity(expr *expression) (finite.Quantity, error) {
	value, err := e.value(expr)
	if err != nil {
		return finite.Quantity{}, fmt.Errorf("cost cannot be evaluated: %w", err)
	}
	switch n := value.(type) {
	case types.Uint:
		return finite.Q(uint64(n)), nil
	case types.Int:
		if n >= 0 {
			return finite.Q(uint64(n)), nil
		}
	case types.Double:
		whole := math.Ceil(float64(n))
		if n >= 0 && whole < 1<<53 {
			return finite.Q(uint64(whole)), nil
		}
		if least, err := finite.ParseQuantity(strconv.FormatFloat(whole, 'f', -1, 64)); err == nil {
			return least, nil
		}
	}
	return finite.Quantity{}, fmt.Errorf("cost cannot be evaluated: %s must give a number that is not negative", expr.source)
}
