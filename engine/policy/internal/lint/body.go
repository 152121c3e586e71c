package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/program"
	"github.com/writ/writ/engine/policy/internal/strict"
)

// A scope interprets one body: it gives each term a value in place of evaluating it.
type scope struct {
	*analysis
	variables   map[ast.Var]*value
	expr        *ast.Expr
	constraints constraints
	deferred    []deferredMistake
	// reads counts the reads of each field. presenceTested has the fields that were tested only for presence or
	// type.
	reads          map[string]int
	presenceTested stringSet
}

func (a *analysis) newScope(at *ast.Location) *scope {
	return &scope{analysis: a, variables: map[ast.Var]*value{}, expr: &ast.Expr{Location: at}, reads: map[string]int{}, presenceTested: stringSet{}}
}

func (s *scope) inner() *scope {
	inner := s.newScope(s.expr.Location)
	inner.variables, inner.reads = maps.Clone(s.variables), s.reads
	return inner
}

func (s *scope) isBound(name ast.Var) bool {
	return s.variables[name] != nil || name == "input" || name == "data"
}

func (s *scope) run(body ast.Body) *scope {
	possible := true
	for _, expr := range body {
		if strict.IsCheck(expr) {
			continue
		}
		s.expr = expr
		constraints, deferred := s.constraints, len(s.deferred)
		if expr.Negated {
			positive := *expr
			positive.Negated = false
			s.negation(ast.Body{&positive})
		} else {
			s.expression(expr)
		}
		if len(expr.With) > 0 { // It is about another input, or other data.
			s.constraints, s.deferred = constraints, s.deferred[:deferred]
			s.constraints.inexact = true
		}
		if possible && !s.constraints.byData {
			cause := s.constraints.contradiction()
			possible = cause == ""
			s.reportUnlessSomeUseFits("", cause)
		}
	}
	for name := range s.presenceTested {
		if s.reads[name] > 1 {
			s.constraints = s.constraints.and(knownOptional(name))
		}
	}
	s.deferred = merged(nil, assuming(s.deferred, s.constraints))
	return s
}

func (s *scope) expression(expr *ast.Expr) {
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		s.test(s.value(terms))
	case []*ast.Term:
		if expr.IsEquality() {
			s.unify(terms[1], terms[2])
		} else {
			s.call(expr)
		}
	case *ast.Not:
		s.negation(terms.Body)
	case *ast.LogicalAnd:
		left, right := s.inner().run(terms.Lhs), s.inner().run(terms.Rhs)
		s.constraints, s.deferred = s.constraints.and(left.constraints).and(right.constraints), merged(s.deferred, merged(left.deferred, right.deferred))
	case *ast.LogicalOr:
		left, right := s.inner().run(terms.Lhs), s.inner().run(terms.Rhs)
		s.constraints, s.deferred = s.constraints.and(left.constraints.or(right.constraints)), merged(s.deferred, merged(left.deferred, right.deferred))
	case *ast.Every:
		domain, inner := s.value(terms.Domain), s.inner()
		inner.bind(terms.Value, s.membersOf(domain))
		if terms.Key != nil {
			inner.bind(terms.Key, s.keysOf(domain))
		}
		s.applyDeferred(towardsFalse, domain)
		s.constraints.inexact, s.deferred = true, merged(s.deferred, inner.run(terms.Body).deferred)
	}
}

// test interprets a value that stands alone, and so must not be false.
func (s *scope) test(v *value) {
	s.applyDeferred(towardsTrue, v)
	for _, c := range v.constants {
		if c.isData && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(textOf(c.term))) {
			s.report(fmt.Sprintf("%s can be the string %v, which counts as true. Write false in the data, without quotes", cmp.Or(v.name, "this value"), c.term))
		}
	}
	switch {
	case v.whenTrue != nil:
		s.constraints = s.constraints.and(*v.whenTrue)
	case len(v.defaults) == 1 && isFalse(v.defaults[0]) && v.name != "":
		s.constraints = s.constraints.and(knownOptional(v.name)).and(s.testPresence(v))
	case v.only() == nil || isFalse(v.only()) || v.constants[0].isData:
		s.constraints = s.constraints.and(s.testPresence(v))
	}
}

