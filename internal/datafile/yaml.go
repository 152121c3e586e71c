package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"go.yaml.in/yaml/v3"
)

const (
	maxJSON = 512 << 20
	// mergeCost is what a merged member of a scenario counts for, in bytes, since it is held even if never written.
	mergeCost = 16
)

// A Conversion is a YAML file as JSON text. It is written from the nodes, since
// decoding them would round numbers and drop repeated keys.
type Conversion struct {
	// JSON is empty if the file holds no value.
	JSON []byte

	dialect Dialect
	file    string
	places  []place
	// room is how many more bytes the file may expand to.
	room    int
	escapes surrogateEscapes
	merged  map[*yaml.Node][]member
	// open holds the anchored nodes that are being written or merged.
	open map[*yaml.Node]bool
}

// A place ties an offset in the JSON to the YAML that it came from.
type place struct {
	offset, line, column int
}

type member struct {
	key, value *yaml.Node
	// overridden marks a merged member whose key the mapping has already.
	overridden bool
}

// ConvertYAML reads a file's UTF-8 text. Its error is an [*Error], or several joined.
func ConvertYAML(file string, text []byte, dialect Dialect) (*Conversion, error) {
	c := &Conversion{
		dialect: dialect, file: file, places: []place{{0, 1, 1}}, room: min(dialect.growth*len(text)+dialect.allowance, maxJSON),
		merged: map[*yaml.Node][]member{}, open: map[*yaml.Node]bool{},
	}
	if len(text) > c.room {
		return nil, &Error{File: file, Cause: dialect.tooLarge}
	}
	root, err := c.parse(text)
	if root == nil {
		return c, err
	}
	if dialect.config {
		if err := c.expand(root); err != nil {
			return nil, err
		}
	}
	return c, c.write(root, 0)
}

// parse returns the file's one document, or nil.
func (c *Conversion) parse(text []byte) (root *yaml.Node, _ error) {
	if err := checkCharacters(c.file, text); err != nil {
		return nil, err
	}
	parsed := text
	if c.dialect.asTyped {
		parsed, c.escapes = hideSurrogateEscapes(text)
	} else if c.dialect.config {
		parsed = markVariables(text)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(parsed)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, c.syntaxError(text, err)
		case document.Content[0].ShortTag() == "!!null" && !c.dialect.oneDocument:
		case root != nil:
			return nil, c.errorAt(document.Content[0], "this is a second YAML document, and a file holds only one")
		default:
			root = document.Content[0]
		}
	}
}

func (c *Conversion) errorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{File: c.file, Line: node.Line, Column: node.Column, Cause: fmt.Sprintf(format, args...)}
}

// Position returns where in the YAML an offset of the JSON came from.
func (c *Conversion) Position(offset int) (line, column int) {
	after := sort.Search(len(c.places), func(i int) bool { return c.places[i].offset > offset })
	return c.places[after-1].line, c.places[after-1].column
}

func (c *Conversion) locate(node *yaml.Node, depth int) {
	if depth <= c.dialect.locatedDepth {
		c.places = append(c.places, place{len(c.JSON), node.Line, node.Column})
	}
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// enter follows an alias, and refuses one that loops or has made the file too large.
func (c *Conversion) enter(node *yaml.Node, depth int) (*yaml.Node, error) {
	switch c.room -= 1 + len(target(node).Value); {
	case c.room < 0 || len(c.JSON) > maxJSON:
		return nil, c.errorAt(node, "%s", c.dialect.tooLarge)
	case depth >= c.dialect.maxDepth:
		return nil, c.errorAt(node, "values are nested more than %d deep", c.dialect.maxDepth)
	case c.open[target(node)]:
		return nil, c.errorAt(node, "the anchor &%s contains itself, so it is nested without end", target(node).Anchor)
	}
	if node = target(node); node.Anchor != "" {
		c.open[node] = true
	}
	return node, nil
}

func (c *Conversion) write(node *yaml.Node, depth int) (err error) {
	c.locate(node, depth)
	if node, err = c.enter(node, depth); err != nil {
		return err
	}
	defer delete(c.open, node)
	switch {
	case node.Kind == yaml.ScalarNode && c.dialect.asTyped:
		return c.writeAsTyped(node)
	case node.Kind == yaml.ScalarNode:
		return c.writeScalar(node)
	case c.dialect.asTyped && node.ShortTag() != "!!seq" && node.ShortTag() != "!!map":
		return c.errorAt(node, "the tag %s has no meaning in a scenario", node.Tag)
	case node.Kind == yaml.SequenceNode:
		return c.writeSequence(node, depth+1)
	default:
		return c.writeMapping(node, depth+1)
	}
}

func (c *Conversion) writeSequence(node *yaml.Node, depth int) error {
	c.JSON = append(c.JSON, '[')
	for i, element := range node.Content {
		if i > 0 {
			c.JSON = append(c.JSON, ',')
		}
		if err := c.write(element, depth); err != nil {
			return err
		}
	}
	c.JSON = append(c.JSON, ']')
	return nil
}

func (c *Conversion) writeMapping(node *yaml.Node, depth int) error {
	members, err := c.members(node, depth)
	if err != nil {
		return err
	}
	c.JSON = append(c.JSON, '{')
	for i, m := range members {
		written, located := len(c.JSON), len(c.places)
		if i > 0 {
			c.JSON = append(c.JSON, ',')
		}
		c.locate(m.key, depth)
		c.JSON, c.room = append(c.escapes.appendString(c.JSON, m.key), ':'), c.room-1-len(m.key.Value)
		if err := c.write(m.value, depth); err != nil {
			return err
		}
		// It was written only to be checked, since OPA's parser expands it too.
		if m.overridden {
			c.JSON, c.places = c.JSON[:written], c.places[:located]
		}
	}
	c.JSON = append(c.JSON, '}')
	return nil
}

// members returns a mapping's own members, repeated ones included, then those that << adds.
func (c *Conversion) members(node *yaml.Node, depth int) ([]member, error) {
	if members, done := c.merged[node]; done {
		return members, nil
	}
	if !c.dialect.asTyped {
		if err := c.checkKeys(node); err != nil {
			return nil, err
		}
	}
	var members []member
	var sources []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := target(pair[0]), pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return nil, c.errorAt(pair[0], "a key must be text")
		case key.ShortTag() != "!!merge":
			members = append(members, member{key: key, value: value})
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

func (c *Conversion) merge(members []member, sources []*yaml.Node, depth int) ([]member, error) {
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
		if c.dialect.asTyped {
			c.room -= mergeCost * (len(added) + 1)
		} else {
			c.room -= len(added)
		}
		for _, m := range added {
			if m.overridden = m.overridden || taken[m.key.Value]; !m.overridden || !c.dialect.asTyped {
				members = append(members, m)
			}
		}
	}
	return members, nil
}
