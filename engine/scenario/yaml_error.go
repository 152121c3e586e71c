package scenario

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// checkCharacters finds what the YAML parser would refuse without saying where.
func checkCharacters(file string, text []byte) error {
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		if (r == utf8.RuneError && size == 1) || (r < ' ' && r != '\t' && r != '\n' && r != '\r') {
			return errorAt(positionIn(file, text, offset), "the byte 0x%02x is not text; save the file as UTF-8", text[offset])
		}
		offset += size
	}
	return nil
}

func positionIn(file string, text []byte, offset int) Position {
	return (&textCursor{file: file, text: text}).position(offset)
}

// yamlError gives a parser's error its place, and quotes that line so that a tab or an odd space shows.
func yamlError(file string, text []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, unknown := strings.CutPrefix(cause, "unknown anchor '"); unknown {
		name, _, _ := strings.Cut(rest, "'")
		return errorAt(positionIn(file, text, max(0, bytes.Index(text, []byte("*"+name)))), "no anchor &%s comes before this alias", name)
	}
	at := Position{File: file, Line: 1} // the parser leaves out the number of the first line
	if _, err := fmt.Sscanf(cause, "line %d:", &at.Line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number != at.Line {
			continue
		}
		if cause += fmt.Sprintf(", near %.60q", bytes.TrimRight(line, "\r\n")); bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) {
			cause += "; indent with spaces, not tabs"
		}
	}
	if offset := bytes.Index(text, []byte("\u00a0")); offset >= 0 {
		cause += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", positionIn(file, text, offset).Line)
	}
	return errorAt(at, "not valid YAML: %s", cause)
}
