package policy

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob/syntax"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"

	"github.com/writ/writ/engine/policy/internal/program"
)

// cancellable replaces the built-ins whose time cannot be limited by bounding their arguments. The
// replacements give OPA's answers, and stop when the context is done.
var cancellable = map[string]builtinFunc{
	"regex.is_valid": regexIsValid, "regex.match": regexMatch, "regex.split": regexSplit, "regex.replace": regexReplace,
	"regex.find_n": regexFind(false), "regex.find_all_string_submatch_n": regexFind(true),
	"glob.match": globMatch, "graph.reachable": graphReachable,
}

func patternAndText(source, text *ast.Term) (*pattern, string, error) {
	for i, arg := range []*ast.Term{source, text} {
		if _, err := builtins.StringOperand(arg.Value, i+1); err != nil {
			return nil, "", err
		}
	}
	p, err := compilePattern(textOf(source))
	return p, textOf(text), err
}

func regexIsValid(_ topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	_, _, err := patternAndText(args[0], args[0])
	if errors.Is(err, errTooLarge) {
		return nil, err
	}
	return ast.InternedTerm(err == nil), nil
}

func regexMatch(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	p, text, err := patternAndText(args[0], args[1])
	if err != nil {
		return nil, err
	}
	matches, err := p.matches(ctx.Context, text)
	return ast.InternedTerm(matches), err
}

func regexSplit(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	p, text, err := patternAndText(args[0], args[1])
	if err != nil {
		return nil, err
	}
	if text == "" && p.String() != "" {
		return ast.ArrayTerm(args[1]), nil
	}
	matches, err := p.findAll(ctx.Context, text, -1)
	var parts []*ast.Term
	start, end := 0, 0
	for _, match := range matches {
		end = match[0]
		if match[1] != 0 {
			parts = append(parts, ast.StringTerm(text[start:end]))
		}
		start = match[1]
	}
	if end != len(text) {
		parts = append(parts, ast.StringTerm(text[start:]))
	}
	return ast.ArrayTerm(parts...), err
}

func regexReplace(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	p, text, err := patternAndText(args[1], args[0])
	if err != nil {
		return nil, err
	}
	template, err := builtins.StringOperand(args[2].Value, 3)
	if err != nil {
		return nil, err
	}
	matches, err := p.findAll(ctx.Context, text, -1)
	if err != nil {
		return nil, err
	}
	if len(matches)*len(template)+strings.Count(string(template), "$")*len(text) > maxResultBytes {
		return nil, errTooLarge
	}
	var replaced []byte
	start := 0
	for _, match := range matches {
		replaced, start = p.ExpandString(append(replaced, text[start:match[0]]...), string(template), text, match), match[1]
	}
	return ast.StringTerm(string(replaced) + text[start:]), nil
}

func regexFind(withGroups bool) builtinFunc {
	return func(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
		p, text, err := patternAndText(args[0], args[1])
		if err != nil {
			return nil, err
		}
		most, err := builtins.IntOperand(args[2].Value, 3)
		if err != nil {
			return nil, err
		}
		matches, err := p.findAll(ctx.Context, text, most)
		found := make([]*ast.Term, len(matches))
		for i, match := range matches {
			var groups []*ast.Term
			for ; len(match) > 0; match = match[2:] {
				groups = append(groups, ast.StringTerm(text[max(match[0], 0):max(match[1], 0)]))
			}
			found[i] = groups[0]
			if withGroups {
				found[i] = ast.ArrayTerm(groups...)
			}
		}
		return ast.ArrayTerm(found...), err
	}
}

// globMatch goes through a regular expression, since OPA's matcher backtracks.
func globMatch(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	glob, err := builtins.StringOperand(args[0].Value, 1)
	if err != nil {
		return nil, err
	}
	single := "."
	if _, none := args[1].Value.(ast.Null); !none {
		delimiters, err := builtins.RuneSliceOperand(args[1].Value, 2)
		if err != nil {
			return nil, err
		}
		if len(delimiters) == 0 {
			delimiters = []rune{'.'}
		}
		single = "[^" + quoted(string(delimiters)) + "]"
	}
	source, err := globAsRegexp(string(glob), single)
	if err != nil {
		return nil, err
	}
	return regexMatch(ctx, []*ast.Term{ast.StringTerm(source), args[2]})
}

var globTokens = map[syntax.TokenType]string{
	syntax.Super: ".*", syntax.TermsOpen: "(?:", syntax.TermSeparator: "|", syntax.TermsClose: ")",
	syntax.RangeOpen: "[", syntax.Not: "^", syntax.RangeBetween: "-",
}

// globAsRegexp translates a glob. Single is the pattern for any one character that is not a delimiter.
func globAsRegexp(glob, single string) (string, error) {
	source, lexer := "(?s)^", syntax.NewLexer(glob)
	for token := (syntax.Token{}); len(source) <= maxPatternBytes; {
		last := token.Type
		switch token = lexer.Next(); token.Type {
		case syntax.EOF:
			return source + "$", nil
		case syntax.Error:
			return "", errors.New(token.Data)
		case syntax.Any:
			source += single + "*"
		case syntax.Single:
			source += single
		case syntax.Text, syntax.RangeLo, syntax.RangeHi:
			source += quoted(token.Data)
		case syntax.RangeClose:
			if last == syntax.RangeOpen || last == syntax.Not {
				return "", errors.New("a range is empty")
			}
			source += "]"
		default:
			source += globTokens[token.Type]
		}
	}
	return "", errTooLarge
}

var inClass = strings.NewReplacer("-", `\-`, ":", `\:`)

// quoted escapes text for a regular expression, inside a class or out.
func quoted(text string) string { return inClass.Replace(regexp.QuoteMeta(text)) }

// graphReachable visits each node once, where OPA's does so once for each way to it.
func graphReachable(ctx topdown.BuiltinContext, args []*ast.Term) (*ast.Term, error) {
	graph, err := builtins.ObjectOperand(args[0].Value, 1)
	if err != nil {
		return nil, err
	}
	queue, ok := program.Elements(args[1].Value)
	if !ok {
		return nil, builtins.NewOperandTypeErr(2, args[1].Value, "array", "set")
	}
	reached := ast.NewSet()
	for queue = slices.Clone(queue); len(queue) > 0 && ctx.Context.Err() == nil; queue = queue[1:] {
		if edges := graph.Get(queue[0]); edges != nil && !reached.Contains(queue[0]) {
			reached.Add(queue[0])
			neighbours, _ := program.Elements(edges.Value)
			queue = append(queue, neighbours...)
		}
	}
	return ast.NewTerm(reached), ctx.Context.Err()
}
