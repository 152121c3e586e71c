package checks

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// CEL's doubles are binary, so its 1.1 * 100.0 is above 110. Here a double stands for
// the decimal that it is written as, and a formula is worked out in exact fractions.

const (
	errZeroDivisor safeError = "a number is divided by zero"
	errFraction    safeError = "int() or uint() would drop a fraction; send a whole number"
	errNotDecimal  safeError = "a string given to double() is not a decimal number"
	errInexact     safeError = "a number is too large to be worked out exactly"
)

// A fraction is an exact intermediate result of a formula. CEL sees only the double that [rounded] makes of
// it.
type fraction struct {
	types.Double // unused, but for its type
	exact        *big.Rat
}

// An exactOp is one operation of a formula. It returns nil to leave the call to CEL's own function.
type exactOp func(args []ref.Val) ref.Val

var exactOps = map[string]exactOp{
	operators.Add:               operation((*big.Rat).Add),
	operators.Subtract:          operation((*big.Rat).Sub),
	operators.Multiply:          operation((*big.Rat).Mul),
	operators.Divide:            divide,
	operators.Negate:            negate,
	overloads.TypeConvertDouble: toDouble,
	overloads.TypeConvertInt:    toWhole(types.IntType),
	overloads.TypeConvertUint:   toWhole(types.UintType),
}

func isDouble(value ref.Val) bool { return value.Type() == types.DoubleType }

// toRat returns a number as the exact decimal that it is written as, and nil for any other value.
func toRat(value ref.Val) (exact *big.Rat) {
	switch n := value.(type) {
	case fraction:
		exact = n.exact
	case types.Int:
		exact = new(big.Rat).SetInt64(int64(n))
	case types.Uint:
		exact = new(big.Rat).SetUint64(uint64(n))
	case types.Double:
		if whole := int64(n); n > -1<<53 && n < 1<<53 && types.Double(whole) == n {
			return new(big.Rat).SetInt64(whole)
		}
		exact, _ = new(big.Rat).SetString(strconv.FormatFloat(float64(n), 'e', -1, 64))
	}
	return exact
}

func operation(apply func(result, a, b *big.Rat) *big.Rat) exactOp {
	return func(args []ref.Val) ref.Val {
		if !isDouble(args[0]) && !isDouble(args[1]) {
			return nil
		}
		a, b := toRat(args[0]), toRat(args[1])
		if a == nil || b == nil {
			return types.NoSuchOverloadErr()
		}
		return fraction{exact: apply(new(big.Rat), a, b)}
	}
}

func divide(args []ref.Val) ref.Val {
	switch a, b := toRat(args[0]), toRat(args[1]); {
	case a == nil || b == nil:
		return types.NoSuchOverloadErr()
	case b.Sign() == 0:
		return types.WrapErr(errZeroDivisor)
	default:
		return fraction{exact: new(big.Rat).Quo(a, b)}
	}
}

func negate(args []ref.Val) ref.Val {
	if n, ok := args[0].(fraction); ok {
		return fraction{exact: new(big.Rat).Neg(n.exact)}
	}
	return nil
}

// decimalText leaves out "NaN", which is neither above nor below any limit, and "Inf".
var decimalText = regexp.MustCompile(`^[+-]?([0-9]{1,100}(\.[0-9]{0,100})?|\.[0-9]{1,100})([eE][+-]?[0-9]{1,3})?$`)

func toDouble(args []ref.Val) ref.Val {
	switch n := args[0].(type) {
	case types.Double, fraction:
		return n
	case types.Int, types.Uint:
		return fraction{exact: toRat(n)}
	case types.String:
		if !decimalText.MatchString(string(n)) {
			return types.WrapErr(errNotDecimal)
		}
		exact, _ := new(big.Rat).SetString(string(n))
		return fraction{exact: exact}
	}
	return nil
}

func toWhole(to ref.Type) exactOp {
	return func(args []ref.Val) ref.Val {
		if !isDouble(args[0]) {
			return nil
		}
		exact := toRat(args[0])
		if !exact.IsInt() {
			return types.WrapErr(errFraction)
		}
		return types.String(exact.Num().String()).ConvertToType(to)
	}
}

// rounded makes a fraction a double that is on the same side as it of every number
// of up to 15 digits, so that rounding neither passes a limit nor lowers a cost.
func rounded(value ref.Val) ref.Val {
	n, ok := value.(fraction)
	if !ok {
		return value
	}
	if n.exact.IsInt() && n.exact.Num().BitLen() <= 53 {
		return types.Double(n.exact.Num().Int64())
	}
	nearest, _ := n.exact.Float64()
	if math.IsInf(nearest, 0) {
		return types.WrapErr(errInexact)
	}
	side := n.exact.Cmp(toRat(types.Double(nearest)))
	if side == 0 {
		return types.Double(nearest)
	}
	if math.Abs(nearest) >= 1e15 {
		return types.WrapErr(errInexact)
	}
	if short, _ := strconv.ParseFloat(strconv.FormatFloat(nearest, 'e', 14, 64), 64); short == nearest {
		nearest = math.Nextafter(nearest, math.Inf(side))
	}
	return types.Double(nearest)
}

// truncationMistake describes a call that would silently drop a remainder, or returns "".
func truncationMistake(checked *ast.AST, expr ast.Expr) string {
	switch call := expr.AsCall(); {
	case call.FunctionName() == operators.Divide && !checked.GetType(expr.ID()).IsExactType(types.DoubleType):
		return "dividing whole numbers drops the remainder; make the divisor a double, as in payload.cents / 100.0 or double(a) / double(b)"
	case call.IsMemberFunction() && strings.HasPrefix(call.FunctionName(), "get") && !checked.GetType(call.Target().ID()).IsExactType(types.TimestampType):
		return call.FunctionName() + " drops the remainder of a duration; compare with one such as duration('2h'), or use int() for its nanoseconds"
	}
	return ""
}
