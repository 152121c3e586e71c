package shell_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/writ/writ/internal/hook/shell"
	"github.com/writ/writ/internal/testkit"
)

func TestNestedCommandsAreListed(t *testing.T) {
	for text, want := range map[string]string{
		`if a; then b | c; fi`: "[a b c]", "cat <<E\n$(a)\nE": "[cat a]", `f() { a; }; X=$(b) c >$(d)`: "[a c b d]", `echo "${X:-$(a)}" <(b)`: "[echo a b]",
	} {
		script := shell.Parse(text, "/home")
		var names []string
		for _, command := range script.Commands {
			names = append(names, command.Name)
		}
		if fmt.Sprint(names) != want || len(script.Unknown) == 0 {
			t.Errorf("%q has %q and the unknowns %q, want %s and some", text, names, script.Unknown, want)
		}
	}
}

// FuzzParse checks that every command is listed, and that a script that is said to be known has only
// plain constructs, whose words are those of a full expansion. The expansion runs nothing and reads no file.
func FuzzParse(f *testing.F) {
	testkit.DoNotMinimize(f)
	for _, text := range []string{
		`cd a && grep -rA3 "a\"\b$" 'c'\ d ~/e 2>&1 | rg -g x`, "A=b c <<E\n$(d)\nE", `a {b,c} $d *`, `echo "" ''`,
		`A='b c' d >"e f" <~/g; h || i`, "if a; then `b`; fi & (c <(d))",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script := shell.Parse(text, "/home")
		for _, command := range script.Commands {
			if command.Search(); command.ChangesDir && (command.Name != "cd" || len(command.Args) != 1) {
				t.Fatalf("%v is taken for a cd", command)
			}
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		if err != nil || len(text) > 64<<10 {
			if len(script.Unknown) == 0 {
				t.Fatalf("it is said to be known, but was not parsed: %v", err)
			}
			return
		}
		var calls []*syntax.CallExpr
		var redirects []*syntax.Redirect
		var assignments, others int
		syntax.Walk(file, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.CallExpr:
				if assignments += len(node.Assigns); len(node.Args) > 0 {
					calls = append(calls, node)
				}
			case *syntax.Stmt:
				redirects = append(redirects, node.Redirs...)
			case nil, *syntax.File, *syntax.BinaryCmd, *syntax.Redirect, *syntax.Assign, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				others++
			}
			return true
		})
		if len(script.Commands) != len(calls) || len(script.Redirections) != len(redirects) {
			t.Fatalf("got %+v, want %d commands and %d redirections", script, len(calls), len(redirects))
		}
		if len(script.Unknown) > 0 {
			return
		}
		if others > 0 || len(script.Assignments) != assignments {
			t.Fatalf("%+v is said to be known, with %d assignments and %d constructs that are not plain", script, assignments, others)
		}
		expect := func(got []string, words ...*syntax.Word) {
			if want, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("HOME=/home")}, words...); err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q (%v)", got, want, err)
			}
		}
		for i, command := range script.Commands {
			expect(append([]string{command.Name}, command.Args...), calls[i].Args...)
		}
		for i, redirection := range script.Redirections {
			expect([]string{redirection.Target}, redirects[i].Word)
		}
	})
}
