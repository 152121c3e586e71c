package checks

import (
	"maps"
	"slices"
	"strconv"
)

var (
	// exclusiveKeys may come from only one of a capability's entries. The other keys add up.
	exclusiveKeys = []string{"cost", "identity", "repeatable", "schema", "standing"}
	entryKeys     = slices.Sorted(slices.Values(append([]string{"capabilities", "limits", "paths", "remember", "rules"}, exclusiveKeys...)))
)

// An entry is a member of the checks document: a capability's own, or one that several share.
type entry struct {
	path   []string
	record map[string]any
	// served holds, for each capability, where its "paths" may be written.
	served map[string]place
	forAll bool
	schema *schema
	// capabilities and resources are the values that the variables of those names can have.
	capabilities, resources *shape
}

// A place is a record in the checks document.
type place struct {
	path   []string
	record map[string]any
}

func (c *compiler) entry(key string, value any) *entry {
	e := &entry{path: []string{key}}
	e.record = c.record(value, e.path, entryKeys...)
	e.served = map[string]place{key: {e.path, e.record}}
	if key == unlisted {
		c.fail(e.path, "an entry needs a name")
	}
	if listed, shared := e.record["capabilities"]; shared {
		if e.forAll = listed == "*"; e.forAll {
			e.served = map[string]place{}
		} else {
			e.served = c.served(listed, extend(e.path, "capabilities"))
		}
		if _, present := e.record["paths"]; present {
			c.fail(extend(e.path, "paths"), `in a shared entry each capability names its own, as in "capabilities": {"read": {"paths": "payload.path"}}`)
		}
	}
	if document, ok := member[map[string]any](c, e.record, e.path, "schema", "object"); ok {
		var mistakes []*Error
		e.schema, mistakes = compileSchema(document, extend(e.path, "schema"))
		for _, mistake := range mistakes {
			c.fail(mistake.Path, "%s", mistake.Cause)
		}
	}
	return e
}

// unlisted stands for any capability that neither the checks nor the permissions name.
const unlisted = ""

// entriesByCapability returns each capability's entries, and completes what the entries know of their capabilities.
func (c *compiler) entriesByCapability(entries []*entry) map[string][]*entry {
	byName := map[string][]*entry{unlisted: nil}
	for name := range c.config.Resources {
		byName[name] = nil
	}
	for _, e := range entries {
		for name := range e.served {
			byName[name] = nil
		}
	}
	for _, e := range entries {
		if e.forAll {
			for name := range byName {
				e.served[name] = place{}
			}
		}
		var resources []*shape
		for _, name := range e.names() {
			resources = append(resources, oneOf(c.config.Resources[name]...))
			if len(c.config.Resources[name]) == 0 {
				resources = append(resources, anyString)
			}
		}
		e.capabilities, e.resources = oneOf(e.names()...), either(resources...)
		if e.forAll && len(c.config.Resources) == 0 {
			e.capabilities, e.resources = anyString, anyString
		}
		for name := range e.served {
			byName[name] = append(byName[name], e)
		}
	}
	return byName
}

func (e *entry) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.served)), func(name string) bool { return name == unlisted })
}

func (c *compiler) served(listed any, path []string) map[string]place {
	served := map[string]place{}
	switch listed := listed.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(listed)) {
			served[name] = place{extend(path, name), c.record(listed[name], extend(path, name), "paths")}
		}
	case []any:
		for i, value := range listed {
			name, ok := value.(string)
			if _, repeated := served[name]; !ok || repeated || name == unlisted {
				c.fail(extend(path, strconv.Itoa(i)), "must be the name of a capability that is not yet in the list")
				continue
			}
			served[name] = place{}
		}
	}
	if len(served) == 0 {
		c.fail(path, `must name the capabilities that the entry serves, as in ["read"] or {"read": {"paths": "payload.path"}}, or be "*" for all`)
	}
	return served
}

// checkExclusiveKeys refuses a key that two of a capability's entries have.
func (c *compiler) checkExclusiveKeys(name string, entries []*entry) {
	for _, key := range exclusiveKeys {
		var first *entry
		for _, e := range entries {
			if _, present := e.record[key]; present && first == nil {
				first = e
			} else if present {
				c.fail(extend(e.path, key), "the capability %q also has %q in the entry %q; keep one", name, key, first.path[0])
			}
		}
	}
}
