package datafile

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Pairs of backslashes are matched so that the second of them starts nothing.
var surrogateEscape = regexp.MustCompile(`\\\\|\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)

// writeAsTyped follows YAML 1.2, where yes, no and dates are text. It refuses
// numbers that JSON lacks, such as 010, since parsers disagree about them.
func (c *Conversion) writeAsTyped(node *yaml.Node) error {
	tag := node.ShortTag()
	numeric := tag == "!!int" || tag == "!!float"
	switch {
	case (numeric || node.Style == 0) && jsonNumber.MatchString(node.Value):
		c.JSON = append(c.JSON, node.Value...)
	case numeric:
		return c.errorAt(node, "%.80s is ambiguous; write a number as JSON does, or quote it to make it text: %.80q", node.Value, node.Value)
	case tag == "!!null":
		c.JSON = append(c.JSON, "null"...)
	case tag == "!!bool" && (strings.EqualFold(node.Value, "true") || strings.EqualFold(node.Value, "false")):
		c.JSON = append(c.JSON, strings.ToLower(node.Value)...)
	case isText(node):
		c.JSON = c.escapes.appendString(c.JSON, node)
	default:
		return c.errorAt(node, "%s %.80q has no meaning in a scenario; quote it to make it text", tag, node.Value)
	}
	return nil
}

// surrogateEscapes carries escapes such as \ud83d past the YAML parser, which
// refuses them even in pairs. It is the character that stands in for their
// backslash, and is empty if the file has none.
type surrogateEscapes string

func hideSurrogateEscapes(text []byte) ([]byte, surrogateEscapes) {
	if !bytes.Contains(text, []byte(`\ud`)) && !bytes.Contains(text, []byte(`\uD`)) {
		return text, ""
	}
	lower := bytes.ToLower(text)
	for nonCharacter := '\ufdd0'; nonCharacter <= '\ufdef'; nonCharacter++ {
		if bytes.ContainsRune(text, nonCharacter) || bytes.Contains(lower, fmt.Appendf(nil, "%x", nonCharacter)) {
			continue
		}
		return surrogateEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
			if escape[1] == '\\' {
				return escape
			}
			return append([]byte(string(nonCharacter)), escape[1:]...)
		}), surrogateEscapes(nonCharacter)
	}
	return text, ""
}

// appendString appends a scalar as a JSON string, with its backslashes back in place.
func (s surrogateEscapes) appendString(json []byte, node *yaml.Node) []byte {
	start := len(json)
	json, _ = jsontext.AppendQuote(json, node.Value) // the parser gives only valid UTF-8
	if s == "" {
		return json
	}
	backslash := `\\`
	if node.Style&yaml.DoubleQuotedStyle != 0 {
		backslash = `\`
	}
	return append(json[:start], bytes.ReplaceAll(json[start:], []byte(s), []byte(backslash))...)
}
