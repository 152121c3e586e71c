package pages

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// A member is part of a JSON object or, without a name, of an array.
type member struct {
	name  string
	value jsontext.Value
}

// membersOf returns the first members of a canonical object or array, and the text of those after them.
func membersOf(container jsontext.Value, most int) (members []member, rest []byte, err error) {
	in := jsontext.NewDecoder(bytes.NewBuffer(container), jsontext.AllowDuplicateNames(true))
	if _, err := in.ReadToken(); err != nil {
		return nil, nil, err
	}
	for len(members) < most && in.PeekKind() != '}' && in.PeekKind() != ']' {
		var m member
		if container.Kind() == '{' {
			name, err := in.ReadToken()
			if err != nil {
				return nil, nil, err
			}
			m.name = name.String()
		}
		value, err := in.ReadValue()
		if err != nil {
			return nil, nil, err
		}
		m.value = container[int(in.InputOffset())-len(value) : in.InputOffset()]
		members = append(members, m)
	}
	return members, bytes.TrimPrefix(container[in.InputOffset():len(container)-1], []byte(",")), nil
}
