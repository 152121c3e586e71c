package visible

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON writes look-alikes and hidden characters as JSON's own escapes, so that the value stays the same.
func JSON(compact []byte) string {
	var escaped strings.Builder
	text, done := string(compact), 0
	for at, r := range Lookalikes(text) {
		escaped.WriteString(text[done:at])
		writeJSONEscape(&escaped, r)
		done = at + utf8.RuneLen(r)
	}
	return HiddenInJSON(escaped.String() + text[done:])
}

// HiddenInJSON is [JSON] for hidden characters alone.
func HiddenInJSON(compactJSON string) string {
	if !strings.ContainsFunc(compactJSON, Hidden) {
		return compactJSON
	}
	var escaped strings.Builder
	for _, r := range compactJSON {
		if Hidden(r) {
			writeJSONEscape(&escaped, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func writeJSONEscape(out *strings.Builder, r rune) {
	for _, unit := range utf16.AppendRune(nil, r) {
		fmt.Fprintf(out, `\u%04x`, unit)
	}
}
