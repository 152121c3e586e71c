package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/engine/policy/internal/program"
)

const (
	maxValues      = 12
	maxValueRunes  = 200
	maxReasonRunes = 1000
	maxPrintRunes  = 8000
)

// A snapshot is a place in a branch's compiled body, and the operands there.
type snapshot struct {
	index int
	// statement is the source that the expression came from, and nil past the last one.
	statement *ast.Location
	operands  []operand
	input     *ast.Term
}

// An operand's term is a value, or a ref that is looked up once the evaluation is over.
type operand struct {
	source string
	term   *ast.Term
}

// statementOf returns the place of the source that a compiled expression came from:
// a statement of the body, or else the head.
func (b *Branch) statementOf(expr *ast.Expr) *ast.Location {
	for _, statement := range slices.Backward(b.parsed.Body) {
		if at := statement.Location; expr.Location != nil && (at.Row < expr.Location.Row || at.Row == expr.Location.Row && at.Col <= expr.Location.Col) {
			return at
		}
	}
	return b.parsed.Head.Location
}

// snapshotAt records the operands of the statement at an index, or those of the whole body if the index is
// past its end. The compiler makes several expressions of one statement, and each term keeps its source.
func (b *Branch) snapshotAt(index int, event *topdown.Event) *snapshot {
	s, body := &snapshot{index: index, input: event.Input()}, b.compiled.Body
	if index < len(body) {
		s.statement, body = b.statementOf(body[index]), body[:index+1]
	}
	for _, expr := range body {
		if statement := b.statementOf(expr); statement == s.statement || s.statement == nil && statement != b.parsed.Head.Location {
			s.note(expr, strings.HasPrefix(string(statement.Text), "some "), event)
		}
	}
	return s
}

func (s *snapshot) note(node any, iterates bool, event *topdown.Event) {
	switch node := node.(type) {
	case *ast.Expr:
		if node.IsCall() {
			for _, term := range node.Operands() {
				s.note(term, iterates, event)
			}
		} else {
			s.note(node.Terms, iterates, event)
		}
	case *ast.Every:
		s.note(node.Domain, false, event)
	case *ast.Not:
		for _, expr := range node.Body {
			s.note(expr, false, event)
		}
	case *ast.Term:
		ast.WalkTerms(node, func(term *ast.Term) bool {
			switch value := term.Value.(type) {
			case ast.Var:
				if bound := event.Plug(term); bound.IsGround() {
					s.add(sourceOf(term.Location), bound)
				}
			case ast.Ref:
				s.noteRef(sourceOf(term.Location), value, iterates, event)
				return true
			}
			return ast.IsComprehension(term.Value)
		})
	}
}

func (s *snapshot) noteRef(source string, ref ast.Ref, iterates bool, event *topdown.Event) {
	if _, isKey := ref[len(ref)-1].Value.(ast.Var); iterates && isKey && len(ref) > 1 {
		ref = ref[:len(ref)-1] // The compiler's own key, of `some x in xs`.
	}
	var known ast.Ref
	for i, term := range ref {
		bound := event.Plug(term)
		if !bound.IsGround() && (i > 0 || !ast.RootDocumentNames.Contains(term)) {
			break
		}
		known = append(known, bound)
	}
	switch rooted := ast.RootDocumentNames.Contains(ref[0]); {
	case len(known) == len(ref) && (!iterates || !rooted):
	case rooted:
		source = known.String()
	default:
		return
	}
	s.add(source, ast.NewTerm(known))
	for _, key := range ref[1:] {
		s.note(key, false, event)
	}
}

func (s *snapshot) add(source string, term *ast.Term) {
	unnamed := source == "" || source == "_" || strings.HasPrefix(source, "some ") || strings.HasPrefix(source, "every ")
	if !unnamed && len(s.operands) < maxValues && !slices.ContainsFunc(s.operands, func(o operand) bool { return o.source == source }) {
		s.operands = append(s.operands, operand{source, term})
	}
}

func (s *snapshot) values(run Runner) (values []Value) {
	for _, o := range s.operands {
		value := o.term.Value
		var err error
		if ref, isRef := value.(ast.Ref); isRef && ast.RootDocumentNames.Contains(ref[0]) {
			value, err = run(program.QueryFor(ref), s.input)
		} else if isRef {
			value, _ = ref[0].Value.Find(ref[1:]) // Nil is undefined.
		}
		text := "undefined"
		if err != nil {
			text = "an error"
		} else if value != nil {
			text = shortened(value.String(), maxValueRunes)
		}
		if text != o.source {
			values = append(values, Value{o.source, text})
		}
	}
	return values
}

// sourceOf returns the text at a place, on one line.
func sourceOf(at *ast.Location) string {
	if at == nil {
		return ""
	}
	var lines []string
	for line := range strings.Lines(string(at.Text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return shortened(strings.Join(lines, " "), maxValueRunes)
}

func shortened(text string, runes int) string {
	if start := fmt.Sprintf("%.*s", runes, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}
