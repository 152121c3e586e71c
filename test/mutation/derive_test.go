package mutation

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// A mutant is a function with one thing dropped.
type mutant struct {
	// name is the package's last element, the function and the change, joined by slashes.
	name string
	// function is the name without the change.
	function string
	testedIn string
	file     *source
	// start and end are offsets in the file, and the switch goes round them.
	start, end int
	change     change
}

// A change is the text before and after a piece of code. Before has a verb for the mutant's name.
type change struct{ word, before, after string }

var (
	never   = change{"never", "mutantSwap(%q, ", ", false)"}
	always  = change{"always", "mutantSwap(%q, ", ", true)"}
	zeroed  = change{"without", "mutantZero(%q, ", ")"}
	skipped = change{"skip", "if mutantSwap(%q, true, false) { ", " }"}
)

type source struct {
	path, text string
	tree       *ast.File
}

func parse(t *testing.T, path, text string) *source {
	t.Helper()
	tree, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return &source{path, text, tree}
}

// allMutants fails the test for a named function that is gone, or has nothing left to drop.
func allMutants(t *testing.T) (all []mutant) {
	t.Helper()
	packages := map[string][]*source{}
	for _, target := range targets {
		if packages[target.folder] == nil {
			packages[target.folder] = readPackage(t, target.folder)
		}
		mutants, err := target.mutants(packages[target.folder])
		if err != nil {
			t.Error(err)
		}
		all = append(all, mutants...)
	}
	return all
}

func readPackage(t *testing.T, folder string) (files []*source) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(root, folder))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name()); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			text, err := os.ReadFile(filepath.Join(root, name))
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, parse(t, name, string(text)))
		}
	}
	return files
}

func (t target) mutants(files []*source) (all []mutant, err error) {
	missing := strings.Fields(t.functions)
	for _, file := range files {
		for _, declaration := range file.tree.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || !slices.Contains(missing, nameOf(function)) {
				continue
			}
			d := deriver{prefix: path.Base(t.folder) + "/" + nameOf(function) + "/", testedIn: t.testedIn, file: file, seen: map[string]int{}, guards: map[ast.Node]bool{}}
			if ast.Inspect(function.Body, d.visit); len(d.mutants) > 0 {
				missing = slices.DeleteFunc(missing, func(name string) bool { return name == nameOf(function) })
			}
			all = append(all, d.mutants...)
		}
	}
	if len(missing) > 0 {
		err = fmt.Errorf("%s has no %s with anything to drop; name the function that does its work", t.folder, strings.Join(missing, ", "))
	}
	return all, err
}

func nameOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*"), "[")
	return receiver + "." + function.Name.Name
}

// A deriver collects the mutants of one function.
type deriver struct {
	prefix, testedIn string
	file             *source
	mutants          []mutant
	seen             map[string]int
	// guards are the parts of conditions that refuse. To widen one permits nothing, so it is no mutant.
	guards map[ast.Node]bool
}

// Code that goes on without its test for nil only crashes.
var isThere, isAbsent = regexp.MustCompile(`^[\w.]+ != nil$`), regexp.MustCompile(`^[\w.]+ == nil$`)

func (d *deriver) add(code ast.Expr, c change) {
	text := types.ExprString(code)
	if c == always && isThere.MatchString(text) || c == never && isAbsent.MatchString(text) {
		return
	}
	if call, ok := code.(*ast.CallExpr); ok && c != never && c != always {
		text = types.ExprString(call.Fun)
	}
	d.addNamed(code, c, text)
}

func (d *deriver) addNamed(code ast.Expr, c change, text string) {
	name := d.prefix + c.word + " " + text
	if d.seen[name]++; d.seen[name] > 1 {
		name += fmt.Sprint(" #", d.seen[name])
	}
	offset := func(at token.Pos) int { return int(at - d.file.tree.FileStart) }
	d.mutants = append(d.mutants, mutant{name, d.prefix, d.testedIn, d.file, offset(code.Pos()), offset(code.End()), c})
}

