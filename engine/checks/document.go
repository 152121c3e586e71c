package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/typed"
)

// This file reads the members of the checks document that are not CEL.

func (c *compiler) record(value any, path []string, keys ...string) map[string]any {
	record, ok := value.(map[string]any)
	if !ok {
		c.fail(path, "must be of type object")
	}
	for _, key := range slices.Sorted(maps.Keys(record)) {
		if !slices.Contains(keys, key) {
			c.fail(extend(path, key), "unknown key; use one of %s", strings.Join(keys, ", "))
		}
	}
	return record
}

// member returns an optional member of a record, and whether it is there and of its type.
func member[T any](c *compiler, record map[string]any, path []string, key, typeName string) (T, bool) {
	value, present := record[key]
	typed, ok := value.(T)
	if present && !ok {
		c.fail(extend(path, key), "must be of type %s", typeName)
	}
	return typed, ok
}

// eachOf visits the members of an optional list.
func (c *compiler) eachOf(in place, key string, visit func(value any, path []string)) {
	list, _ := member[[]any](c, in.record, in.path, key, "array")
	for i, value := range list {
		visit(value, extend(in.path, key, strconv.Itoa(i)))
	}
}

var hints = map[string]string{
	"on":    `: "begin" for a fact that restricts, or "applied" for one that permits`,
	"scope": `: "run", "requester" or "mission"`,
}

func (c *compiler) requireKeys(in place, keys ...string) {
	for _, key := range keys {
		if _, present := in.record[key]; !present && in.record != nil {
			c.fail(in.path, "needs %q%s", key, hints[key])
		}
	}
}

// choice returns "" unless the member is one of the allowed strings.
func (c *compiler) choice(in place, key string, allowed ...string) string {
	chosen, ok := member[string](c, in.record, in.path, key, "string")
	if ok && !slices.Contains(allowed, chosen) {
		c.fail(extend(in.path, key), "is %.40q; %s", chosen, choices(allowed))
		return ""
	}
	return chosen
}

// memoryName returns "" unless the member can name a limit or a fact.
func (c *compiler) memoryName(in place, key string) string {
	name, ok := member[string](c, in.record, in.path, key, "string")
	if ok && (!finite.IsText(name) || strings.ContainsFunc(name, unicode.IsControl)) {
		c.fail(extend(in.path, key), "must be a name of 1 to %d characters, on one line", finite.MaxTextRunes)
		return ""
	}
	return name
}

// duration reads an optional duration, rounded up to milliseconds.
func (c *compiler) duration(in place, key string) engine.Span {
	text, ok := member[string](c, in.record, in.path, key, `string, such as "24h"`)
	if !ok {
		return 0
	}
	total, ok := typed.Duration(text)
	if !ok || total >= 100*365*24*time.Hour {
		c.fail(extend(in.path, key), `%.40q is not a duration above zero and under 100 years; write one such as "90s", "30m", "24h" or "7d"`, text)
		return 0
	}
	return engine.Span((total + time.Millisecond - 1) / time.Millisecond)
}

// elseRequirement returns the requirement under "else", or nil.
func (c *compiler) elseRequirement(in place) *approvers.Requirement {
	value, present := in.record["else"]
	if !present {
		return nil
	}
	requirement, err := ParseRequirement(value)
	if err != nil {
		c.fail(extend(in.path, "else"), "%v", err)
	}
	return &requirement
}

// ParseRequirement reads {"name": …, "version": …, "quorum": …}, decoded as for
// [Compile]. The two numbers default to 1.
func ParseRequirement(value any) (approvers.Requirement, error) {
	record, _ := value.(map[string]any)
	name, _ := record["name"].(string)
	if !finite.IsText(name) {
		return approvers.Requirement{}, fmt.Errorf(`must be an object with a "name" of 1 to %d characters`, finite.MaxTextRunes)
	}
	requirement := approvers.Requirement{Name: name, Version: 1, Quorum: 1}
	counts := map[string]*int{"version": &requirement.Version, "quorum": &requirement.Quorum}
	for _, key := range slices.Sorted(maps.Keys(record)) {
		if key == "name" {
			continue
		}
		if counts[key] == nil {
			return approvers.Requirement{}, fmt.Errorf("has the unknown key %.50q; use one of name, quorum, version", key)
		}
		number, _ := record[key].(json.Number)
		count, ok := countOf(number)
		*counts[key] = count
		if !ok {
			return approvers.Requirement{}, fmt.Errorf("must have a %s that is a whole number from 1 to %d", key, math.MaxInt32)
		}
	}
	return requirement, nil
}

func countOf(number json.Number) (count int, ok bool) {
	value, err := number.Float64()
	return int(value), err == nil && value >= 1 && value <= math.MaxInt32 && value == math.Trunc(value)
}
