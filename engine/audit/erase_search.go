package audit

import (
	"bytes"
	"encoding/hex"
	"errors"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/writ/writ/engine"
)

// minSearchRunes keeps a slip, such as an empty variable, from erasing everything.
const minSearchRunes = 3

// A search finds texts in any case, and however JSON, Go, URLs or HTML escape them.
type search []string

func searchFor(texts []string) (s search, err error) {
	for _, text := range texts {
		if !utf8.ValidString(text) || utf8.RuneCountInString(strings.TrimSpace(text)) < minSearchRunes {
			return nil, errors.New("a text to erase must be valid UTF-8, and have at least 3 characters")
		}
		s = append(s, fold(text))
	}
	return s, nil
}

func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return norm.NFKC.String(cases.Fold().String(norm.NFKC.String(text)))
}

var (
	backslashed    = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\U[[:xdigit:]]{8}|\\x[[:xdigit:]]{2}|\\[abfnrtv\\/"']`)
	percentEncoded = regexp.MustCompile(`(?:%[[:xdigit:]]{2})+`)
	entity         = regexp.MustCompile(`&#?[[:alnum:]]+;`)

	// Each of these undoes one level of the escapes that start with its mark.
	unescapes = []struct {
		mark string
		undo func(string) string
		// last is for use only where the others change nothing.
		last bool
	}{
		{mark: `\`, undo: func(text string) string { return backslashed.ReplaceAllStringFunc(text, unescapeBackslash) }},
		{mark: "%", undo: func(text string) string {
			return percentEncoded.ReplaceAllStringFunc(text, func(run string) string { return string(fromHex(run, "%")) })
		}},
		{mark: "&", undo: func(text string) string { return entity.ReplaceAllStringFunc(text, html.UnescapeString) }},
		// HTML also reads &lt with no semicolon, but the semicolon may only be escaped.
		{mark: "&", undo: html.UnescapeString, last: true},
	}
)

func fromHex(run, mark string) []byte {
	decoded, _ := hex.DecodeString(strings.ReplaceAll(run, mark, "")) // The patterns let only pairs of digits through.
	return decoded
}

func unescapeBackslash(escape string) string {
	switch escape[1] {
	case '/', '"', '\'':
		return escape[1:]
	case 'u':
		var units []uint16
		for pair := range slices.Chunk(fromHex(escape, `\u`), 2) {
			units = append(units, uint16(pair[0])<<8|uint16(pair[1]))
		}
		return string(utf16.Decode(units))
	}
	if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return text
	}
	return escape
}

// maxLevels is how many times over a text may be escaped, as when a result quotes JSON that holds JSON.
const maxLevels = 8

// anyForm reports whether test holds for a text, or for what it is with some of its escapes undone.
func anyForm(text string, test func(folded string) bool) bool {
	if test(fold(text)) {
		return true
	}
	for level, changed := 0, true; changed && level < maxLevels; level++ {
		changed = false
		for _, escapes := range unescapes {
			if !strings.Contains(text, escapes.mark) || escapes.last && changed {
				continue
			}
			if plainer := escapes.undo(text); plainer != text {
				if text, changed = plainer, true; test(fold(text)) {
					return true
				}
			}
		}
	}
	return false
}

func (s search) in(text string) bool {
	return anyForm(text, func(folded string) bool {
		// A form in a URL has a plus for each space.
		return slices.ContainsFunc(s, func(sought string) bool {
			return strings.Contains(folded, sought) || strings.Contains(sought, " ") && strings.Contains(folded, strings.ReplaceAll(sought, " ", "+"))
		})
	})
}

// maxWordBytes bounds how far a word is followed on each side of a match.
const maxWordBytes = 40

// eachLongerWord yields the words of a text that hold one that is sought, with more letters or digits around it.
func (s search) eachLongerWord(text string, yield func(string)) {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var folded string // In the last form no escape's letters are left to pass for part of a word.
	anyForm(text, func(form string) bool { folded = form; return false })
	for _, sought := range s {
		first, _ := utf8.DecodeRuneInString(sought)
		last, _ := utf8.DecodeLastRuneInString(sought)
		for before, after, found := strings.Cut(folded, sought); found; before, after, found = strings.Cut(after, sought) {
			word, left, right := sought, before[max(0, len(before)-maxWordBytes):], after[:min(len(after), maxWordBytes)]
			if inWord(first) {
				word = left[len(strings.TrimRightFunc(left, inWord)):] + word
			}
			if inWord(last) {
				word += right[:len(right)-len(strings.TrimLeftFunc(right, inWord))]
			}
			if word != sought {
				yield(word)
			}
		}
	}
}

// cutOffIn reports whether a text that was cut short ends with at least half of one that is sought.
func (s search) cutOffIn(text string) bool {
	return anyForm(strings.TrimRight(text, "…\uFFFD"), func(folded string) bool {
		return slices.ContainsFunc(s, func(sought string) bool {
			for end := max(len(sought)/2, minSearchRunes); end < len(sought); end++ {
				if strings.HasSuffix(folded, sought[:end]) {
					return true
				}
			}
			return false
		})
	})
}

func (s search) inContent(entry *engine.Entry) bool {
	return entry.Excerpt != nil && s.cutOffIn(entry.Excerpt.Start) || slices.ContainsFunc(entry.Texts(), func(text string) bool {
		return s.in(text) || strings.HasSuffix(text, "…") && s.cutOffIn(text)
	})
}

// generatedMembers hold digests and times, so a match in one of them is a coincidence.
var generatedMembers = []string{"hash", "prev", "contentHash", "fingerprint", "nonce", "payloadKey", "identityKey", "actionKey", "standingKey", "time", "deadline"}

// findInChain returns the first member of a line without content that holds a text, such as "command.runId", or "".
func (s search) findInChain(line []byte) string {
	if !s.in(string(line)) {
		return ""
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowInvalidUTF8(true)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		}
		kind, read := decoder.StackIndex(decoder.StackDepth())
		isName := kind == '{' && read%2 == 1
		if token.Kind() == '"' && (!isName || decoder.StackDepth() > 2) && s.in(token.String()) && !slices.Contains(generatedMembers, decoder.StackPointer().LastToken()) {
			return strings.Join(slices.Collect(decoder.StackPointer().Tokens()), ".")
		}
	}
}
