package policy

import (
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/engine/internal/lettercase"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/plan"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A keySearch collects the other spellings in which the Rego might look for the keys of one payload. Each
// string in an evaluation comes from the rules, the data, the input or a built-in, and all four are searched.
type keySearch struct {
	asked   *ast.Term
	parts   map[string]*objects
	objects []*objects
	// spellings has an entry for the folded form of each key.
	spellings      vocabulary
	hasNewSpelling bool
}

// objects are those at one place in a payload. The elements of an array are at the array's place.
type objects struct {
	part   string
	keys   []string
	has    map[string]bool
	inside map[string]*objects
}

type payloadKey struct {
	object *objects
	name   string
}

type searchKey struct{}

func searchIn(ctx context.Context) *keySearch {
	search, _ := ctx.Value(searchKey{}).(*keySearch)
	return search
}

func newKeySearch(known vocabulary, planned *plan.Plan, asked *ast.Term) *keySearch {
	s := &keySearch{asked: asked, parts: map[string]*objects{}, spellings: vocabulary{}, hasNewSpelling: true}
	sent := vocabulary{}
	var values []*ast.Term
	var index func(place map[string]*objects, name, part string, term *ast.Term)
	index = func(place map[string]*objects, name, part string, term *ast.Term) {
		switch value := term.Value.(type) {
		case ast.String:
			values = append(values, term)
		case *ast.Array:
			value.Foreach(func(element *ast.Term) { index(place, name, part, element) })
		case ast.Object:
			if place[name] == nil {
				place[name] = &objects{part: part, has: map[string]bool{}, inside: map[string]*objects{}}
				s.objects = append(s.objects, place[name])
			}
			o := place[name]
			value.Foreach(func(key, member *ast.Term) {
				if text := textOf(key); !o.has[text] {
					o.has[text], o.keys = true, append(o.keys, text)
					sent.add(text)
				}
				index(o.inside, textOf(key), part, member)
			})
		}
	}
	for _, path := range input.PayloadPaths {
		if part := program.TermAt(asked, path); part != nil {
			index(s.parts, path[len(path)-1], path[len(path)-1], part)
		}
	}
	for folded, keys := range sent {
		s.spellings[folded] = slices.Clip(known[folded])
		if len(keys) > 1 { // One object's keys can be looked up in another.
			for _, key := range keys {
				s.note(key)
			}
		}
	}
	for _, term := range append(values, readOutsidePayload(planned, asked)...) {
		s.noteAll(term)
	}
	return s
}

// readOutsidePayload returns what the plan reads of the input outside the payload and preconditions.
func readOutsidePayload(p *plan.Plan, asked *ast.Term) (terms []*ast.Term) {
	var add func(path []string)
	add = func(path []string) {
		term := program.TermAt(asked, path)
		switch i := slices.IndexFunc(input.PayloadPaths, func(part []string) bool { return input.Overlaps(path, strings.Join(part, ".")) }); {
		case term == nil:
		case i < 0:
			terms = append(terms, term)
		case len(path) < len(input.PayloadPaths[i]):
			for _, key := range term.Value.(ast.Object).Keys() {
				terms = append(terms, key)
				add(append(slices.Clip(path), textOf(key)))
			}
		}
	}
	for _, path := range p.Reads {
		add(path)
	}
	return terms
}

// note records a word if it is another spelling of one of the payload's keys.
func (s *keySearch) note(word string) {
	if len(word) > lettercase.MaxFieldBytes {
		return
	}
	var room [64]byte
	folded := lettercase.AppendFold(room[:0], word)
	if known, isKey := s.spellings[string(folded)]; isKey && len(known) <= maxReadings && !slices.Contains(known, word) {
		s.spellings[string(folded)], s.hasNewSpelling = append(known, word), true
	}
}

func (s *keySearch) noteAll(term *ast.Term) {
	for word := range wordsIn(term) {
		s.note(word)
	}
}

// observe notes the spellings that a call of a built-in makes, or looks for.
func (s *keySearch) observe(ctx topdown.BuiltinContext, name string, call builtinFunc, args []*ast.Term, result *ast.Term) {
	if slices.Contains(guardedWithoutText, name) {
		return
	}
	for i, arg := range args {
		text, isText := arg.Value.(ast.String)
		if !isText || len(text) > lettercase.MaxFieldBytes {
			continue
		}
		key, folded := string(text), lettercase.Fold(string(text))
		known, isKey := s.spellings[folded]
		if isKey && result.Equal(ast.InternedTerm(false)) {
			s.noteSought(ctx, call, slices.Clone(args), i)
		}
		// As in lower(key), which looks for no spelling of its own.
		if isKey && !slices.Contains(known, key) && lettercase.Fold(textOf(result)) == folded {
			return
		}
	}
	s.noteAll(result)
}

// noteSought notes a spelling of the key in args[i] for which a test, such as startswith, is true.
func (s *keySearch) noteSought(ctx topdown.BuiltinContext, test builtinFunc, args []*ast.Term, i int) {
	key := textOf(args[i])
	var words []string
	for _, other := range slices.Concat(args[:i], args[i+1:]) {
		for text := range wordsIn(other) {
			if ctx.Context.Err() != nil {
				return
			}
			words = append(words, lettercase.Words(text)...)
		}
	}
	spelling, found := lettercase.Sought(key, words, func(spelling string) bool {
		if spelling == key || ctx.Context.Err() != nil {
			return false
		}
		args[i] = ast.StringTerm(spelling)
		result, err := test(ctx, args)
		return err == nil && ast.InternedTerm(true).Equal(result)
	})
	if found {
		s.note(spelling)
	}
}

// respelled returns the input with its keys spelt as in a reading.
func (s *keySearch) respelled(r reading) *ast.Term {
	asked := s.asked
	for _, path := range input.PayloadPaths {
		if part := program.TermAt(asked, path); part != nil {
			asked = replaced(asked, path, s.parts[path[len(path)-1]].respelled(part, r))
		}
	}
	return asked
}

func (o *objects) respelled(term *ast.Term, r reading) *ast.Term {
	if o == nil {
		return term
	}
	switch value := term.Value.(type) {
	case *ast.Array:
		var all []*ast.Term
		value.Foreach(func(element *ast.Term) { all = append(all, o.respelled(element, r)) })
		return ast.ArrayTerm(all...)
	case ast.Object:
		object := ast.NewObjectWithCapacity(value.Len())
		value.Foreach(func(key, member *ast.Term) {
			member = o.inside[textOf(key)].respelled(member, r)
			if spelling, ok := r[payloadKey{o, textOf(key)}]; ok {
				key = ast.StringTerm(spelling)
			}
			object.Insert(key, member)
		})
		return ast.NewTerm(object)
	}
	return term
}

// replaced returns a copy of an object with another value at a path that it has.
func replaced(object *ast.Term, path []string, value *ast.Term) *ast.Term {
	if len(path) == 0 {
		return value
	}
	changed, _ := object.Value.(ast.Object).Map(func(key, member *ast.Term) (*ast.Term, *ast.Term, error) {
		if textOf(key) == path[0] {
			member = replaced(member, path[1:], value)
		}
		return key, member, nil
	})
	return ast.NewTerm(changed)
}
