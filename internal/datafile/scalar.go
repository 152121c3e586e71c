package datafile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// YAML 1.1 reads 0100 as sixty-four, and YAML 1.2 as a hundred.
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
)

func isText(node *yaml.Node) bool {
	tag := node.ShortTag()
	return tag == "!!str" || tag == "!!timestamp" || tag == "!!merge"
}

// writeScalar gives a scalar the value that OPA would, or refuses it.
func (c *Conversion) writeScalar(node *yaml.Node) error {
	var value any = node.Value
	if isText(node) {
		// The parser takes a number beyond a float64 for text.
		if node.Style == 0 && jsonNumber.MatchString(node.Value) {
			return c.cannotHold(node)
		}
	} else if node.Decode(&value) != nil {
		return c.errorAt(node, "not valid YAML: %s is no %s", c.show(node), node.ShortTag())
	}
	var err error
	switch value := value.(type) {
	case nil:
		c.JSON = append(c.JSON, "null"...)
	case bool:
		c.JSON = strconv.AppendBool(c.JSON, value)
	case string:
		if c.JSON, err = jsontext.AppendQuote(c.JSON, value); err != nil {
			return c.errorAt(node, "JSON cannot hold binary data; write it as text")
		}
	default:
		return c.writeNumber(node, value)
	}
	return nil
}

func (c *Conversion) writeNumber(node *yaml.Node, value any) error {
	float, isFloat := value.(float64)
	rounded := isFloat && significantDigits(node.Value) != significantDigits(strconv.FormatFloat(float, 'e', -1, 64))
	switch asWritten := jsonNumber.MatchString(node.Value); {
	case leadingZero.MatchString(node.Value):
		return c.errorAt(node, "%s is ambiguous; drop the leading zeros, or quote it to make it text", c.show(node))
	case !jsonNumber.MatchString(fmt.Sprint(value)):
		return c.errorAt(node, "%s is not a number that JSON can hold", c.show(node))
	case rounded && (c.dialect.refuseRounded || !asWritten):
		return c.cannotHold(node)
	case asWritten:
		c.JSON = append(c.JSON, node.Value...)
	default:
		c.JSON = fmt.Append(c.JSON, value)
	}
	return nil
}

func (c *Conversion) cannotHold(node *yaml.Node) error {
	if c.dialect.config {
		return c.errorAt(node, "YAML cannot hold this number exactly; quote it to make it text")
	}
	return c.errorAt(node, "YAML cannot hold the number %.50s exactly; use data.json, or quote it to make it text", node.Value)
}

// show names a scalar in an error.
func (c *Conversion) show(node *yaml.Node) string {
	if c.dialect.config {
		return "this value"
	}
	return fmt.Sprintf("%.80s", node.Value)
}

// checkKeys refuses a key that is repeated, or that OPA would respell, as it does 0x10 to "16" and 1.10 to "1.1".
func (c *Conversion) checkKeys(mapping *yaml.Node) error {
	if len(mapping.Content)/2 > maxYAMLKeys {
		return c.errorAt(mapping, "a YAML mapping is limited to %d keys; use data.json", maxYAMLKeys)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		var value any = key.Value
		if key.Kind != yaml.ScalarNode || !isText(key) && key.Decode(&value) != nil {
			return c.errorAt(key, "a key must be text")
		}
		if number, ok := value.(float64); ok {
			value = strconv.FormatFloat(number, 'g', -1, 32)
		}
		switch spelt := fmt.Sprint(value); {
		case seen[spelt]:
			return c.errorAt(key, "duplicate key %.100q", spelt)
		case spelt != key.Value:
			return c.errorAt(key, "the key %.80s is ambiguous; quote it: %.80q", key.Value, key.Value)
		}
		seen[key.Value] = true
	}
	return nil
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Map(func(r rune) rune {
		if strings.ContainsRune("+-._", r) {
			return -1
		}
		return r
	}, mantissa), "0")
}
