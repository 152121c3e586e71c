package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// A field is a value in a payload that holds no other, with the path to it.
type field struct {
	path  string
	value any
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

// fieldsOf lists fields in the order of their keys. It abridges paths on the way down, so a long key is not copied for all that is under it.
func fieldsOf(payload finite.Object) (fields []field) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		path = abridged(path, nameWidth)
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			name := key
			if !plainKey.MatchString(key) {
				name = jsonText(key)
			}
			walk(strings.TrimPrefix(path+"."+name, "."), object[key])
		}
		for i, item := range array {
			walk(fmt.Sprintf("%s[%d]", path, i), item)
		}
		if len(object)+len(array) == 0 && path != "" {
			fields = append(fields, field{path, value})
		}
	}
	walk("", payload.Value())
	return fields
}

func jsonText(value any) string {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // It came from JSON.
	return string(text)
}

// String cuts a string before it quotes it, so that no part of it can pass for another field.
func (f field) String() string {
	if text, ok := f.value.(string); ok {
		return f.path + "=" + jsonText(abridged(text, nameWidth))
	}
	return f.path + "=" + jsonText(f.value)
}

// rank puts first the "input" that a hook's payload has, since that is what the agent asked for, and last what is empty.
func (f field) rank() int {
	switch f.value.(type) {
	case []any, map[string]any:
		return 2
	}
	if strings.HasPrefix(f.path, "input.") {
		return 0
	}
	return 1
}

// fieldsText shows as many fields as fit on a line. Within a rank it prefers short ones, since they name what a call acts on.
func fieldsText(fields []field) string {
	texts, order := make([]string, len(fields)), make([]int, len(fields))
	for i, f := range fields {
		texts[i], order[i] = f.String(), i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(fields[a].rank(), fields[b].rank()), cmp.Compare(len(texts[a]), len(texts[b])))
	})
	fit := 0
	for width := 0; fit < len(order) && width < textWidth; fit++ {
		width += utf8.RuneCountInString(texts[order[fit]]) + 1
	}
	var shown []string
	for _, i := range slices.Sorted(slices.Values(order[:fit])) {
		shown = append(shown, texts[i])
	}
	if fit < len(fields) {
		shown = append(shown, fmt.Sprintf("…%d more", len(fields)-fit))
	}
	return strings.Join(shown, " ")
}

// payloadText shows a payload on one line. One that is not shown whole ends with a digest, to tell it from others.
func payloadText(payload finite.Object) string {
	text := fieldsText(fieldsOf(payload))
	if strings.Contains(text, "…") {
		text += fmt.Sprintf(" #%.4x", sha256.Sum256(payload.Bytes()))
	}
	return text
}

// differenceText says what another payload has in the place of this one's.
func differenceText(this, other finite.Object) string {
	if this.String() == other.String() {
		return "the same payload"
	}
	here := map[string]string{}
	for _, f := range fieldsOf(this) {
		here[f.path] = jsonText(f.value)
	}
	changed := slices.DeleteFunc(fieldsOf(other), func(f field) bool {
		defer delete(here, f.path)
		return here[f.path] == jsonText(f.value)
	})
	var parts []string
	if len(changed) > 0 {
		parts = append(parts, "it has "+fieldsText(changed))
	}
	if len(here) > 0 {
		parts = append(parts, "it lacks "+abridged(strings.Join(slices.Sorted(maps.Keys(here)), " "), textWidth))
	}
	return cmp.Or(strings.Join(parts, "; "), "another payload")
}
