package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// A typeChecker works out the shape of each part of an expression, and refuses what cannot be meant. CEL's own
// checker is not enough: it has no unions or closed sets, and would keep int and double apart.
type typeChecker struct {
	*scope
	tree   *ast.AST
	shapes map[int64]*shape
	// seconds gives, for a call with a time in seconds as one operand, the position of the other.
	seconds    map[int64]int
	readsPaths bool
	facts      []factRead
	mistakes   []string
}

// bindings holds the shapes of the variables that loops bind, or that only some expressions have.
type bindings map[string]*shape

// refuse records a mistake, and returns a shape that causes no further ones.
func (t *typeChecker) refuse(format string, args ...any) *shape {
	t.mistakes = append(t.mistakes, fmt.Sprintf(format, args...))
	return anything
}

func (t *typeChecker) source(expr ast.Expr) string { return sourceOf(t.tree, expr) }

// of returns the shape of an expression whose whole value is used.
func (t *typeChecker) of(expr ast.Expr, vars bindings) *shape {
	s := t.ofContainer(expr, vars)
	if s.badNumber != "" {
		return t.refuse("%s has %s", t.source(expr), s.badNumber)
	}
	return s
}

// ofContainer returns the shape of an expression of which only a part is used, so a bad number elsewhere in it
// is harmless.
func (t *typeChecker) ofContainer(expr ast.Expr, vars bindings) (s *shape) {
	s = shapeOfType(t.tree.GetType(expr.ID()))
	switch expr.Kind() {
	case ast.LiteralKind:
		s = oneOf(expr.AsLiteral())
		s.literal = s.listed != 0
	case ast.IdentKind:
		if s.kinds != typeKind {
			s = t.variable(expr.AsIdent(), vars)
		}
	case ast.SelectKind:
		selection := expr.AsSelect()
		member := t.field(selection.Operand(), t.ofContainer(selection.Operand(), vars), selection.FieldName())
		if !selection.IsTestOnly() {
			s = member
		}
	case ast.ListKind:
		s = listOf(either(t.each(expr.AsList().Elements(), vars)...))
	case ast.MapKind:
		var keys, values []*shape
		for _, entry := range expr.AsMap().Entries() {
			keys, values = append(keys, t.of(entry.AsMapEntry().Key(), vars)), append(values, t.of(entry.AsMapEntry().Value(), vars))
		}
		value := either(values...)
		s = mapOf(either(keys...), value)
		s.depth = value.depth + 1
	case ast.StructKind:
		s = t.refuse("%s builds a message, which a check has no use for; write a map, such as {'key': 1}", t.source(expr))
	case ast.ComprehensionKind:
		s = t.loop(expr.AsComprehension(), vars)
	case ast.CallKind:
		s = t.call(expr, vars)
	default:
	}
	t.shapes[expr.ID()] = s
	return s
}

func (t *typeChecker) each(exprs []ast.Expr, vars bindings) (shapes []*shape) {
	for _, expr := range exprs {
		shapes = append(shapes, t.of(expr, vars))
	}
	return shapes
}

func (t *typeChecker) variable(name string, vars bindings) *shape {
	if s := vars[name]; s != nil {
		return s
	}
	s, lack := t.scope.variable(name)
	if s == nil {
		return t.refuse("%s", lack)
	}
	t.readsPaths = t.readsPaths || name == "paths"
	return s
}

func (t *typeChecker) field(operand ast.Expr, object *shape, name string) *shape {
	member := object.at(field(name))
	switch {
	case member.kinds != 0 || object.kinds == 0:
		return member
	case !object.may(objectKind):
		return t.refuse("%s is %s, so it has no field %q", t.source(operand), object.kinds, name)
	case slices.Contains(object.fields, name):
		return t.refuse("the schema forbids the field %q in %s, so there is nothing to check", name, t.source(operand))
	}
	return t.refuse("%s has no field %q; %s", t.source(operand), name, choices(object.fields))
}

// keysOf is the shape of an object's keys, which under a closed schema are its fields.
func keysOf(object *shape) *shape {
	keys := *object.at(everyKey)
	if !object.fromData && len(object.fields) > 0 {
		keys.accepts = func(key string) bool { return object.at(field(key)).kinds != 0 }
		keys.hint = "the schema is closed; " + choices(object.fields)
	}
	return &keys
}

// membersOf is the shape of what a loop visits, and of what `in` looks among.
func membersOf(container *shape) *shape {
	return either(container.at(everyElement), keysOf(container))
}

func (t *typeChecker) loop(loop ast.ComprehensionExpr, vars bindings) *shape {
	over := t.of(loop.IterRange(), vars)
	if over.kinds != 0 && !over.may(listKind|objectKind) {
		over = t.refuse("%s is %s, so there is nothing to loop over; test the value itself", t.source(loop.IterRange()), over.kinds)
	}
	// CEL's macros gather a boolean or a count, or add to an empty list.
	gathered := t.of(loop.AccuInit(), vars)
	if gathered.kinds != listKind {
		gathered = &shape{kinds: gathered.kinds}
	}
	inner := bindings{}
	maps.Copy(inner, vars)
	inner[loop.IterVar()], inner[loop.AccuVar()] = membersOf(over), gathered
	inner[loop.AccuVar()] = either(gathered, t.of(loop.LoopStep(), inner))
	return t.of(loop.Result(), inner)
}

