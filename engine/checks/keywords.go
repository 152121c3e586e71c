package checks

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// JSON Schema ignores what it does not know or cannot apply: "require" would require
// nothing. So a schema loads only if the library enforces every keyword in it.

var (
	schemaKeywords = strings.Fields(`additionalItems additionalProperties allOf anyOf contains else if items
		not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	schemaMapKeywords = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	valueKeywords     = strings.Fields(`$anchor $ref const dependentRequired enum exclusiveMaximum exclusiveMinimum format
		maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum
		multipleOf pattern required type uniqueItems`)
	// annotationKeywords are not meant to constrain.
	annotationKeywords = strings.Fields(`$comment $defs $id $schema default definitions deprecated description examples readOnly title writeOnly`)

	formats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer period regex
		relative-json-pointer semver time uri uri-reference uri-template uuid`)

	drafts = map[string]int{
		"draft-04/schema": 4, "draft-06/schema": 6, "draft-07/schema": 7, "draft/2019-09/schema": 2019, "draft/2020-12/schema": 2020, "schema": 2020,
	}
	firstDraft = map[string]int{
		"const": 6, "contains": 6, "propertyNames": 6, "if": 7, "then": 7, "else": 7,
		"$anchor": 2019, "dependentRequired": 2019, "dependentSchemas": 2019, "maxContains": 2019, "minContains": 2019,
		"unevaluatedItems": 2019, "unevaluatedProperties": 2019, "prefixItems": 2020,
	}
)

type keywordChecker struct {
	path  []string // of the schema
	draft int
	// checked holds the subschemas by their JSON pointers.
	checked  map[string]*subschema
	mistakes []*Error
}

// A subschema is as its author wrote it.
type subschema struct {
	at       []string
	keywords map[string]any
}

func checkKeywords(document map[string]any, path []string) *keywordChecker {
	c := &keywordChecker{path: path, draft: 2020, checked: map[string]*subschema{}}
	if name, ok := document["$schema"].(string); ok {
		_, name, _ = strings.Cut(strings.TrimSuffix(name, "#"), "://json-schema.org/")
		if c.draft = drafts[name]; c.draft == 0 {
			c.fail([]string{"$schema"}, "not a draft of JSON Schema; leave it out for 2020-12")
			return c
		}
	}
	c.check(document, nil)
	return c
}

func (c *keywordChecker) fail(at []string, cause string) {
	c.mistakes = append(c.mistakes, &Error{extend(c.path, at...), cause})
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (c *keywordChecker) check(document any, at []string) {
	if list, ok := document.([]any); ok {
		for i, element := range list {
			c.check(element, extend(at, strconv.Itoa(i)))
		}
		return
	}
	pointer := ""
	for _, key := range at {
		pointer += "/" + pointerEscapes.Replace(key)
	}
	keywords, _ := document.(map[string]any)
	c.checked[pointer] = &subschema{at, keywords}
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		switch cause := c.mistake(keywords, keyword); {
		case cause != "":
			c.fail(extend(at, keyword), cause)
		case keyword == "$schema" && at != nil:
			c.fail(extend(at, keyword), "a schema has one draft; name it only at the top")
		case slices.Contains(schemaKeywords, keyword):
			c.check(keywords[keyword], extend(at, keyword))
		case slices.Contains(schemaMapKeywords, keyword):
			members, _ := keywords[keyword].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(members)) {
				c.check(members[name], extend(at, keyword, name))
			}
		}
	}
}

// mistake says why one of a subschema's keywords would not do what it seems to, or is empty.
func (c *keywordChecker) mistake(keywords map[string]any, keyword string) string {
	switch {
	case slices.Contains(annotationKeywords, keyword) || strings.HasPrefix(keyword, "x-"):
		return ""
	case slices.Contains([]string{"$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef"}, keyword):
		return `is for extending other schemas, and a schema may refer only to itself; use "$ref"`
	case slices.Contains([]string{"$vocabulary", "contentEncoding", "contentMediaType", "contentSchema"}, keyword):
		return `has no effect; remove it, and check the text with "pattern" or a rule`
	case !slices.Contains(slices.Concat(schemaKeywords, schemaMapKeywords, valueKeywords), keyword):
		return `unknown JSON Schema keyword; start one of your own with "x-"`
	case c.draft < firstDraft[keyword]:
		return `has no effect in the draft that "$schema" names; remove "$schema" to use 2020-12`
	case c.draft < 2019 && keywords["$ref"] != nil && keyword != "$ref":
		return `has no effect beside "$ref" in the draft that "$schema" names; put the "$ref" in an "allOf", or remove "$schema" to use 2020-12`
	}
	if when := noEffectWhen(keywords, keyword); when != "" {
		return "has no effect " + when
	}
	if pattern, ok := keywords[keyword].(string); ok && keyword == "pattern" {
		return PatternMistake(pattern)
	}
	return ""
}

// noEffectWhen says what it is about a keyword's value or neighbours that leaves it nothing to do.
func noEffectWhen(keywords map[string]any, keyword string) string {
	has := func(other string) bool { return keywords[other] != nil }
	_, tuple := keywords["items"].([]any)
	format, _ := keywords["format"].(string)
	switch {
	case keyword == "format" && !slices.Contains(formats, format):
		return fmt.Sprintf(`as %q; use "pattern", or one of %s`, format, strings.Join(formats, ", "))
	case keyword == "additionalItems" && !tuple:
		return `unless "items" is a list; in 2020-12, use "prefixItems" and then "items"`
	case keyword == "if" && !has("then") && !has("else"):
		return `without "then" or "else" beside it`
	case keyword == "then" && (!has("if") || keywords["if"] == false), keyword == "else" && (!has("if") || keywords["if"] == true):
		return `without an "if" beside it that can lead to it`
	case (keyword == "minContains" || keyword == "maxContains") && !has("contains"):
		return `without "contains" beside it`
	case keyword == "unevaluatedProperties" && has("additionalProperties"):
		return `beside "additionalProperties"; keep one of the two`
	case keyword == "unevaluatedItems" && (has("items") && !tuple || has("additionalItems")):
		return `beside an "items" or "additionalItems" that takes every item; keep one of the two`
	}
	return ""
}

// sourceOf returns nil for a schema that is not among those checked.
func (c *keywordChecker) sourceOf(s *jsonschema.Schema) *subschema {
	fragment, own := strings.CutPrefix(s.Location, schemaURL+"#")
	if pointer, err := url.PathUnescape(fragment); err == nil && own {
		return c.checked[pointer]
	}
	return nil
}

// checkReferences refuses a "$ref" to what was not checked: a value such as a "default", or a metaschema.
func (c *keywordChecker) checkReferences(root *jsonschema.Schema) {
	for _, s := range subschemas(root) {
		if c.sourceOf(s) == nil {
			c.fail(nil, fmt.Sprintf(`a "$ref" leads to %q, which is none of this schema's subschemas; copy the definition into $defs`, strings.TrimPrefix(s.Location, schemaURL)))
			return
		}
	}
}
