package checks

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

const (
	firstSecond = -62135596800
	lastSecond  = lastMillisecond / 1000
	// earliestNow is in 2001, which no call's time is before.
	earliestNow = 1e9

	errNotSeconds safeError = "a time in seconds is set against a number too large to be one; send seconds, not milliseconds"
)

var nowShape = &shape{kinds: timestampKind}

func clockShape(low, high float64, hint string) *shape {
	return &shape{kinds: numberKind, numberRange: &numberRange{low: low, high: high}, hint: hint}
}

// calendar has the range of each function that reads a part of a timestamp.
var calendar = map[string]*shape{
	overloads.TimeGetFullYear:     clockShape(1, 9999, "years have four digits"),
	overloads.TimeGetMonth:        clockShape(0, 11, "months count from 0 for January to 11 for December"),
	overloads.TimeGetDayOfYear:    clockShape(0, 365, "days of the year count from 0 to 365"),
	overloads.TimeGetDayOfMonth:   clockShape(0, 30, "getDayOfMonth counts from 0 to 30, and getDate from 1 to 31"),
	overloads.TimeGetDate:         clockShape(1, 31, "getDate is the day of the month, from 1 to 31"),
	overloads.TimeGetDayOfWeek:    clockShape(0, 6, "days count from 0 for Sunday to 6 for Saturday"),
	overloads.TimeGetHours:        clockShape(0, 23, "hours count from 0 to 23"),
	overloads.TimeGetMinutes:      clockShape(0, 59, "minutes count from 0 to 59"),
	overloads.TimeGetSeconds:      clockShape(0, 59, "getSeconds counts from 0 to 59 within the minute"),
	overloads.TimeGetMilliseconds: clockShape(0, 999, "getMilliseconds counts from 0 to 999 within the second"),
}

// clockReading returns the shape of a call that reads a timestamp, or does arithmetic on such a reading. It is
// nil for any other call.
func clockReading(function string, args []*shape) *shape {
	switch {
	case len(args) == 0:
		return nil
	case args[0].kinds != timestampKind:
		return shifted(function, args)
	case function == overloads.TimeGetFullYear && args[0] == nowShape:
		return clockShape(2001, 9999, calendar[function].hint)
	case function != overloads.TypeConvertInt:
		return calendar[function]
	}
	s := clockShape(firstSecond, lastSecond, "int() of a time is in seconds since 1970; compare times themselves, as in now < timestamp('2030-01-01T00:00:00Z')")
	s.numberRange.seconds = true
	if args[0] == nowShape {
		s.numberRange.low = earliestNow
	}
	return s
}

// shifted returns the range of a clock reading plus, minus or times a literal, or nil.
func shifted(function string, args []*shape) *shape {
	if len(args) != 2 {
		return nil
	}
	reading, by := args[0], args[1]
	if reading.numberRange == nil && function != operators.Subtract {
		reading, by = by, reading
	}
	numbers := by.numbers()
	if reading.numberRange == nil || !by.literal || len(numbers) != 1 {
		return nil
	}
	low, high, n := reading.numberRange.low, reading.numberRange.high, numbers[0]
	switch function {
	case operators.Add:
		low, high = low+n, high+n
	case operators.Subtract:
		low, high = low-n, high-n
	case operators.Multiply:
		low, high = min(low*n, high*n), max(low*n, high*n)
	default:
		return nil
	}
	s := clockShape(low, high, reading.hint)
	s.numberRange.seconds = reading.numberRange.seconds && function != operators.Multiply
	return s
}

// numbers returns, in order, the numbers that are written in the expression or the data.
func (s *shape) numbers() (numbers []float64) {
	for value := range s.values {
		if number, ok := value.(float64); ok && (s.literal || s.fromData) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// constantOrdering describes a comparison that every clock reading passes or every one fails, or returns "".
func constantOrdering(operator string, reading, bound *shape) string {
	if reading.numberRange == nil {
		return ""
	}
	for _, n := range bound.numbers() {
		// Data may open a window all the way, as with the hours from 0 to 24.
		edge := bound.fromData && n >= reading.numberRange.low && n <= reading.numberRange.high+1
		if always := holds(operator, reading.numberRange.low, n); always == holds(operator, reading.numberRange.high, n) && !edge {
			return fmt.Sprintf("is always %t: %s", always, reading.hint)
		}
	}
	return ""
}

// A secondsOperand is a number, not known at load, that is compared with a time in seconds. It is an error if
// it is so large that it must be in milliseconds.
type secondsOperand struct{ interpreter.InterpretableV2 }

func (o secondsOperand) Eval(vars interpreter.Activation) ref.Val {
	return o.Exec(interpreter.AsFrame(vars))
}

func (o secondsOperand) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := o.InterpretableV2.Exec(frame)
	if kindOf(value) == numberKind && scalar(value).(float64) > lastSecond {
		return types.WrapErr(errNotSeconds)
	}
	return value
}
