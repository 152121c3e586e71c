package service

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/textfile"
)

// ReadFile returns a YAML or JSON config file as JSON, for [Decode]. ${NAME} stands for that
// environment variable. Its value is never read as YAML, so it needs no escaping; unquoted, it may
// also be a whole number, true or false. An unset variable and a repeated key are errors.
func ReadFile(path string) ([]byte, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	converted, err := datafile.ConvertYAML(path, text, datafile.Config)
	switch {
	case err != nil:
		return nil, err
	case len(converted.JSON) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case converted.JSON[0] != '{':
		return nil, fmt.Errorf("%s must be a mapping of keys to values", path)
	}
	return converted.JSON, nil
}

// Decode reads a config's JSON into a [Config], or into a struct that holds one.
// A key at any level that is unknown, or has no value, is an error. Errors name
// keys and never quote values, which may be secrets.
func Decode(data []byte, into any) error {
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFunc(readTime)))
	fault, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return refuseNulls(data)
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown key %q; the keys there are %s", dotted(fault.JSONPointer), keysOf(fault.GoType))
	}
	return fmt.Errorf("%q must be %s", dotted(fault.JSONPointer), expectedForm(fault.GoType))
}

// readTime takes a date too, as the start of that day in UTC.
func readTime(value []byte, into *time.Time) (err error) {
	var text string
	if err = json.Unmarshal(value, &text); err == nil {
		if *into, err = time.Parse(time.DateOnly, text); err != nil {
			return json.Unmarshal(value, into)
		}
	}
	return err
}

// refuseNulls keeps a key with no value from reading as absent, which for a
// token's missions or expiry would mean no limit.
func refuseNulls(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() == 'n' {
			return fmt.Errorf("%q has no value; give one, or leave the key out", dotted(decoder.StackPointer()))
		}
	}
	return nil
}

func dotted(pointer jsontext.Pointer) string {
	return strings.Join(slices.Collect(pointer.Tokens()), ".")
}

func keysOf(t reflect.Type) string {
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

func expectedForm(t reflect.Type) string {
	switch {
	case t.String() == "time.Time":
		return "a time such as 2030-01-31 or 2030-01-31T12:00:00Z"
	case t.Kind() == reflect.String:
		return "text; put it in quotes"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t == reflect.TypeFor[[]string]():
		return "a list of texts, such as [a, b]"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "a mapping of keys to values"
	}
	return "a whole number, not negative"
}

func readText(path string) ([]byte, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(file)
}