func (t *typeChecker) call(expr ast.Expr, vars bindings) *shape {
	name, operands := expr.AsCall().FunctionName(), arguments(expr.AsCall())
	if live := t.liveOperands(name, operands, vars); live != nil {
		shapes := t.each(live, vars)
		return shapes[len(shapes)-1]
	}
	if name == operators.Index {
		return t.index(operands, t.ofContainer(operands[0], vars), t.of(operands[1], vars))
	}
	args := t.each(operands, vars)
	if readsFact(name) {
		return t.checkFactCall(expr.AsCall(), args)
	}
	if slices.ContainsFunc(args, func(s *shape) bool { return s.kinds == 0 }) && name != operators.Conditional {
		return shapeOfType(t.tree.GetType(expr.ID())) // A member of an empty list, so the call is never made.
	}
	result := t.overloaded(expr, operands, args)
	t.compare(expr, operands, args)
	switch {
	case name == operators.Conditional:
		return either(args[1], args[2])
	case name == overloads.TypeConvertDyn:
		return args[0]
	case name == operators.Add && result.may(listKind):
		return either(&shape{kinds: result.kinds &^ listKind}, listOf(either(args[0].at(everyElement), args[1].at(everyElement))))
	case name == "lowerAscii":
		return &shape{kinds: stringKind, accepts: lacks('A', 'Z'), caseChanged: true, hint: "write it in lower case"}
	case name == "upperAscii":
		return &shape{kinds: stringKind, accepts: lacks('a', 'z'), caseChanged: true, hint: "write it in upper case"}
	}
	if reading := clockReading(name, args); reading != nil {
		return reading
	}
	return result
}

func lacks(first, last rune) func(string) bool {
	return func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r >= first && r <= last })
	}
}

// overloaded returns what a call gives, by the overloads that its arguments can fit.
func (t *typeChecker) overloaded(expr ast.Expr, operands []ast.Expr, args []*shape) *shape {
	var results []*shape
	for _, overload := range t.functions[expr.AsCall().FunctionName()].OverloadDecls() {
		fits := slices.EqualFunc(overload.ArgTypes(), args, func(wanted *cel.Type, arg *shape) bool { return arg.may(kindOfType(wanted)) })
		if fits && slices.Contains(t.tree.GetOverloadIDs(expr.ID()), overload.ID()) {
			results = append(results, shapeOfType(overload.ResultType()))
		}
	}
	if results != nil {
		return either(results...)
	}
	var found []string
	for i, arg := range args {
		if !strings.HasPrefix(operands[i].AsIdent(), "@") && arg.kinds != allKinds {
			found = append(found, fmt.Sprintf("%s is %s", t.source(operands[i]), arg.kinds))
		}
	}
	name := expr.AsCall().FunctionName()
	if operator, ok := operators.FindReverse(name); ok && operator != "" {
		name = operator
	}
	return t.refuse("%s cannot be evaluated where %s; %s", strings.Trim(name, "_"), strings.Join(found, " and "), useOneType)
}

func (t *typeChecker) index(operands []ast.Expr, container, key *shape) *shape {
	var members []*shape
	if key.may(numberKind) && container.may(listKind) {
		members = append(members, container.at(everyElement))
	}
	switch keys := container.at(everyKey); {
	case key.literal && key.kinds == stringKind && keys.may(stringKind):
		for _, name := range key.sorted() {
			members = append(members, t.field(operands[0], container, name.(string)))
		}
	case key.may(keys.kinds):
		members = append(members, container.at(everyField))
	case members == nil && key.kinds != 0 && container.kinds != 0:
		return t.refuse("%s is %s, so %s, which is %s, finds nothing in it", t.source(operands[0]), container.kinds, t.source(operands[1]), key.kinds)
	}
	return either(members...)
}

// liveOperands returns the operands of &&, || or ?: that matter, if a test of `capability` rules out the others.
// So a shared rule may read a field that only some of its capabilities have.
func (t *typeChecker) liveOperands(operator string, operands []ast.Expr, vars bindings) []ast.Expr {
	if len(t.entry.served) < 2 || t.entry.capabilities == anyString || vars["capability"] != nil {
		return nil
	}
	switch operator {
	case operators.Conditional:
		switch t.constantValue(operands[0]) {
		case types.True:
			return operands[:2]
		case types.False:
			return []ast.Expr{operands[0], operands[2]}
		}
	case operators.LogicalAnd, operators.LogicalOr:
		for i, operand := range operands {
			if t.constantValue(operand) == types.Bool(operator == operators.LogicalOr) {
				t.checkContradiction(operator, operands)
				return operands[i : i+1]
			}
		}
	}
	return nil
}

// constantValue returns the value of a condition that depends only on the capability, and otherwise something
// that is not a boolean.
func (t *typeChecker) constantValue(condition ast.Expr) any {
	var loops, tests bool
	ast.PreOrderVisit(condition, ast.NewExprVisitor(func(expr ast.Expr) {
		loops, tests = loops || expr.Kind() == ast.ComprehensionKind, tests || expr.AsIdent() == "capability"
	}))
	if loops || !tests {
		return nil
	}
	program, err := t.env.PlanProgram(ast.NewCheckedAST(ast.NewAST(condition, t.tree.SourceInfo()), t.tree.TypeMap(), t.tree.ReferenceMap()))
	if err != nil {
		return nil
	}
	// Any other variable is an error, which && and || pass on unless they can do without it.
	value, _, _ := program.Eval(map[string]any{"capability": t.name})
	return value
}
