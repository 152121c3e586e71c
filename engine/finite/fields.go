package finite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// fields reads a record out of a JSON object. It removes each member that it reads, so that those left over are
// unknown, and keeps the first fault.
type fields struct {
	path    string
	members map[string]any
	fault   *error
	options ParseOption
}

func readRecord(value any, what string, options ParseOption, read func(fields)) (fault error) {
	members, ok := value.(map[string]any)
	if !ok {
		return refuse(ErrInvalidRecord, "a %s is a JSON object, not %s", what, kindOf(value))
	}
	fields{members: members, fault: &fault, options: options}.readAll(read)
	return fault
}

func (f fields) readAll(read func(fields)) {
	noEarlierFault := *f.fault == nil
	read(f)
	if len(f.members) == 0 || !noEarlierFault {
		return
	}
	unknown := quote(f.path + slices.Min(slices.Collect(maps.Keys(f.members))))
	// A misspelt field is both missing and unknown, so the reason names both.
	if refusal, ok := (*f.fault).(*Refusal); !ok { //nolint:errorlint // only this file sets the fault
		*f.fault = refuse(ErrInvalidRecord, "unknown field %s", unknown)
	} else if strings.HasSuffix(refusal.Reason, isMissing) {
		refusal.Reason += "; unknown field " + unknown
	}
}

const isMissing = "is missing"

func (f fields) fail(name, format string, args ...any) {
	if *f.fault == nil {
		*f.fault = refuse(ErrInvalidRecord, "field %s %s", quote(f.path+name), fmt.Sprintf(format, args...))
	}
}

func (f fields) has(name string) bool {
	_, present := f.members[name]
	return present
}

// take removes a required field of the given JSON kind.
func take[T any](f fields, name, kind string) (T, bool) {
	value, present := f.members[name]
	delete(f.members, name)
	typed, ok := value.(T)
	if !present {
		f.fail(name, isMissing)
	} else if !ok {
		f.fail(name, "must be %s, not %s", kind, kindOf(value))
	}
	return typed, ok
}

func (f fields) text(name string) string {
	text, ok := take[string](f, name, "text")
	if ok && !IsText(text) {
		f.fail(name, "must have 1 to %d characters, not %d", MaxTextRunes, utf8.RuneCountInString(text))
	}
	return text
}

// IsText reports whether s may be an id or a name: 1 to 256 code points of valid UTF-8.
func IsText(s string) bool {
	return s != "" && (len(s) <= MaxTextRunes || utf8.RuneCountInString(s) <= MaxTextRunes) && utf8.ValidString(s)
}

func (f fields) optionalText(name string) string {
	if !f.has(name) {
		return ""
	}
	return f.text(name)
}

func (f fields) optionalHex(name string, length int) string {
	text := f.optionalText(name)
	if text != "" && (len(text) != length || strings.Trim(text, "0123456789abcdef") != "") {
		f.fail(name, "must be %d lower-case hex digits", length)
	}
	return text
}

func choice[T ~string](f fields, name string, allowed ...T) T {
	text := T(f.text(name))
	if !slices.Contains(allowed, text) {
		f.fail(name, "must be one of %q, not %s", slices.Clone(allowed), quote(string(text)))
	}
	return text
}

func (f fields) flag(name string) bool {
	flag, _ := take[bool](f, name, "true or false")
	return flag
}

func (f fields) quantity(name string) Quantity {
	if number, ok := f.members[name].(int64); ok && number >= 0 {
		f.fail(name, `is a quantity, so it is written in quotes: "%d", not %d`, number, number)
	}
	digits, ok := take[string](f, name, "a quantity in quotes")
	quantity, valid := parseQuantity(digits)
	if ok && !valid {
		f.fail(name, "is %s, not a quantity: %s", quote(digits), quantityForm)
	}
	return quantity
}

func (f fields) set(name string) []string {
	elements, _ := take[[]any](f, name, "an array of texts")
	if len(elements) > MaxSetMembers {
		f.fail(name, "has %d members; the limit is %d", len(elements), MaxSetMembers)
		return nil
	}
	set := make([]string, len(elements))
	seen := make(map[string]bool, len(elements))
	for i, element := range elements {
		set[i], _ = element.(string)
		if !IsText(set[i]) {
			f.fail(fmt.Sprintf("%s[%d]", name, i), "must be text of 1 to %d characters", MaxTextRunes)
		} else if seen[set[i]] {
			f.fail(name, "lists %q twice", set[i])
		}
		seen[set[i]] = true
	}
	return set
}

func (f fields) object(name string) Object {
	members, _ := take[map[string]any](f, name, "an object")
	return objectOf(members)
}

func (f fields) record(name string, read func(fields)) {
	if members, ok := take[map[string]any](f, name, "an object"); ok {
		f.path, f.members = f.path+name+".", members
		f.readAll(read)
	}
}

func kindOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "an array"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case nil:
		return "null"
	default:
		return "a number"
	}
}
