package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/program"
)

// An outcome is what a rule, a function or one of their branches gives.
type outcome struct {
	value *value
	// constraints hold whenever it is defined. The deferred mistakes affect whether it is.
	constraints constraints
	deferred    []deferredMistake
}

func (s *scope) use(o outcome) *value {
	s.constraints, s.deferred = s.constraints.and(o.constraints), merged(s.deferred, o.deferred)
	return o.value
}

var checksRef = ast.MustParseRef("data.writ.checks")

// inData returns the rule or the data that a ref starts with, and the length of its name.
func (s *scope) inData(ref ast.Ref) (_ *value, length int) {
	keys := program.LeadingKeys(ref)
	term := ast.NewTerm(s.data.Value())
	for length = 1; ; length++ {
		name := ref[:length]
		switch {
		case name.Equal(checksRef):
			return anything, length
		case s.heads[name.String()] || length > len(keys) && s.packages[name.String()]:
			v := s.use(s.document(name))
			if term != nil { // Rules and data share the name.
				v = either(v, anything)
			}
			return v, length
		case s.packages[name.String()]:
		case term == nil:
			return &value{}, length
		default:
			return &value{constants: []constant{{term: term, isData: true}}, name: name.String()}, length
		}
		if term != nil {
			term = term.Get(ref[length])
		}
	}
}

// document returns the outcome of all the rules at or under a name.
func (a *analysis) document(name ast.Ref) outcome {
	o, done := a.documents[name.String()]
	if !done {
		// A rule may look into its own package by a computed name.
		a.documents[name.String()] = outcome{value: anything, constraints: constraints{inexact: true}}
		tested := a.typesTested
		rules := slices.DeleteFunc(a.rego.RulesAt(name), func(rule *ast.Rule) bool { return len(rule.Head.Args) > 0 })
		a.typesTested = false
		if slices.ContainsFunc(rules, func(rule *ast.Rule) bool { return isPartOf(rule, name) }) {
			o = a.collection(name, rules)
		} else {
			o = a.single(rules, nil)
		}
		a.documents[name.String()], a.typesTested = o, tested
	}
	return o
}

func isPartOf(rule *ast.Rule, name ast.Ref) bool {
	return rule.Head.RuleKind() == ast.MultiValue || len(rule.Ref()) > len(name)
}

// maxCalls is how many calls of one function are interpreted with their own arguments. Later ones share one
// outcome.
const maxCalls = 256

func (s *scope) function(name ast.Ref, args []operand) *value {
	key := name.String()
	values := make([]*value, len(args))
	for i, arg := range args {
		values[i] = arg.value
		if s.calls[key] >= maxCalls {
			values[i] = anything
		}
	}
	o, done := s.documents[key]
	if !done {
		o = s.single(s.rego.RulesAt(name), values)
		if s.calls[key] >= maxCalls {
			s.documents[key] = o
		}
		s.calls[key]++
	}
	return s.use(o).with(func(result *value) {
		for _, arg := range args { // An undefined argument makes the call undefined, even with a default.
			result.derivedFrom(&value{absences: arg.absences, fromInput: arg.fromInput})
		}
	})
}

func (a *analysis) branch(branch *ast.Rule, args []*value) *scope {
	s := a.newScope(branch.Location)
	for i, arg := range args {
		s.bind(branch.Head.Args[i], arg)
	}
	return s.run(branch.Body)
}

// single returns the outcome of rules that give one value.
func (a *analysis) single(rules []*ast.Rule, args []*value) outcome {
	var branches []outcome
	hasFallback, tested, handled := false, a.typesTested, stringSet{}
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			s := a.branch(branch, args)
			v := s.value(branch.Head.Value)
			v = v.with(func(v *value) {
				v.deferred = assuming(v.deferred, s.constraints)
				if branch.Else != nil {
					v.absences = nil
				}
			})
			if branch.Default && v.only() != nil && v.kinds() != booleanKind {
				v = &value{defaults: []*ast.Term{v.only()}}
			}
			branches, handled = append(branches, outcome{v, s.constraints, s.deferred}), union(handled, s.constraints.absent)
			hasFallback = hasFallback || branch.Default || branch.Else != nil
		}
		a.typesTested = tested
	}
	o := joined(branches, hasFallback)
	hasDefault := slices.ContainsFunc(rules, func(rule *ast.Rule) bool { return rule.Default })
	o.value.absences = slices.DeleteFunc(slices.Clone(o.value.absences), func(absent absence) bool { return hasDefault || handled[absent.name] })
	return o
}

// joined returns an outcome with a new value. With a fallback, a branch that fails changes the value.
func joined(branches []outcome, hasFallback bool) (o outcome) {
	var values []*value
	var defined, whenTrue []constraints
	var ofValue []deferredMistake
	for _, b := range branches {
		values, defined = append(values, b.value), append(defined, b.constraints)
		by := eitherWay
		switch {
		case isFalse(b.value.only()):
			by = towardsFalse
		case b.value.whenTrue != nil:
			by, whenTrue = towardsTrue, append(whenTrue, b.constraints.and(*b.value.whenTrue))
		case b.value.only() != nil && b.value.kinds() == booleanKind:
			by, whenTrue = towardsTrue, append(whenTrue, b.constraints)
		default:
			whenTrue = append(whenTrue, b.constraints.and(provenPresent(b.value)).and(constraints{inexact: true}))
		}
		if hasFallback {
			ofValue = merged(ofValue, withDirection(b.deferred, by))
		} else {
			o.deferred = merged(o.deferred, b.deferred)
		}
	}
	truth := anyOf(whenTrue)
	o.constraints = anyOf(defined)
	o.value = either(values...).with(func(v *value) { v.deferred, v.whenTrue = merged(v.deferred, ofValue), &truth })
	if hasFallback && len(o.constraints.among) == 0 {
		o.constraints.inexact = false // It is always defined, so only its truth constrains the input.
	}
	return o
}

// collection returns the outcome of rules that each add to a set or an object.
func (a *analysis) collection(name ast.Ref, rules []*ast.Rule) outcome {
	all := &value{computed: objectKind}
	var keys, members []*value
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			a.typesTested = false
			s, ref := a.branch(branch, nil), rule.Ref()
			key, member := anything, anything
			switch {
			case len(ref) == len(name) && rule.Head.Key != nil:
				all.computed, key = setKind, s.value(rule.Head.Key)
				member = key
				if name.Equal(denyRef) {
					s.deferAbsencesInReason(rule, key)
				}
			case len(ref) == len(name)+1 && len(rule.Head.Ref()) > 1 && rule.Head.RuleKind() == ast.SingleValue:
				key, member = s.value(ref[len(name)]), s.value(branch.Head.Value)
			case len(ref) > len(name) && len(name) > len(rule.Module.Package.Path):
				key = s.value(ref[len(name)])
			}
			keys, members = append(keys, key.withoutAbsences()), append(members, member.withoutAbsences())
			all.deferred = merged(all.deferred, slices.Concat(s.deferred, assuming(member.deferred, s.constraints)))
		}
	}
	all.keys, all.members = either(keys...), either(members...)
	return outcome{value: all, constraints: constraints{inexact: true}}
}

// deferAbsencesInReason notes the fields that a reason quotes, since there is no denial without its reason.
func (s *scope) deferAbsencesInReason(rule *ast.Rule, reason *value) {
	inner := s.newScope(rule.Location)
	inner.deferAbsences(slices.DeleteFunc(slices.Clone(reason.absences), func(absent absence) bool { return !absent.quoted }), 0)
	s.deferred = merged(s.deferred, assuming(inner.deferred, s.constraints))
}
