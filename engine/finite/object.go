package finite

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Object is an immutable JSON object whose numbers are all exact. The zero
// value is the empty object.
type Object struct {
	canonical string
	members   map[string]any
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
func ParseObject(data []byte) (object Object, err error) {
	if err := checkSize(data); err != nil {
		return Object{}, err
	}
	err = object.UnmarshalJSON(data)
	return object, err
}

func objectOf(members map[string]any) Object {
	if len(members) == 0 {
		return Object{}
	}
	var room [256]byte
	return Object{canonical: string(appendCanonical(room[:0], members)), members: members}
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
func (o Object) Value() map[string]any { return o.members }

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
// canonical form can be longer than what was first sent.
func (o *Object) UnmarshalJSON(data []byte) error {
	value, err := readJSON(data, func([]string) bool { return true })
	if err != nil {
		return err
	}
	members, ok := value.(map[string]any)
	if !ok {
		return refuse(ErrInvalidRecord, "expected a JSON object, not %s", kindOf(value))
	}
	*o = objectOf(members)
	return nil
}
