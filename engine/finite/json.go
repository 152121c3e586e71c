package finite

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A jsonReader turns JSON text into maps, slices, strings, int64s and float64s.
// It reads on past a duplicate key, bad Unicode or an unsafe number, because the
// protocol ranks those faults below a syntax error anywhere in the input.
type jsonReader struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	// fractionsAt reports whether a non-integer may stand under the given keys.
	fractionsAt func(path []string) bool
	path        []string

	duplicate, unicode, number error
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

func checkSize(data []byte) error {
	if len(data) > MaxInputBytes {
		return refuse(ErrInputLimit, "the input is over the limit of %d bytes", MaxInputBytes)
	}
	return nil
}

func readJSON(data []byte, fractionsAt func(path []string) bool) (any, error) {
	r := jsonReaders.Get().(*jsonReader)
	defer jsonReaders.Put(r)
	r.source = *bytes.NewBuffer(data)
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	r.fractionsAt, r.path, r.duplicate, r.unicode, r.number = fractionsAt, r.path[:0], nil, nil, nil

	value, err := r.value()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, refuse(ErrInvalidJSON, "more follows the value, after byte %d; send one JSON value", end)
	}
	for _, fault := range [...]error{r.duplicate, r.unicode, r.number} {
		if fault != nil {
			return nil, fault
		}
	}
	return value, nil
}

func (r *jsonReader) value() (any, error) {
	if r.decoder.StackDepth() > MaxDepth {
		return nil, refuse(ErrInputLimit, "the input nests more than %d levels deep, at %s", MaxDepth, r.where())
	}
	switch kind := r.decoder.PeekKind(); {
	case kind == '{':
		return r.object()
	case kind == '[':
		return r.array()
	case kind == '"' && r.unicode == nil:
		return r.text()
	}
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return nil, r.syntax(err)
	}
	if r.unicode != nil || r.number != nil {
		return nil, nil //nolint:nilerr // readJSON reports the fault, so this value is not needed
	}
	switch raw[0] {
	case 'n':
		return nil, nil
	case 't', 'f':
		return raw[0] == 't', nil
	}
	number, exact := readNumber(string(raw))
	switch _, fraction := number.(float64); {
	case !exact:
		r.number = refuse(ErrUnsafeNumber, "the number at %s cannot be kept exactly; send it as a string", r.where())
	case fraction && !r.fractionsAt(r.path):
		r.number = refuse(ErrUnsafeNumber, "the number at %s is not an integer; only a payload or preconditions may hold "+
			`a fraction, and only if the contract's features include "fractions". Send it as a string`, r.where())
	}
	return number, nil
}

func (r *jsonReader) object() (any, error) {
	object := map[string]any{}
	return object, r.members('}', func() error {
		key, err := r.text()
		if err != nil {
			return err
		}
		if _, repeated := object[key]; repeated && r.duplicate == nil {
			r.duplicate = refuse(ErrDuplicateKey, "the key at %s is repeated", r.where())
		}
		r.path = append(r.path, key)
		object[key], err = r.value()
		r.path = r.path[:len(r.path)-1]
		return err
	})
}

func (r *jsonReader) array() (any, error) {
	array := []any{}
	err := r.members(']', func() error {
		element, err := r.value()
		array = append(array, element)
		return err
	})
	return array, err
}

// members reads the brackets of an object or array, and each member between them.
func (r *jsonReader) members(closer jsontext.Kind, member func() error) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return r.syntax(err)
	}
	for r.decoder.PeekKind() != closer {
		if err := member(); err != nil {
			return err
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return r.syntax(err)
	}
	return nil
}

// text reads a string. One that is not valid Unicode is returned as it was written,
// behind a byte that no valid string has, so that it equals only itself.
func (r *jsonReader) text() (string, error) {
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return "", r.syntax(err)
	}
	if bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw) {
		return string(raw[1 : len(raw)-1]), nil
	}
	text, unicodeErr := jsontext.AppendUnquote(nil, raw)
	if unicodeErr == nil {
		return string(text), nil
	}
	if r.unicode == nil {
		r.unicode = refuse(ErrInvalidUnicode, "the text at %s holds invalid UTF-8 or a lone surrogate", r.where())
	}
	return "\xff" + string(raw), nil
}

func (r *jsonReader) where() string {
	if pointer := r.decoder.StackPointer(); pointer != "" {
		return quote(string(pointer))
	}
	return "the top"
}

func (r *jsonReader) syntax(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return refuse(ErrInvalidJSON, "the input is empty; send one JSON value")
	}
	return refuse(ErrInvalidJSON, "%s at byte %d, near %s", causeWithoutPayload(syntax.Err), syntax.ByteOffset, r.where())
}

// causeWithoutPayload returns a JSON library error without the piece of a string that it may
// quote, which could be part of a payload.
func causeWithoutPayload(err error) string {
	cause := err.Error()
	for _, fault := range [...]string{"invalid escape sequence", "invalid surrogate pair"} {
		if at := strings.Index(cause, fault); at >= 0 {
			cause = cause[:at+len(fault)]
		}
	}
	return fmt.Sprintf("%.300s", strings.ToValidUTF8(cause, "?"))
}
