package finite

import (
	"bytes"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Object is an immutable JSON object whose numbers are all exact. The zero
// value is the empty object.
type Object struct {
	canonical string
	// tree is nil in a packed object.
	tree *tree
}

// A tree is an object's decoded form, which can take sixty times the memory of its text.
type tree struct {
	once    sync.Once
	members map[string]any
}

// NewObject encodes a Go map or struct.
func NewObject(value any) (Object, error) {
	data, err := marshal(value)
	if err != nil {
		return Object{}, err
	}
	return ParseObject(data)
}

// MustObject is [NewObject] for values written in source code. It panics on an error.
func MustObject(value any) Object {
	object, err := NewObject(value)
	if err != nil {
		panic(err)
	}
	return object
}

// ParseObject reads JSON text as strictly as a command's payload.
func ParseObject(data []byte) (Object, error) {
	if err := checkSize(data); err != nil {
		return Object{}, err
	}
	return readObject(data)
}

func readObject(data []byte) (Object, error) {
	value, err := readJSON(data, fractionsAnywhere)
	if err != nil {
		return Object{}, err
	}
	members, ok := value.(map[string]any)
	if !ok {
		return Object{}, refuse(ErrInvalidRecord, "expected a JSON object, not %s", kindOf(value))
	}
	return objectOf(members), nil
}

func objectOf(members map[string]any) Object {
	if len(members) == 0 {
		return Object{}
	}
	var room [256]byte
	return Object{canonical: string(appendCanonical(room[:0], members)), tree: &tree{members: members}}
}

// String returns the object's canonical JSON (RFC 8785).
func (o Object) String() string {
	if o.canonical == "" {
		return "{}"
	}
	return o.canonical
}

// Bytes returns a copy of the object's canonical JSON.
func (o Object) Bytes() []byte { return []byte(o.String()) }

// Value returns the decoded object: integers are int64 and fractions float64.
// It is shared, and must not be modified.
func (o Object) Value() map[string]any {
	if o = o.Unpacked(); o.tree == nil {
		return nil
	}
	o.tree.once.Do(func() {
		if o.tree.members == nil {
			value, _ := readJSON(o.Bytes(), fractionsAnywhere) // The canonical form always parses.
			o.tree.members, _ = value.(map[string]any)
		}
	})
	return o.tree.members
}

// Packed returns the object as text alone, for keeping. Its Value decodes it anew each time.
func (o Object) Packed() Object { return Object{canonical: o.canonical} }

// Unpacked returns the object in a form whose Value decodes it at most once.
func (o Object) Unpacked() Object {
	if o.tree == nil && !o.IsZero() {
		o.tree = new(tree)
	}
	return o
}

// Weight estimates the bytes of memory that the object takes once decoded.
func (o Object) Weight() int {
	return weight(len(o.canonical), func(mark string) int { return strings.Count(o.canonical, mark) })
}

// Weight estimates the bytes of memory that parsing JSON text takes, without parsing it.
func Weight(data []byte) int {
	return weight(len(data), func(mark string) int { return bytes.Count(data, []byte(mark)) })
}

// weight also counts the marks inside strings, which errs on the safe side.
func weight(size int, count func(mark string) int) int {
	return 2*size + 336*count("{") + 48*count("[") + 48*count(",") + 32*count(":")
}

// Decode unmarshals the object into a Go value, matching names exactly.
func (o Object) Decode(into any) error { return json.Unmarshal(o.Bytes(), into) }

// IsZero reports whether the object is empty.
func (o Object) IsZero() bool { return o.canonical == "" }

// MarshalJSON returns the canonical form.
func (o Object) MarshalJSON() ([]byte, error) { return o.Bytes(), nil }

// MarshalJSONTo writes the canonical form.
func (o Object) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encoder.WriteValue(append(encoder.AvailableBuffer(), o.String()...))
}

// UnmarshalJSON is [ParseObject] without the size limit, since an object's
// canonical form can be longer than what was first sent. It does not decode text
// that is canonical already, as what was stored is.
func (o *Object) UnmarshalJSON(data []byte) error {
	if len(data) > len("{}") && data[0] == '{' && isCanonical(data) {
		*o = Object{canonical: string(data)}.Unpacked()
		return nil
	}
	object, err := readObject(data)
	if err == nil {
		*o = object
	}
	return err
}
