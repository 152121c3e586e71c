package shell

import (
	"regexp"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// word returns a word's value or, with a reason on record, its source.
func (r *reader) word(word *syntax.Word) string {
	var value strings.Builder
	for i, part := range word.Parts {
		known := false
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if i == 0 && r.home != "" && (strings.HasPrefix(text, "~/") || text == "~" && len(word.Parts) == 1) {
				value.WriteString(r.home)
				text = text[1:]
			}
			known = unquoted(&value, text)
		case *syntax.SglQuoted:
			value.WriteString(p.Value)
			known = !p.Dollar
		case *syntax.DblQuoted:
			known = !p.Dollar && doubleQuoted(&value, p.Parts)
		}
		if !known {
			r.addUnknown("the shell works out %q as it runs", r.source(word))
			return r.source(word)
		}
	}
	return value.String()
}

// unquoted accepts only characters that mean nothing to any shell. zsh reads =name as a program's path.
func unquoted(value *strings.Builder, text string) bool {
	escaped := false
	for _, c := range text {
		switch {
		case !escaped && c == '\\':
			escaped = true
		case escaped, unicode.IsLetter(c), unicode.IsDigit(c), unicode.IsMark(c), strings.ContainsRune("_-./:,+@%", c), c == '=' && value.Len() > 0:
			value.WriteRune(c)
			escaped = false
		default:
			return false
		}
	}
	return !escaped
}

var (
	quotedEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")
	// plainQuoted has a $ only where no shell expands it: at the end, or before what ends a branch of a pattern.
	plainQuoted = regexp.MustCompile(`^(?s:[^\\$]|\\.|\$[|)]|\$\\[|)])*\$?$`)
)

func doubleQuoted(value *strings.Builder, parts []syntax.WordPart) bool {
	var text strings.Builder
	for _, part := range parts {
		literal, ok := part.(*syntax.Lit)
		if !ok {
			return false
		}
		text.WriteString(literal.Value)
	}
	value.WriteString(quotedEscapes.Replace(text.String()))
	return plainQuoted.MatchString(text.String())
}

var powerShellAlike = regexp.MustCompile(`^ *(?:(?:[\w./][\w./=+-]*|-[\w-]*|'[ -&(-~]+'|"[ !#%-\[\]-_a-~]+"|\|\|?|&&|2>&1|2>/dev/null);?(?: +|$))*$`)

// SameInPowerShell reports whether a command is so plain that PowerShell splits it into the same words.
func SameInPowerShell(text string) bool { return powerShellAlike.MatchString(text) }
