package policy

import (
	"iter"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/internal/lettercase"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A vocabulary holds strings that Rego could use as keys, by their folded form.
type vocabulary map[string][]string

func (v vocabulary) add(word string) {
	if folded := lettercase.Fold(word); len(v[folded]) <= maxReadings && !slices.Contains(v[folded], word) {
		v[folded] = append(v[folded], word)
	}
}

// newVocabulary lists every string in the rules that the decision can reach and
// in the data that they can read. It does not ask how a string is used, so it misses none.
func newVocabulary(compiled *program.Program, data *document.Document) vocabulary {
	v, listed := vocabulary{}, map[*ast.Term]bool{}
	add := func(term *ast.Term) {
		if term != nil && !listed[term] {
			listed[term] = true
			for word := range wordsIn(term) {
				v.add(word)
			}
		}
	}
	root := ast.NewTerm(data.Value())
	for _, branch := range compiled.Reached(nil, program.DecisionRef) {
		// Writ's own field names in a ref to the input are not keys of a payload.
		ownFields := map[*ast.Term]bool{}
		program.WalkBranch(branch, func(node any) {
			switch node := node.(type) {
			case ast.Ref:
				keys := program.LeadingKeys(node)
				if node.HasPrefix(ast.DefaultRootRef) {
					add(program.TermAt(root, keys))
					for _, rule := range compiled.RulesAt(node) { // The names of rules are the keys of their package.
						for _, name := range rule.Ref()[min(len(keys)+1, len(rule.Ref())):] {
							add(name)
						}
					}
				} else if node.HasPrefix(ast.InputRootRef) {
					for _, key := range node[1 : 1+countOwnFields(keys)] {
						ownFields[key] = true
					}
				}
			case *ast.Term:
				if _, isText := node.Value.(ast.String); isText && !ownFields[node] {
					add(node)
				}
			}
		})
	}
	return v
}

// countOwnFields counts the leading keys of a path into the input that are Writ's own fields, and not the
// caller's keys.
func countOwnFields(path []string) (count int) {
	for f := input.Root; count < len(path) && f != nil && f.Shape == input.RecordShape; count++ {
		f = f.Child(path[count])
	}
	return count
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// wordsIn yields the strings in a value, keys included.
func wordsIn(term *ast.Term) iter.Seq[string] {
	return func(yield func(string) bool) {
		var stops func(*ast.Term) bool
		stops = func(term *ast.Term) bool {
			text, isText := term.Value.(ast.String)
			return isText && !yieldWords(string(text), yield) || anyMember(term.Value, stops)
		}
		stops(term)
	}
}

// yieldWords yields text, and its parts if it may be a JSON Pointer or a piece of JSON.
func yieldWords(text string, yield func(string) bool) bool {
	if strings.ContainsAny(text, `/"~`) {
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '"' }) {
			if !yield(part) || strings.Contains(part, "~") && !yield(pointerEscapes.Replace(part)) {
				return false
			}
		}
	}
	return yield(text)
}
