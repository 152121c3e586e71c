// Package datafile reads JSON and YAML data exactly: no number is rounded, no key
// is dropped, and what two parsers would read differently is refused.
//
// It reads bundles' data, scenarios and configs, each in its [Dialect]. Values are what
// encoding/json gives, with numbers as [encoding/json.Number].
package datafile

import (
	"fmt"
	"path"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deep values may nest.
const MaxDepth = 128

const (
	emptyFile = "the file is empty; write {} or remove it"
	tooDeep   = "values are nested more than 128 deep"
)

// An Error is a mistake in a file.
type Error struct {
	File string
	// Line and Column count from 1, and are 0 where the whole file or line is at fault.
	Line, Column int
	Cause        string
	// Err is the underlying error, if any.
	Err error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// IsYAML reports whether a file is read as YAML. As in OPA, a YAML file that holds
// JSON is read as JSON.
func IsYAML(name string, text []byte) bool {
	return (path.Ext(name) == ".yaml" || path.Ext(name) == ".yml") && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
}

// Parse returns the value in a file's UTF-8 text. Its error is an [*Error].
//
// YAML may have 2 MiB, with 5,000 keys in one mapping. A number with a leading zero (0100) is
// refused, and so is an unquoted key that OPA would respell (0x10, 1.10, True).
func Parse(name string, text []byte) (any, error) {
	if IsYAML(name, text) {
		converted, err := convertData(name, text, bundleData)
		if err != nil {
			return nil, err
		}
		text = converted.JSON
	}
	return parseJSON(name, text)
}

func convertData(name string, text []byte, dialect Dialect) (*Conversion, error) {
	converted, err := ConvertYAML(name, text, dialect)
	if err == nil && len(converted.JSON) == 0 {
		err = &Error{File: name, Line: 1, Cause: emptyFile}
	}
	return converted, err
}

// CheckUnrounded fails for YAML that [Parse] refuses, or that has a number which
// an ordinary YAML parser would round.
func CheckUnrounded(name string, text []byte) error {
	dialect := bundleData
	dialect.refuseRounded = true
	_, err := convertData(name, text, dialect)
	return err
}

// Line returns the line of the value at a path of keys and indexes, or 0 if there is none.
func Line(name string, text []byte, path ...string) int {
	if !IsYAML(name, text) {
		if offset, found := offsetOf(text, path); found {
			return lineAt(text, offset)
		}
	} else if converted, err := ConvertYAML(name, text, bundleData); err == nil {
		if offset, found := offsetOf(converted.JSON, path); found {
			line, _ := converted.Position(int(offset))
			return line
		}
	}
	return 0
}
