package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxAliased is how many values aliases may add to a YAML file, since they can loop or multiply.
const maxAliased = 1_000_000

// parseYAML gives what parseJSON would for the same data. It reads the nodes
// itself because the library rounds integers above 64 bits.
func parseYAML(name string, text []byte) (any, *Error) {
	var root, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, &Error{File: name, Line: 1, Cause: "the file is empty; write {} or remove it"}
	} else if err != nil {
		mistake := &Error{File: name, Cause: strings.TrimPrefix(err.Error(), "yaml: ")}
		if _, err := fmt.Sscanf(mistake.Cause, "line %d:", &mistake.Line); err == nil {
			_, mistake.Cause, _ = strings.Cut(mistake.Cause, ": ")
		}
		mistake.Cause = "not valid YAML: " + mistake.Cause
		return nil, mistake
	}
	if !errors.Is(decoder.Decode(&another), io.EOF) {
		return nil, &Error{File: name, Line: another.Line, Cause: "a data file holds one YAML document, and this is a second"}
	}
	r := yamlReader{name: name, expanding: map[*yaml.Node]bool{}}
	value := r.value(root.Content[0])
	return value, r.mistake
}

type yamlReader struct {
	name      string
	mistake   *Error
	expanding map[*yaml.Node]bool
	aliased   int
}

func (r *yamlReader) fail(node *yaml.Node, format string, args ...any) any {
	if r.mistake == nil {
		r.mistake = &Error{File: r.name, Line: node.Line, Cause: fmt.Sprintf(format, args...)}
	}
	return nil
}

func (r *yamlReader) value(node *yaml.Node) any {
	if len(r.expanding) > 0 {
		r.aliased++
	}
	if r.mistake != nil || r.aliased > maxAliased || r.expanding[node] {
		return r.fail(node, "aliases loop, or expand to more than %d values", maxAliased)
	}
	switch node.Kind {
	case yaml.AliasNode:
		r.expanding[node] = true
		defer delete(r.expanding, node)
		return r.value(node.Alias)
	case yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, element := range node.Content {
			elements[i] = r.value(element)
		}
		return elements
	case yaml.MappingNode:
		return r.mapping(node)
	default:
		return r.scalar(node)
	}
}

func (r *yamlReader) mapping(node *yaml.Node) any {
	members := map[string]any{}
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], r.value(node.Content[i+1])
		_, repeated := members[key.Value]
		switch list, isList := value.([]any); {
		case key.Kind != yaml.ScalarNode:
			return r.fail(key, "a key must be text")
		case repeated:
			return r.fail(key, "duplicate key %q", key.Value)
		case key.ShortTag() != "!!merge":
			members[key.Value] = value
		case isList:
			merged = append(merged, list...)
		default:
			merged = append(merged, value)
		}
	}
	for _, value := range merged {
		defaults, ok := value.(map[string]any)
		if !ok {
			return r.fail(node, "<< merges only mappings")
		}
		for key, value := range defaults {
			if _, present := members[key]; !present {
				members[key] = value
			}
		}
	}
	return members
}

func (r *yamlReader) scalar(node *yaml.Node) any {
	tag := node.ShortTag()
	if tag == "!!str" || tag == "!!timestamp" {
		return node.Value
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return r.fail(node, "not valid YAML: %v", err)
	}
	if tag != "!!int" && tag != "!!float" {
		return value
	}
	for _, number := range []string{node.Value, fmt.Sprint(value)} {
		if json.Valid([]byte(number)) {
			return json.Number(number)
		}
	}
	return r.fail(node, "%s is not a number that JSON can hold", node.Value)
}

// yamlLine returns the line of the value at path, or 0 if there is none.
func yamlLine(text []byte, path []string) int {
	var root yaml.Node
	if yaml.Unmarshal(text, &root) != nil {
		return 0
	}
	node, line := root.Content[0], 1
	for _, key := range path {
		if node.Kind == yaml.AliasNode {
			return line
		}
		var next *yaml.Node
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				next, line = child, child.Line
			} else if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
				next, line = node.Content[i+1], child.Line
			}
		}
		if node = next; node == nil {
			return 0
		}
	}
	return line
}
