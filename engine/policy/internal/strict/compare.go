// Package strict makes it an error to compare values of different types. Rego itself orders
// them by type and finds them unequal, which silently turns a rule off.
package strict

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"
)

// A Mismatch names the types that met, and no value.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

func mismatch(format string, a, b ast.Value) error {
	return Mismatch(fmt.Sprintf(format, WithArticle(ast.ValueName(a)), WithArticle(ast.ValueName(b))) +
		"; convert one, as with to_number, or test its type first, as with is_string")
}

// WithArticle puts "a" or "an" before the name of a type.
func WithArticle(name string) string {
	switch name {
	case "null":
		return name
	case "array", "object":
		return "an " + name
	}
	return "a " + name
}

// A Comparison gives the answer of one of OPA's built-ins, or a [Mismatch].
type Comparison struct {
	Type *types.Function
	Test func(a, b *ast.Term) (bool, error)
}

// lookup stands for a ref's step from a collection to the member with a key.
const lookup = "lookup"

// Comparisons are by the name of the original.
var Comparisons = map[string]Comparison{
	ast.Equal.Name:         {ast.Equal.Decl, equality(true)},
	ast.NotEqual.Name:      {ast.NotEqual.Decl, equality(false)},
	ast.LessThan.Name:      {ast.LessThan.Decl, ordering(func(order int) bool { return order < 0 })},
	ast.LessThanEq.Name:    {ast.LessThanEq.Decl, ordering(func(order int) bool { return order <= 0 })},
	ast.GreaterThan.Name:   {ast.GreaterThan.Decl, ordering(func(order int) bool { return order > 0 })},
	ast.GreaterThanEq.Name: {ast.GreaterThanEq.Decl, ordering(func(order int) bool { return order >= 0 })},
	ast.Member.Name:        {ast.Member.Decl, isMember},
	lookup:                 {ast.Member.Decl, couldBeKey},
}

func couldBeEqual(a, b ast.Value) bool {
	x, y := ast.ValueName(a), ast.ValueName(b)
	return x == y || x == "null" || y == "null"
}

func equality(wanted bool) func(a, b *ast.Term) (bool, error) {
	return func(a, b *ast.Term) (bool, error) {
		if !couldBeEqual(a.Value, b.Value) {
			return false, mismatch("%s is compared with %s", a.Value, b.Value)
		}
		return (a.Value.Compare(b.Value) == 0) == wanted, nil
	}
}

func ordering(holds func(order int) bool) func(a, b *ast.Term) (bool, error) {
	return func(a, b *ast.Term) (bool, error) {
		if ast.ValueName(a.Value) != ast.ValueName(b.Value) {
			return false, mismatch("%s is ordered against %s", a.Value, b.Value)
		}
		return holds(a.Value.Compare(b.Value)), nil
	}
}

func isMember(sought, collection *ast.Term) (bool, error) {
	var last ast.Value
	found, alike, missed, other := false, false, false, otherForm(sought)
	visit := func(member *ast.Term) bool {
		missed = missed || other != nil && other.Equal(member)
		last, alike = member.Value, alike || couldBeEqual(sought.Value, member.Value)
		found = sought.Value.Compare(member.Value) == 0
		return found
	}
	switch members := collection.Value.(type) {
	case ast.Null:
	case ast.Set:
		return members.Contains(sought), checkSetTypes(sought, members)
	case *ast.Array:
		for i := 0; i < members.Len() && !found; i++ {
			visit(members.Elem(i))
		}
	case ast.Object:
		for _, key := range members.Keys() {
			if visit(members.Get(key)) {
				break
			}
		}
	default:
		return false, mismatch("%s is sought in %s, which has no members", sought.Value, members)
	}
	if last != nil && !alike {
		return false, mismatch(amongOthers, sought.Value, last)
	}
	if missed && !found {
		return false, mismatch(inOtherForm, sought.Value, other.Value)
	}
	return found, nil
}

const (
	amongOthers = "%s is sought among members that are all of another type, such as %s"
	inOtherForm = "%s is sought among members that have it as %s"
)

// otherForm returns a number as a string, and a string of digits as a number. It is nil for anything else.
func otherForm(term *ast.Term) *ast.Term {
	switch value := term.Value.(type) {
	case ast.Number:
		return ast.StringTerm(string(value))
	case ast.String:
		if number, err := strconv.ParseInt(string(value), 10, 64); err == nil && strconv.FormatInt(number, 10) == string(value) {
			return ast.NewTerm(ast.Number(value))
		}
	}
	return nil
}

func checkSetTypes(sought *ast.Term, set ast.Set) error {
	members := set.Slice()
	if len(members) > 0 && !slices.ContainsFunc(members, func(member *ast.Term) bool { return couldBeEqual(sought.Value, member.Value) }) {
		return mismatch(amongOthers, sought.Value, members[0].Value)
	}
	if other := otherForm(sought); other != nil && set.Contains(other) && !set.Contains(sought) {
		return mismatch(inOtherForm, sought.Value, other.Value)
	}
	return nil
}

// couldBeKey returns a [Mismatch] if a collection can have no key of this type. Its boolean is not used.
func couldBeKey(key, collection *ast.Term) (bool, error) {
	switch members := collection.Value.(type) {
	case ast.Set:
		return true, checkSetTypes(key, members)
	case *ast.Array:
		if members.Len() > 0 && !couldBeEqual(key.Value, ast.Number("0")) {
			return false, Mismatch(WithArticle(ast.ValueName(key.Value)) + " is used as an array's index, which is a number; to look for a member, use in")
		}
	case ast.Object:
		var other ast.Value
		if !members.Until(func(k, _ *ast.Term) bool { other = k.Value; return couldBeEqual(key.Value, other) }) && other != nil {
			return false, mismatch("%s is sought among keys that are all of another type, such as %s", key.Value, other)
		}
	}
	return true, nil
}
