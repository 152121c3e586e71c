package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/util"
	"go.yaml.in/yaml/v3"
)

// YAML is parsed before its hash can be checked. The parser needs about a hundred
// times its input in memory, and compares each key of a mapping with every other.
const (
	maxYAML     = 2 << 20
	maxYAMLKeys = 5000
)

var errYAMLTooLarge = fmt.Errorf("YAML data is limited to %d MiB, with aliases expanded; use data.json", maxYAML>>20)

// yamlToJSON converts as OPA does, but refuses what OPA would silently lose.
func yamlToJSON(text []byte) ([]byte, error) {
	if _, err := parseYAML(text, checkNotRounded); err != nil {
		return nil, err
	}
	var value jsontext.Value
	err := util.Unmarshal(text, &value)
	return value, err
}

// yamlToExactJSON converts a source file, keeping each number as it is written.
func yamlToExactJSON(text []byte) ([]byte, error) {
	document, err := parseYAML(text, func(*yaml.Node) error { return nil })
	if err != nil {
		return nil, err
	}
	var value *exactValue
	if err := document.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

type exactValue struct{ value any }

func (e *exactValue) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, e.value)
}

func (e *exactValue) UnmarshalYAML(node *yaml.Node) error {
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		members := map[string]*exactValue{}
		e.value = members
		return node.Decode(members)
	case node.Kind == yaml.SequenceNode:
		var elements []*exactValue
		e.value = &elements
		return node.Decode(&elements)
	case tag == "!!timestamp":
		e.value = node.Value
	case (tag == "!!int" || tag == "!!float") && jsontext.Value(node.Value).IsValid():
		e.value = jsontext.Value(node.Value)
	default:
		return node.Decode(&e.value)
	}
	return nil
}

// parseYAML returns a file's one document, if decoding it is cheap and unambiguous.
func parseYAML(text []byte, checkScalar func(*yaml.Node) error) (*yaml.Node, error) {
	if len(text) > maxYAML {
		return nil, errYAMLTooLarge
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, errors.New("a second YAML document would be ignored")
	}
	checker := yamlChecker{budget: maxYAML, checkScalar: checkScalar}
	return &document, checker.check(&document, 0)
}

type yamlChecker struct {
	budget      int
	checkScalar func(*yaml.Node) error
}

func (c *yamlChecker) check(node *yaml.Node, depth int) error {
	if c.budget -= 1 + len(node.Value); c.budget < 0 {
		return errYAMLTooLarge
	}
	if depth > maxDepth {
		return errTooDeep
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.check(node.Alias, depth+1)
	case yaml.ScalarNode:
		return c.checkScalar(node)
	case yaml.MappingNode:
		if err := checkYAMLKeys(node); err != nil {
			return err
		}
	default:
	}
	for _, child := range node.Content {
		if err := c.check(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func checkYAMLKeys(mapping *yaml.Node) error {
	if len(mapping.Content)/2 > maxYAMLKeys {
		return fmt.Errorf("line %d: a YAML mapping is limited to %d keys; use data.json", mapping.Line, maxYAMLKeys)
	}
	seen := make(map[string]bool, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		node := mapping.Content[i]
		if node.Alias != nil {
			node = node.Alias
		}
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be a scalar", node.Line)
		}
		var value any
		if err := node.Decode(&value); err != nil {
			return err
		}
		key := fmt.Sprint(value) // 1, 0x1 and "1" are one key in JSON.
		if seen[key] {
			return fmt.Errorf("line %d: duplicate key %q", mapping.Content[i].Line, key)
		}
		seen[key] = true
	}
	return nil
}

func checkNotRounded(node *yaml.Node) error {
	if node.ShortTag() != "!!float" {
		return nil
	}
	var number float64
	if err := node.Decode(&number); err != nil {
		return err
	}
	if significantDigits(node.Value) != significantDigits(strconv.FormatFloat(number, 'e', -1, 64)) {
		return fmt.Errorf("line %d: YAML cannot hold the number %.50s exactly; use data.json", node.Line, node.Value)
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
