package oidc

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// claims is a token's payload. Errors name a claim and never quote its value,
// which is part of the credential.
type claims map[string]jsontext.Value

func (c claims) has(name string) bool {
	_, ok := c[name]
	return ok
}

// text returns "" unless the claim is a string.
func (c claims) text(path string) string {
	var text string
	if value, _ := c.find(path); value.Kind() != '"' || json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}

// isTruthy reports whether a claim is present, and neither empty, zero nor false.
func (c claims) isTruthy(path string) bool {
	value, _ := c.find(path)
	value = value.Clone()
	return value.Canonicalize() == nil && !slices.Contains([]string{"null", "false", "0", `""`, `"false"`, "[]", "{}"}, strings.ToLower(string(value)))
}

// find prefers the whole name, since names such as URLs have dots of their own.
func (c claims) find(path string) (jsontext.Value, bool) {
	if value, ok := c[path]; ok {
		return value, true
	}
	for dot := strings.LastIndexByte(path, '.'); dot >= 0; dot = strings.LastIndexByte(path[:dot], '.') {
		var nested claims
		if value := c[path[:dot]]; value.Kind() != '{' || json.Unmarshal(value, &nested) != nil {
			continue
		}
		if value, ok := nested.find(path[dot+1:]); ok {
			return value, true
		}
	}
	return nil, false
}

func (c claims) list(path string) ([]string, error) {
	value, ok := c.find(path)
	if !ok {
		return nil, nil
	}
	var one string
	if value.Kind() == '"' && json.Unmarshal(value, &one) == nil {
		return []string{one}, nil
	}
	var many []string
	if json.Unmarshal(value, &many) != nil {
		return nil, fmt.Errorf("the token's %q claim is neither a string nor a list of strings", path)
	}
	if many == nil {
		return []string{}, nil
	}
	return many, nil
}

func (c claims) scopes() ([]string, error) {
	var scopes []string
	for _, name := range []string{"scope", "scp"} {
		list, err := c.list(name)
		if err != nil {
			return nil, err
		}
		if c[name].Kind() == '"' {
			// Only a space separates scopes (RFC 6749, section 3.3).
			list = strings.FieldsFunc(list[0], func(r rune) bool { return r == ' ' })
		}
		scopes = append(scopes, list...)
	}
	return scopes, nil
}

func (c claims) date(name string) (time.Time, error) {
	const year10000 = 253402300800
	var seconds float64
	if value := c[name]; value.Kind() != '0' || json.Unmarshal(value, &seconds) != nil || seconds < 0 || seconds >= year10000 {
		return time.Time{}, fmt.Errorf("the token needs a time in Unix seconds as its %q claim", name)
	}
	return time.UnixMilli(int64(seconds * 1000)), nil
}