func (d *deriver) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IfStmt:
		d.ifStatement(n)
	case *ast.SwitchStmt:
		for _, statement := range n.Body.List {
			if clause := statement.(*ast.CaseClause); n.Tag == nil && len(clause.List) == 1 {
				d.condition(clause.List[0], clause.Body)
			}
		}
	case *ast.BinaryExpr:
		d.operands(n)
	case *ast.CallExpr:
		d.arguments(n)
	case *ast.BlockStmt:
		d.calls(n.List)
	case *ast.CaseClause:
		d.calls(n.Body)
	}
	return true
}

func (d *deriver) ifStatement(n *ast.IfStmt) {
	if text := types.ExprString(n.Cond); text == "err != nil" {
		// Only a check can be ignored: where there is a value beside the error, the rest cannot go on.
		if check, ok := n.Init.(*ast.AssignStmt); ok && len(check.Lhs) == 1 {
			if call, ok := check.Rhs[0].(*ast.CallExpr); ok && types.ExprString(call.Fun) != "cmp.Or" {
				d.addNamed(n.Cond, never, types.ExprString(call.Fun)+" fails")
			}
		}
		return
	}
	if d.condition(n.Cond, n.Body.List); !isJunction(n.Cond) && !leaves(n.Body.List) {
		d.add(n.Cond, always)
	}
}

func (d *deriver) condition(code ast.Expr, body []ast.Stmt) {
	if refuses(body) {
		ast.Inspect(code, func(part ast.Node) bool { d.guards[part] = true; return true })
	}
	if junction, _ := code.(*ast.BinaryExpr); junction == nil || junction.Op != token.LOR {
		d.add(code, never)
	}
}

// operands drops each by giving it the value that leaves the decision to the other.
func (d *deriver) operands(n *ast.BinaryExpr) {
	for _, operand := range []ast.Expr{n.X, n.Y} {
		switch inner, _ := ast.Unparen(operand).(*ast.BinaryExpr); {
		case inner != nil && inner.Op == n.Op:
		case n.Op == token.LOR:
			d.add(operand, never)
		case n.Op == token.LAND && !d.guards[n]:
			d.add(operand, always)
		}
	}
}

// arguments drops each check of a cmp.Or, and what a sum adds.
func (d *deriver) arguments(n *ast.CallExpr) {
	function := types.ExprString(n.Fun)
	for _, argument := range n.Args {
		if _, isCall := argument.(*ast.CallExpr); isCall && function == "cmp.Or" || strings.HasSuffix(function, ".Add") {
			d.add(argument, zeroed)
		}
	}
}

func (d *deriver) calls(statements []ast.Stmt) {
	for _, statement := range statements {
		if bare, ok := statement.(*ast.ExprStmt); ok && !strings.HasPrefix(types.ExprString(bare.X), "panic(") {
			d.add(bare.X, skipped)
		}
	}
}

func isJunction(code ast.Expr) bool {
	binary, ok := ast.Unparen(code).(*ast.BinaryExpr)
	return ok && (binary.Op == token.LAND || binary.Op == token.LOR)
}

func leaves(body []ast.Stmt) bool {
	return slices.ContainsFunc(body, func(statement ast.Stmt) bool {
		_, returns := statement.(*ast.ReturnStmt)
		_, branches := statement.(*ast.BranchStmt)
		return returns || branches
	})
}

var refusal = regexp.MustCompile(`^(\w+\.)?([Rr]efuse|Errorf|New)\(`)

// refuses reports whether a body returns an error that it makes.
func refuses(body []ast.Stmt) bool {
	return slices.ContainsFunc(body, func(statement ast.Stmt) bool {
		exit, ok := statement.(*ast.ReturnStmt)
		return ok && len(exit.Results) > 0 && refusal.MatchString(types.ExprString(exit.Results[len(exit.Results)-1]))
	})
}
