package scenario

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"

	"go.yaml.in/yaml/v3"
)

const (
	// Aliases may make a file expansionFactor times longer, plus expansionAllowance bytes.
	expansionFactor    = 32
	expansionAllowance = 16 << 20
	maxNesting         = 10_000
	// locatedDepth is how deep the scenario's own keys go. Below it are commands and expected values.
	locatedDepth = 5
	// mergeCost is what a merged member counts for, in bytes, since it is held even if never written.
	mergeCost = 16
)

// A conversion is a YAML file as JSON text. It is written from the nodes, since
// decoding them would round numbers and refuse duplicate keys.
type conversion struct {
	file   string
	json   []byte
	places []place

	limit   int
	escapes surrogateEscapes
	merged  map[*yaml.Node][]member
	// open holds the anchored nodes that are being written or merged.
	open map[*yaml.Node]bool
}

// A place ties an offset in the JSON to the YAML that it came from.
type place struct {
	offset, line, column int
}

type member struct{ key, value *yaml.Node }

func convertYAML(file string, text []byte) (*conversion, error) {
	if err := checkCharacters(file, text); err != nil {
		return nil, err
	}
	c := &conversion{
		file: file, limit: min(expansionFactor*len(text)+expansionAllowance, 2*maxFileBytes),
		merged: map[*yaml.Node][]member{}, open: map[*yaml.Node]bool{},
	}
	var parsed []byte
	parsed, c.escapes = hideSurrogateEscapes(text)
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(parsed)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errorAt(Position{File: file, Line: 1, Column: 1}, noCases)
		case errors.Is(err, io.EOF):
			return c, c.write(root, 0)
		case err != nil:
			return nil, yamlError(file, text, err)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, c.errorAt(document.Content[0], "this is a second YAML document; a file holds one list of cases")
		default:
			root = document.Content[0]
		}
	}
}

func (c *conversion) errorAt(node *yaml.Node, format string, args ...any) error {
	return errorAt(Position{File: c.file, Line: node.Line, Column: node.Column}, format, args...)
}

func (c *conversion) position(offset int) Position {
	after := sort.Search(len(c.places), func(i int) bool { return c.places[i].offset > offset })
	return Position{File: c.file, Line: c.places[after-1].line, Column: c.places[after-1].column}
}

func (c *conversion) locate(node *yaml.Node, depth int) {
	if depth <= locatedDepth {
		c.places = append(c.places, place{len(c.json), node.Line, node.Column})
	}
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// enter follows an alias, and refuses one that loops or has made the file too large.
func (c *conversion) enter(node *yaml.Node, depth int) (*yaml.Node, error) {
	switch {
	case len(c.json) > c.limit:
		return nil, c.errorAt(node, "aliases make the scenario too large; they may expand it %d times, plus %d MiB", expansionFactor, expansionAllowance>>20)
	case depth > maxNesting:
		return nil, c.errorAt(node, "values nest more than %d deep; write such a command as a string", maxNesting)
	case c.open[target(node)]:
		return nil, c.errorAt(node, "the anchor &%s contains itself", target(node).Anchor)
	}
	if node = target(node); node.Anchor != "" {
		c.open[node] = true
	}
	return node, nil
}

func (c *conversion) write(node *yaml.Node, depth int) (err error) {
	c.locate(node, depth)
	if node, err = c.enter(node, depth); err != nil {
		return err
	}
	defer delete(c.open, node)
	switch {
	case node.Kind == yaml.ScalarNode:
		return c.writeScalar(node)
	case node.Kind == yaml.SequenceNode && node.ShortTag() == "!!seq":
		return c.writeSequence(node, depth+1)
	case node.Kind == yaml.MappingNode && node.ShortTag() == "!!map":
		return c.writeMapping(node, depth+1)
	default:
		return c.errorAt(node, "the tag %s has no meaning in a scenario", node.Tag)
	}
}

func (c *conversion) writeSequence(node *yaml.Node, depth int) error {
	c.json = append(c.json, '[')
	for i, element := range node.Content {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		if err := c.write(element, depth); err != nil {
			return err
		}
	}
	c.json = append(c.json, ']')
	return nil
}

func (c *conversion) writeMapping(node *yaml.Node, depth int) error {
	members, err := c.members(node, depth)
	if err != nil {
		return err
	}
	c.json = append(c.json, '{')
	for i, m := range members {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		c.locate(m.key, depth)
		c.json = append(c.escapes.appendString(c.json, m.key), ':')
		if err := c.write(m.value, depth); err != nil {
			return err
		}
	}
	c.json = append(c.json, '}')
	return nil
}

// members returns a mapping's own members, repeated ones included, then those that << adds.
func (c *conversion) members(node *yaml.Node, depth int) ([]member, error) {
	if members, done := c.merged[node]; done {
		return members, nil
	}
	var members []member
	var sources []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := target(pair[0]), pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return nil, c.errorAt(pair[0], "a key must be text")
		case key.ShortTag() != "!!merge":
			members = append(members, member{key, value})
		case target(value).Kind == yaml.SequenceNode:
			sources = append(sources, target(value).Content...)
		default:
			sources = append(sources, value)
		}
	}
	if len(sources) == 0 {
		return members, nil
	}
	members, err := c.merge(members, sources, depth)
	c.merged[node] = members
	return members, err
}

func (c *conversion) merge(members []member, sources []*yaml.Node, depth int) ([]member, error) {
	taken := map[string]bool{}
	added := members
	for _, source := range sources {
		for _, m := range added {
			taken[m.key.Value] = true
		}
		mapping, err := c.enter(source, depth)
		if err != nil {
			return nil, err
		}
		if mapping.Kind != yaml.MappingNode {
			return nil, c.errorAt(source, "<< merges only mappings")
		}
		if added, err = c.members(mapping, depth+1); err != nil {
			return nil, err
		}
		delete(c.open, mapping)
		c.limit -= mergeCost * (len(added) + 1)
		for _, m := range added {
			if !taken[m.key.Value] {
				members = append(members, m)
			}
		}
	}
	return members, nil
}
