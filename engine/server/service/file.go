package service

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// ReadFile returns a YAML or JSON config file as JSON, for [Decode]. ${NAME} stands
// for that environment variable, whose value is never read as YAML. One that is
// unset is an error.
func ReadFile(path string) ([]byte, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(markVariables(text)))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var rest any
	if err := decoder.Decode(&rest); rest != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s has more than one YAML document", path)
	}
	// The library's own error would quote the value.
	if root.Content[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s must be a mapping of keys to values", path)
	}
	var document map[string]any
	if err = resolve(&root); err == nil {
		err = root.Decode(&document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := json.Marshal(document, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

var (
	variable       = regexp.MustCompile(`\$\{(\w+)\}`)
	markedVariable = regexp.MustCompile(`WRIT-VARIABLE-(\w+)-END`)
	numberOrBool   = regexp.MustCompile(`^(true|false|0|-?[1-9][0-9]*)$`)
)

// markVariables makes each reference a plain word, since its braces would end a
// value in [a, b] or {a: b}.
func markVariables(text []byte) []byte {
	return variable.ReplaceAll(text, []byte("WRIT-VARIABLE-${1}-END"))
}

// resolve puts the variables into a parsed file. It also keeps a date as it was
// written, since it may be the name of a mission.
func resolve(node *yaml.Node) (err error) {
	for _, child := range node.Content {
		err = errors.Join(err, resolve(child))
	}
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	if node.Kind != yaml.ScalarNode || !markedVariable.MatchString(node.Value) {
		return err
	}
	node.Value = markedVariable.ReplaceAllStringFunc(node.Value, func(mark string) string {
		name := markedVariable.FindStringSubmatch(mark)[1]
		value, set := os.LookupEnv(name)
		if !set {
			err = errors.Join(err, fmt.Errorf("line %d: the environment variable %s is not set", node.Line, name))
		}
		return value
	})
	if unquoted := node.Style == 0; unquoted && numberOrBool.MatchString(node.Value) {
		node.Tag = ""
	}
	return err
}

// Decode reads a config's JSON into a [Config], or into a struct that holds one.
// A key at any level that is unknown, or has no value, is an error. Errors name
// keys and never quote values, which may be secrets.
func Decode(data []byte, into any) error {
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true))
	fault, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return refuseNulls(data)
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown key %q; the keys there are %s", dotted(fault.JSONPointer), keysOf(fault.GoType))
	}
	return fmt.Errorf("%q must be %s", dotted(fault.JSONPointer), describe(fault.GoType))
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

func describe(t reflect.Type) string {
	switch {
	case t.String() == "time.Time":
		return "a time such as 2030-01-31T00:00:00Z"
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
