package checks

import (
	"fmt"
	"math"
	"sync"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// In CEL "150" != 150 is true, though a tool may well read the two alike. Here values
// of different types are neither equal nor unequal, but an error. Null compares with anything.

// A typeClash is the error of comparing two types. It holds nothing from the payload.
type typeClash struct{ a, b kindSet }

func (c typeClash) Error() string { return fmt.Sprintf("%s is compared with %s", c.a, c.b) }

var equalities = map[string]func(a, b ref.Val) ref.Val{
	operators.Equals: equal,
	operators.In:     isIn,
	operators.NotEquals: func(a, b ref.Val) ref.Val {
		result := equal(a, b)
		if same, ok := result.(types.Bool); ok {
			return !same
		}
		return result
	},
}

// An equalityCall is CEL's ==, != or in.
type equalityCall struct {
	interpreter.InterpretableV2
	left, right interpreter.InterpretableV2
	test        func(a, b ref.Val) ref.Val
}

func newEqualityCall(node interpreter.InterpretableCall, args []interpreter.InterpretableV2) *equalityCall {
	c := &equalityCall{node, args[0], args[1], equalities[node.Function()]}
	if constant, ok := c.right.(interpreter.InterpretableConst); ok {
		if list, ok := constant.Value().(traits.Lister); ok {
			c.right = interpreter.NewConstValue(constant.ID(), &indexedList{Lister: list})
		}
	}
	return c
}

func (c *equalityCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *equalityCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	left := c.left.Exec(frame)
	if types.IsError(left) {
		return left
	}
	right := c.right.Exec(frame)
	if types.IsError(right) {
		return right
	}
	return c.test(left, right)
}

func equal(a, b ref.Val) ref.Val {
	switch left, right := kindOf(a), kindOf(b); {
	case left == nullKind || right == nullKind:
		return types.Bool(left == right)
	case left != right:
		return types.WrapErr(typeClash{left, right})
	case left == listKind || left == objectKind:
		return equalMembers(a, b)
	}
	return a.Equal(b)
}

// equalMembers is false if any two members differ, whatever the types of the others.
func equalMembers(a, b ref.Val) ref.Val {
	if a.(traits.Sizer).Size() != b.(traits.Sizer).Size() {
		return types.False
	}
	result := ref.Val(types.True)
	object, isObject := b.(traits.Mapper)
	for i, each := types.IntZero, a.(traits.Iterable).Iterator(); each.HasNext() == types.True; i++ {
		same := ref.Val(types.False)
		if next := each.Next(); !isObject {
			same = equal(next, b.(traits.Lister).Get(i))
		} else if member, found := object.Find(next); found {
			same = equal(a.(traits.Mapper).Get(next), member)
		}
		if same == types.False {
			return same
		}
		// The least error, so that the answer does not depend on map order.
		if err, failed := same.(*types.Err); failed && (result == types.True || isObject && err.Error() < result.(*types.Err).Error()) {
			result = err
		}
	}
	return result
}

func isIn(value, container ref.Val) ref.Val {
	switch container := container.(type) {
	case *indexedList:
		return container.has(value)
	case traits.Lister:
		return search(value, container, allKinds)
	case traits.Mapper:
		return hasKey(container, value)
	}
	return types.NoSuchOverloadErr()
}

// search compares value with the elements of some kinds. Unless one is equal, any clash is an
// error: a caller must not hide "150" from a search for 150 by sending a number beside it.
func search(value ref.Val, list traits.Lister, among kindSet) ref.Val {
	result, sought := ref.Val(types.False), kindOf(value)
	for i := range elements(list) {
		element := list.Get(types.Int(i))
		if k := kindOf(element); k&among == 0 || k != sought && result != types.False {
			continue
		}
		if same := equal(value, element); same == types.True {
			return same
		} else if result == types.False {
			result = same
		}
	}
	return result
}

func hasKey(object traits.Mapper, key ref.Val) ref.Val {
	sought, keys := kindOf(key), stringKind
	if sought&(stringKind|numberKind|booleanKind) != 0 && object.Contains(key) == types.True {
		return types.True
	}
	if literal, ok := object.Value().(map[ref.Val]ref.Val); ok {
		keys = 0
		for key := range literal {
			keys |= kindOf(key)
		}
	}
	return absent(sought, keys)
}

// absent is the result of a search that found nothing: false, or an error if no member had the right type.
func absent(sought, among kindSet) ref.Val {
	among &^= nullKind
	if sought != nullKind && among != 0 && sought&among == 0 {
		return types.WrapErr(typeClash{sought, among})
	}
	return types.False
}

// An indexedList is a list written in an expression or in the data. It is searched by hash, and may mix types,
// since its author chose them.
type indexedList struct {
	traits.Lister
	once    sync.Once
	kinds   kindSet
	scalars map[ref.Val]bool
	// asText has the strings and numbers as text, if there are both, so that "150" is not missed beside 150.
	asText map[string]bool
}

func (l *indexedList) has(value ref.Val) ref.Val {
	l.once.Do(l.index)
	sought := kindOf(value)
	switch {
	case sought&l.kinds == 0:
		return absent(sought, l.kinds)
	case sought&scalarKinds == 0:
		return search(value, l.Lister, sought)
	}
	if l.scalars[hashKey(value)] {
		return types.True
	}
	if text, ok := keyOf(value); ok && l.asText[text] {
		return types.WrapErr(typeClash{sought, (stringKind | numberKind) &^ sought})
	}
	return types.False
}

func (l *indexedList) index() {
	l.scalars = map[ref.Val]bool{}
	for i := range elements(l.Lister) {
		element := l.Get(types.Int(i))
		l.kinds |= kindOf(element)
		if kindOf(element)&^scalarKinds == 0 {
			l.scalars[hashKey(element)] = true
		}
	}
	if l.kinds&stringKind != 0 && l.kinds&numberKind != 0 {
		l.asText = map[string]bool{}
		for element := range l.scalars {
			if text, ok := keyOf(element); ok {
				l.asText[text] = true
			}
		}
	}
}

// hashKey gives equal numbers one type.
func hashKey(value ref.Val) ref.Val {
	switch n := value.(type) {
	case types.Uint:
		if n <= math.MaxInt64 {
			return types.Int(n)
		}
		return types.Double(n)
	case types.Double:
		if n >= math.MinInt64 && n < math.MaxInt64 && types.Double(int64(n)) == n {
			return types.Int(n)
		}
	}
	return value
}
