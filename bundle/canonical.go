package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/layout"
	"github.com/writ/writ/internal/textfile"
)

// The limit on depth bounds the copying that sorting nested objects takes.
var errTooDeep = fmt.Errorf("values are nested more than %d deep", datafile.MaxDepth)

// signedAsValue reports whether OPA hashes a file after parsing it.
func signedAsValue(name string) bool { return layout.IsData(name) || path.Base(name) == manifestFile }

// canonical returns the bytes that OPA hashes for a file that is signed as a
// value. Those bytes stand in for the file from then on, so nothing that the
// hash leaves out can reach a policy, whichever parser reads it next.
func canonical(name string, file []byte) ([]byte, error) {
	text, err := textfile.Decode(file)
	if err == nil && datafile.IsYAML(name, text) {
		text, err = yamlAsOPAReadsIt(name, text)
	}
	if err == nil {
		text, err = canonicalJSON(text)
	}
	if err != nil {
		return nil, malformedFile(name, err)
	}
	return text, nil
}

// yamlAsOPAReadsIt converts with OPA's parser, which the hash depends on, but
// refuses what that would silently lose.
func yamlAsOPAReadsIt(name string, text []byte) ([]byte, error) {
	if err := datafile.CheckUnrounded(name, text); err != nil {
		return nil, err
	}
	var value jsontext.Value
	err := util.Unmarshal(text, &value)
	return value, err
}

// canonicalJSON drops white space, sorts keys bytewise and keeps numbers as
// written. It builds no tree, because its input is not yet known to be genuine.
func canonicalJSON(text []byte) ([]byte, error) {
	c := canonicalizer{in: jsontext.NewDecoder(bytes.NewBuffer(text))}
	if err := c.value(); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	if _, err := c.in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return c.out, nil
}

type canonicalizer struct {
	in  *jsontext.Decoder
	out []byte
}

func (c *canonicalizer) value() error {
	if c.in.StackDepth() > datafile.MaxDepth {
		return errTooDeep
	}
	switch c.in.PeekKind() {
	case '{':
		return c.object()
	case '[':
		return c.array()
	case '"':
		_, err := c.text()
		return err
	default:
		literal, err := c.in.ReadValue()
		c.out = append(c.out, literal...)
		return err
	}
}

// text copies a string, escaped as encoding/json does it, and returns its value.
func (c *canonicalizer) text() ([]byte, error) {
	quoted, err := c.in.ReadValue()
	if err != nil {
		return nil, err
	}
	value := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(quoted, '\\') >= 0 {
		if value, err = jsontext.AppendUnquote(nil, quoted); err != nil {
			return nil, err
		}
	}
	start := len(c.out)
	if c.out, err = jsontext.AppendQuote(c.out, value); err != nil {
		return nil, err
	}
	for _, separator := range [][2]string{{"\u2028", `\u2028`}, {"\u2029", `\u2029`}} {
		if bytes.Contains(value, []byte(separator[0])) {
			c.out = append(c.out[:start], bytes.ReplaceAll(c.out[start:], []byte(separator[0]), []byte(separator[1]))...)
		}
	}
	return value, nil
}

func (c *canonicalizer) delimiter() error {
	token, err := c.in.ReadToken()
	c.out = append(c.out, byte(token.Kind()))
	return err
}

func (c *canonicalizer) array() error {
	if err := c.delimiter(); err != nil {
		return err
	}
	for first := true; c.in.PeekKind() != ']'; first = false {
		if !first {
			c.out = append(c.out, ',')
		}
		if err := c.value(); err != nil {
			return err
		}
	}
	return c.delimiter()
}

// A member is a key and where "key":value stands in the output.
type member struct {
	key        []byte
	start, end int
}

func (c *canonicalizer) object() error {
	if err := c.delimiter(); err != nil {
		return err
	}
	var members []member
	for c.in.PeekKind() != '}' {
		if len(members) > 0 {
			c.out = append(c.out, ',')
		}
		start := len(c.out)
		key, err := c.text()
		if err != nil {
			return err
		}
		key = bytes.Clone(key)
		c.out = append(c.out, ':')
		if err := c.value(); err != nil {
			return err
		}
		members = append(members, member{key, start, len(c.out)})
	}
	c.sort(members)
	return c.delimiter()
}

// sort reorders the members, with which the output ends.
func (c *canonicalizer) sort(members []member) {
	byKey := func(a, b member) int { return bytes.Compare(a.key, b.key) }
	if slices.IsSortedFunc(members, byKey) {
		return
	}
	base := members[0].start
	unsorted := bytes.Clone(c.out[base:])
	slices.SortFunc(members, byKey)
	c.out = c.out[:base]
	for i, m := range members {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		c.out = append(c.out, unsorted[m.start-base:m.end-base]...)
	}
}
