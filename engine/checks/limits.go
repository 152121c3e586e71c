package checks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A limit bounds what the calls of a span of time add up to.
type limit struct {
	path []string
	// charge is the template, which each call completes with its sum and its value of per.
	charge   engine.Charge
	sum, per *expression
	message  string
	approval *approvers.Requirement
}

var (
	defaultSum, _ = engine.ParseDecimal("1")
	wantPer       = want{perKinds | listKind, perKinds, "a string, a number, a boolean or a list of those in brackets"}
)

const perKinds = stringKind | numberKind | booleanKind

func (s *scope) limit(value any, path []string) (l limit) {
	record := s.record(value, path, "else", "max", "message", "name", "per", "sum", "within")
	at := place{path, record}
	l.path, l.approval = path, s.elseRequirement(at)
	l.message, _ = member[string](s.compiler, record, path, "message", "string")
	l.sum, l.per = s.member(at, "sum", wantNumber, withAmount), s.member(at, "per", wantPer, withAmount)
	l.charge = engine.Charge{Limit: s.memoryName(at, "name"), Sum: defaultSum, Max: s.maximum(at), Within: s.duration(at, "within")}
	s.requireKeys(at, "name", "max", "within")
	if l.approval != nil {
		l.charge.Else = l.approval.Name
	}
	l.charge.ByCost = l.sum != nil && l.sum.tree.Expr().AsIdent() == "amount"
	if l.charge.Limit == "" {
		return l
	}
	if slices.ContainsFunc(s.capability.limits, func(other limit) bool { return other.charge.Limit == l.charge.Limit }) {
		s.fail(extend(path, "name"), "the capability %q already has the limit %q; give each limit a name of its own", s.name, l.charge.Limit)
	}
	s.checkSameAsFirst(&l)
	return l
}

func (s *scope) maximum(in place) (most engine.Decimal) {
	number, ok := member[json.Number](s.compiler, in.record, in.path, "max", "number")
	if !ok {
		return most
	}
	// An exponent is not written out until it is known to be small.
	if value, err := number.Float64(); err == nil && value >= 0 && value < 1e60 && (value == 0 || value > 1e-7) {
		exact, _ := new(big.Rat).SetString(number.String())
		if places, finite := exact.FloatPrec(); finite && places <= 6 {
			most, _ = engine.ParseDecimal(exact.FloatString(places))
			return most
		}
	}
	s.fail(extend(in.path, "max"), "must be a number from 0 up, with at most six decimal places")
	return most
}

// checkSameAsFirst refuses a limit that disagrees with the first of its name, since the two share their
// counts.
func (c *compiler) checkSameAsFirst(l *limit) {
	first := c.limits[strings.ToLower(l.charge.Limit)]
	if first == nil {
		c.limits[strings.ToLower(l.charge.Limit)] = l
		return
	}
	differs := func(key, there string) {
		c.fail(extend(l.path, key), "the limit %q has %s in %s; one name is one count, so make them agree or rename one", l.charge.Limit, there, strings.Join(first.path, "."))
	}
	if first.charge.Limit != l.charge.Limit {
		differs("name", "the spelling "+strconv.Quote(first.charge.Limit))
	}
	if first.charge.Max != l.charge.Max {
		differs("max", "the max "+first.charge.Max.String())
	}
	if first.charge.Within != l.charge.Within {
		differs("within", "the span "+first.charge.Within.String())
	}
	if first.per == nil && l.per != nil {
		differs("per", `no "per"`)
	} else if first.per != nil && l.per == nil {
		differs("name", `a "per"`)
	}
}

func (l *limit) chargeOf(run *evaluation) (charge engine.Charge, err error) {
	charge = l.charge
	if l.per != nil {
		if charge.Per, err = run.per(l.per); err != nil {
			return charge, err
		}
	}
	if charge.ByCost {
		charge.Sum, err = engine.ParseDecimal(run.Amount.String())
	} else if l.sum != nil {
		charge.Sum, err = run.decimal(l.sum)
	}
	return charge, cmp.Or(err, charge.Check())
}

