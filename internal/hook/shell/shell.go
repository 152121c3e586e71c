// Package shell says what a shell command would do, without running it.
//
// It knows only what bash, zsh and a POSIX shell all read in the same way: plain commands
// of plain words, in lists and pipes. Of anything else it lists what it can see, and
// gives a reason in [Script.Unknown].
package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// A longer command is not parsed.
	maxBytes = 64 << 10
	// maxReasons bounds [Script.Unknown].
	maxReasons = 10
)

// A Script is a parsed command line. Its lists include what is nested in other constructs.
type Script struct {
	Commands     []Command     `json:"commands"`
	Assignments  []Assignment  `json:"assignments"`
	Redirections []Redirection `json:"redirections"`
	// Unknown is empty only if the lists are all that will happen, word for word.
	Unknown []string `json:"-"`
}

// A Command has its words as the program gets them. A word that the shell works out as it runs is given as it was typed.
type Command struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
	// Piped says that its input is another command's output.
	Piped bool `json:"-"`
	// ChangesDir says that it is a cd whose folder, if it can be entered, is that of all later commands.
	ChangesDir bool `json:"-"`
}

// An Assignment sets a variable.
type Assignment struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Redirection's target is a file, a descriptor, or what marks or makes up a here-document.
type Redirection struct {
	FD     string `json:"fd"`
	Op     string `json:"op"`
	Target string `json:"target"`
	File   bool   `json:"-"`
	// After is the number of commands that come before its own.
	After int `json:"-"`
}

// launchers take a command as their arguments or input.
var launchers = strings.Fields(`. bash builtin command dash doas env eval exec fish ksh nice nohup pwsh sh source sudo time timeout trap watch xargs zsh`)

// Parse reads a command line. A leading ~ stands for home, unless that is empty.
func Parse(text, home string) Script {
	r := reader{text: text, home: home, piped: map[*syntax.Stmt]bool{}, leadingCds: map[*syntax.Stmt]bool{}}
	if len(text) > maxBytes {
		r.addUnknown("the command is longer than %d bytes", maxBytes)
		return r.Script
	}
	// Shells, and the parser, disagree on where these end a word or a comment.
	if strings.Contains(text, "\\\n") || strings.ContainsFunc(text, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }) {
		r.addUnknown("the command has a continued line or a control character")
	}
	// A client that trims the command would turn an escaped space at its end into a continued line.
	if strings.HasSuffix(strings.TrimRightFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' }), `\`) {
		r.addUnknown("the command ends in a backslash")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		r.addUnknown("the command cannot be parsed: %.200s", err)
		return r.Script
	}
	r.findLeadingCds(file.Stmts)
	syntax.Walk(file, r.visit)
	return r.Script
}

type reader struct {
	Script
	text, home        string
	piped, leadingCds map[*syntax.Stmt]bool
}

func (r *reader) addUnknown(format string, args ...any) {
	if reason := fmt.Sprintf(format, args...); len(r.Unknown) < maxReasons && !slices.Contains(r.Unknown, reason) {
		r.Unknown = append(r.Unknown, reason)
	}
}

// source returns the start of a node's text. All of it would take quadratic room where constructs are nested.
func (r *reader) source(node syntax.Node) string {
	end := min(node.End().Offset(), uint(len(r.text)))
	return fmt.Sprintf("%.200s", r.text[min(node.Pos().Offset(), end):end])
}

// findLeadingCds marks each cd that comes before any other command, and reports whether there
// is nothing else. Only these are sure to run, and in the shell itself.
func (r *reader) findLeadingCds(statements []*syntax.Stmt) bool {
	for _, s := range statements {
		if s.Background || s.Negated || len(s.Redirs) > 0 {
			return false
		}
		switch c := s.Cmd.(type) {
		case *syntax.CallExpr:
			if len(c.Assigns) > 0 || len(c.Args) != 2 || c.Args[0].Lit() != "cd" {
				return false
			}
			r.leadingCds[s] = true
		case *syntax.BinaryCmd:
			if c.Op == syntax.OrStmt {
				r.findLeadingCds([]*syntax.Stmt{c.X})
			}
			if c.Op != syntax.AndStmt || !r.findLeadingCds([]*syntax.Stmt{c.X, c.Y}) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func (r *reader) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Stmt:
		r.statement(n)
	case *syntax.Comment:
		r.addUnknown("the command has a comment")
	case *syntax.Assign:
		if n.Name != nil && !n.Naked {
			r.assignment(n)
		}
	}
	return true
}

func (r *reader) statement(s *syntax.Stmt) {
	if s.Background || s.Coprocess || s.Negated {
		r.addUnknown("%q is not a plain command", r.source(s))
	}
	for _, redirect := range s.Redirs {
		r.redirection(redirect)
	}
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		if len(c.Args) > 0 {
			r.command(s, c.Args)
		}
	case *syntax.BinaryCmd:
		if c.Op == syntax.PipeAll {
			r.addUnknown("shells differ on |&")
		}
		r.piped[c.X], r.piped[c.Y] = r.piped[s], c.Op == syntax.Pipe
	default:
		// Among these is a redirection with no command, for which zsh runs a pager.
		r.addUnknown("%q is not a plain command", r.source(s))
	}
}

func (r *reader) command(s *syntax.Stmt, words []*syntax.Word) {
	command := Command{Name: r.word(words[0]), Piped: r.piped[s] && !slices.ContainsFunc(s.Redirs, changesInput), ChangesDir: r.leadingCds[s]}
	for _, word := range words[1:] {
		command.Args = append(command.Args, r.word(word))
	}
	switch {
	case slices.Contains(launchers, path.Base(command.Name)):
		r.addUnknown("%s runs another command", path.Base(command.Name))
	case !command.ChangesDir && slices.Contains([]string{"cd", "chdir", "pushd", "popd"}, command.Name):
		r.addUnknown("only a plain cd before all other commands can be followed")
	}
	r.Commands = append(r.Commands, command)
}

func changesInput(redirect *syntax.Redirect) bool {
	return redirect.N != nil && redirect.N.Value == "0" || redirect.N == nil && strings.HasPrefix(redirect.Op.String(), "<")
}

func (r *reader) assignment(a *syntax.Assign) {
	assignment := Assignment{Name: a.Name.Value}
	if a.Value != nil {
		assignment.Value = r.word(a.Value)
	}
	if a.Append || a.Index != nil || a.Array != nil || slices.Contains([]string{"HOME", "CDPATH", "PATH", "cdpath", "path"}, assignment.Name) {
		r.addUnknown("the effect of %q cannot be followed", r.source(a))
	}
	r.Assignments = append(r.Assignments, assignment)
}

func (r *reader) redirection(redirect *syntax.Redirect) {
	found := Redirection{Op: redirect.Op.String(), Target: r.word(redirect.Word), File: true, After: len(r.Commands)}
	if redirect.N != nil {
		found.FD = redirect.N.Value
	}
	portable := len(found.FD) <= 1
	switch found.Op {
	case "<", ">", ">>", "<>", ">|":
	case "<&", ">&":
		found.File = len(found.Target) != 1 || !strings.ContainsAny(found.Target, "0123456789-")
		portable = portable && !found.File
	case "<<", "<<-", "<<<":
		found.File = false
		r.addUnknown("the command has a here-document")
	default:
		// A POSIX shell takes &> for the end of one command and the start of another.
		portable = false
	}
	if !portable {
		r.addUnknown("shells differ on %q", found.FD+found.Op)
	}
	r.Redirections = append(r.Redirections, found)
}
