// Package lettercase compares keys as the JSON decoders that ignore case do. Go's
// reads "Force" into the field for "force", where a rule would see no such key.
package lettercase

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxFieldBytes is longer than the name of any field, so a longer key is read as it is.
const MaxFieldBytes = 1024

// Fold returns the same text, in lower case, for keys that differ only by case.
// That takes in the Kelvin sign and the long s, as Go does, and the dotless i, as Java does.
func Fold(key string) string { return strings.Map(foldRune, key) }

// AppendFold appends what [Fold] returns.
func AppendFold(to []byte, key string) []byte {
	for _, r := range key {
		if r < 'A' || r > 'Z' && r < utf8.RuneSelf { // Every call's keys come this way.
			to = append(to, byte(r))
		} else {
			to = utf8.AppendRune(to, foldRune(r))
		}
	}
	return to
}

func foldRune(r rune) rune {
	if r >= utf8.RuneSelf {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		r = unicode.ToUpper(least)
	}
	return unicode.ToLower(r)
}

var escapesAndWords = regexp.MustCompile(`\\.|[\pL\pN_-]{2,}`)

// Words returns the parts of a prefix, a pattern or the like that may spell part of a key.
// Text in lower case has none that [Sought] needs.
func Words(text string) []string {
	if Fold(text) == text {
		return nil
	}
	return append(escapesAndWords.FindAllString(text, -1), text)
}

// Sought returns a spelling of key that passes a test which key itself fails. It
// tries lower case, and the case of the test's own [Words].
func Sought(key string, words []string, passes func(key string) bool) (spelling string, found bool) {
	if len(key) > MaxFieldBytes {
		return "", false
	}
	spelling = Fold(key)
	sought := func(spelling string) bool { return spelling != key && passes(spelling) && !passes(key) }
	if sought(spelling) {
		return spelling, true
	}
	for _, word := range words {
		if folded := Fold(word); folded != word && strings.Contains(spelling, folded) {
			if spelling = strings.ReplaceAll(spelling, folded, word); sought(spelling) {
				return spelling, true
			}
			if upper := strings.ToUpper(spelling); strings.Contains(upper, word) && sought(upper) {
				return upper, true
			}
		}
	}
	return "", false
}

// Reason is the text that refuses a key which the policy knows by another spelling.
func Reason(key, spelling string) string {
	return fmt.Sprintf("The key %.100q differs only by case from %.100q, which the policy checks. Write %.100[2]q.", key, spelling)
}
