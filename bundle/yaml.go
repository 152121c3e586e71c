package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/util"
	"go.yaml.in/yaml/v3"
)

// maxYAML is far below the archive's limit because a YAML parser needs about a
// hundred times its input in memory, before the file's hash can be checked.
const maxYAML = 2 << 20

var errYAMLTooLarge = fmt.Errorf("YAML data is limited to %d MiB, with aliases expanded; use data.json", maxYAML>>20)

// yamlToJSON converts as OPA does, but refuses what OPA would silently lose.
func yamlToJSON(text []byte) ([]byte, error) {
	if len(text) > maxYAML {
		return nil, errYAMLTooLarge
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, fmt.Errorf("line %d: a second YAML document would be ignored", second.Line)
	}
	budget := maxYAML
	if err := checkYAML(&document, 0, &budget); err != nil {
		return nil, err
	}
	var value jsontext.Value
	err := util.Unmarshal(text, &value)
	return value, err
}

func checkYAML(node *yaml.Node, depth int, budget *int) error {
	if *budget -= 1 + len(node.Value); *budget < 0 {
		return errYAMLTooLarge
	}
	if depth > maxDepth {
		return errTooDeep
	}
	switch node.Kind {
	case yaml.AliasNode:
		return checkYAML(node.Alias, depth+1, budget)
	case yaml.ScalarNode:
		return checkYAMLNumber(node)
	case yaml.MappingNode:
		if err := checkYAMLKeys(node); err != nil {
			return err
		}
	default:
	}
	for _, child := range node.Content {
		if err := checkYAML(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func checkYAMLKeys(mapping *yaml.Node) error {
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

func checkYAMLNumber(node *yaml.Node) error {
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