func (s *scope) testPresence(v *value) constraints {
	s.presenceTested[v.name] = true
	return provenPresent(v).and(constraints{inexact: true})
}

// negation finds the variables under a `not` that may be undefined. They are bound
// before it, as are the arguments of a call, so their absence fails the whole body.
func (s *scope) negation(body ast.Body) {
	inner := s.inner()
	ast.WalkVars(body, func(name ast.Var) bool {
		if v := inner.variables[name]; v != nil && len(v.absences) > 0 {
			s.deferAbsences(v.absences, 0)
			inner.variables[name] = v.withoutAbsences()
		}
		return false
	})
	inner.run(body)
	s.constraints, s.deferred = s.constraints.and(inner.constraints.negated()), merged(s.deferred, withDirection(inner.deferred, towardsFalse))
	if len(body) == 1 {
		s.constraints = s.constraints.and(constraints{absent: inner.presenceTested})
	}
}

func (s *scope) unify(a, b *ast.Term) {
	if !program.Binds(a, s.isBound) {
		a, b = b, a
	}
	if !program.Binds(a, s.isBound) {
		known := s.compare(ast.Equal.Name, s.operand(a), s.operand(b))
		s.constraints = s.constraints.and(known)
		return
	}
	v := s.value(b)
	s.bind(a, v)
	s.constraints.inexact = s.constraints.inexact || len(v.absences) > 0 && !s.expr.Generated
}

// bind matches a variable, or a pattern, with a value.
func (s *scope) bind(pattern *ast.Term, v *value) {
	if name, ok := pattern.Value.(ast.Var); ok && !s.isBound(name) {
		s.variables[name] = v
		return
	}
	if !program.Binds(pattern, s.isBound) {
		wanted := s.value(pattern)
		s.constraints = s.constraints.and(s.oneOf(operand{value: v}, wanted, wanted.only() != nil))
		return
	}
	s.constraints.inexact = true
	eachEntry(pattern, func(key, inner *ast.Term) {
		r := refWalk{at: operand{value: v}, written: operand{value: v}.label()}
		s.step(&r, s.operand(key))
		s.bind(inner, s.endWalk(&r))
	})
}

func (s *scope) operand(term *ast.Term) operand { return operand{s.value(term), term} }

func (s *scope) value(term *ast.Term) *value {
	switch v := term.Value.(type) {
	case ast.Var:
		if v == "input" {
			return wholeInput
		}
		if s.variables[v] == nil {
			s.variables[v] = anything
		}
		return s.variables[v]
	case ast.Ref:
		return s.ref(v)
	case *ast.ArrayComprehension:
		return s.comprehension(arrayKind, nil, v.Term, v.Body)
	case *ast.SetComprehension:
		return s.comprehension(setKind, v.Term, v.Term, v.Body)
	case *ast.ObjectComprehension:
		return s.comprehension(objectKind, v.Key, v.Value, v.Body)
	}
	if ast.IsConstant(term.Value) {
		return literal(term)
	}
	built := &value{computed: kindOf(term), fields: map[string]*value{}}
	var keys, members []*value
	eachEntry(term, func(key, member *ast.Term) {
		k, m := s.value(key), s.value(member)
		keys, members = append(keys, k), append(members, m)
		if k.only() == nil {
			built.fields = nil
		} else if built.fields != nil {
			built.fields[textOf(k.only())] = m
		}
	})
	built.keys, built.members = either(keys...), either(members...)
	return built.derivedFrom(built.keys, built.members)
}

func (s *scope) comprehension(kind kinds, key, member *ast.Term, body ast.Body) *value {
	inner := s.inner().run(body)
	built := &value{computed: kind, keys: &value{computed: numberKind}, members: inner.value(member).withoutAbsences()}
	if key != nil {
		built.keys = inner.value(key).withoutAbsences()
	}
	built.deferred, built.fromInput = merged(inner.deferred, assuming(built.members.deferred, inner.constraints)), built.members.fromInput
	return built
}