// per gives a string and a number with the same digits one count, since a tool may take them
// alike. Only the policy may make a list, or a caller could get a new count by wrapping a value in one.
func (e *evaluation) per(expr *expression) (string, error) {
	value, err := e.value(expr)
	if err != nil {
		return "", err
	}
	if expr.tree.Expr().Kind() != ast.ListKind {
		return perPart(expr, value)
	}
	list := value.(traits.Lister)
	parts := make([]string, elements(list))
	for i := range parts {
		if parts[i], err = perPart(expr, list.Get(types.Int(i))); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(parts)
	return string(text), err
}

func perPart(expr *expression, value ref.Val) (string, error) {
	if key, ok := keyOf(value); ok {
		return key, nil
	}
	if flag, ok := value.(types.Bool); ok {
		return strconv.FormatBool(bool(flag)), nil
	}
	return "", fmt.Errorf("%s gives %s to count by, not a string, a number or a boolean", expr.source, kindOf(value))
}

func (e *evaluation) decimal(expr *expression) (engine.Decimal, error) {
	value, err := e.value(expr)
	if err != nil {
		return engine.Decimal{}, err
	}
	digits, _ := keyOf(value)
	if n, ok := value.(types.Double); ok {
		digits = strconv.FormatFloat(float64(n)+0, 'f', -1, 64)
	}
	sum, err := engine.ParseDecimal(digits)
	if err != nil || kindOf(value) != numberKind {
		return sum, fmt.Errorf("%s must give a number that is not negative", expr.source)
	}
	return sum, nil
}

const errNoMemory safeError = "the host gives the checks no memory"

// checkLimits reads all the counts at once, which is one trip to the store.
func (c *capability) checkLimits(run *evaluation, out *resultBuilder) {
	charges := make([]engine.Charge, len(c.limits))
	failed := func(l *limit, err error) {
		out.addLimit(l, nil, engine.Room{}, Failed, fmt.Sprintf("limit %q cannot be evaluated: %v.", l.charge.Limit, err))
	}
	for i := range c.limits {
		var err error
		if charges[i], err = c.limits[i].chargeOf(run); err != nil {
			failed(&c.limits[i], err)
			return
		}
	}
	if run.Memory == nil {
		failed(&c.limits[0], errNoMemory)
		return
	}
	rooms, err := run.Memory.Room(charges)
	if err != nil {
		failed(&c.limits[0], errMemoryUnreadable)
		return
	}
	out.Charges = charges
	for i, room := range rooms {
		l, charge := &c.limits[i], &charges[i]
		if room.Fits {
			out.addLimit(l, charge, room, Held, "")
			continue
		}
		shortage := room.Shortage(charge, run.Now)
		if l.approval == nil {
			out.addLimit(l, charge, room, Refused, strings.TrimSpace(fmt.Sprintf("limit %q is reached: %s %s", charge.Limit, shortage, l.message)))
			out.waitFor(room.At)
			continue
		}
		ask := engine.Ask{
			Requirement: l.approval.Name, Rule: "limit " + charge.Limit, Remembers: true, Limit: charge.Limit,
			Reason:  strings.TrimSpace(fmt.Sprintf("limit %q asks for the approval %q: %s %s", charge.Limit, l.approval.Name, shortage, l.message)),
			Message: strings.TrimSpace(fmt.Sprintf("%s The limit %q is reached: %s", l.message, charge.Limit, shortage)),
		}
		// A standing approval bounds only the amount, so any other sum has to be the same.
		if l.sum != nil && !charge.ByCost {
			ask.Rule += " adding " + charge.Sum.String()
		}
		out.addLimit(l, charge, room, Asked, ask.Reason)
		out.ask(ask, *l.approval)
	}
}

// waitFor records a limit that is reached and has room again at a time, or never if that is zero. The latest
// time wins.
func (out *resultBuilder) waitFor(at finite.Quantity) {
	if !out.LimitReached || !out.RoomAt.IsZero() && (at.IsZero() || out.RoomAt.Less(at)) {
		out.LimitReached, out.RoomAt = true, at
	}
}

func (out *resultBuilder) addLimit(l *limit, charge *engine.Charge, room engine.Room, outcome Outcome, reason string) {
	out.add("limit", l.charge.Limit, nil, outcome, reason)
	if out.log == nil {
		return
	}
	step := &out.log.steps[len(out.log.steps)-1]
	step.Path, step.Source = slices.Clone(l.path), l.String()
	if charge == nil {
		return
	}
	step.Values = []Value{{"used", room.Used.String()}, {"this call", charge.Sum.String()}}
	if l.per != nil {
		step.Values = append(step.Values, Value{l.per.source, shortened(strconv.Quote(charge.Per))})
	}
}

func (l *limit) String() string {
	text := fmt.Sprintf("at most %s within %s", l.charge.Max, l.charge.Within)
	if l.sum != nil {
		text = l.sum.source + " adds up to " + text
	}
	if l.per != nil {
		text += " per " + l.per.source
	}
	return text
}
