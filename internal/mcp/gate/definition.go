package gate

import (
	"bytes"
	sdkjson "encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/upstream"
)

// A definition is a tool as one catalog has it.
type definition struct {
	catalog *upstream.Catalog
	// tools are the names of all the catalog's tools.
	tools  []string
	digest string
	// preconditions has three members:
	//   - definition, a digest of the whole definition, in which the order of keys and of sets does not count;
	//   - server, a digest of the server's [upstream.Identity], so that two servers of one name share no approval;
	//   - parts, short digests by which a person is told what has changed since an approval.
	//
	// format1 has the preconditions that the tool had under store format 1.
	preconditions, format1 finite.Object
}

// namedParts are the members of a definition whose change a person is told of by name.
var namedParts = []string{"description", "inputSchema", "outputSchema", "annotations"}

// definitionIn returns nil if there is no such tool. It covers every entry of that name, since any of them may be the one that runs.
func definitionIn(catalog *upstream.Catalog, name string, identity upstream.Identity) (*definition, error) {
	d := &definition{catalog: catalog}
	var written, forms []string
	members := map[string][]string{}
	for _, tool := range catalog.Tools {
		if d.tools = append(d.tools, tool.Name); tool.Name != name {
			continue
		}
		form, err := sortMembers(slices.Clone(tool.Definition))
		var entry map[string]any
		if err == nil {
			decoder := sdkjson.NewDecoder(bytes.NewReader(tool.Definition))
			decoder.UseNumber()
			err = decoder.Decode(&entry)
		}
		if err != nil {
			return nil, fmt.Errorf("the definition of %q is ambiguous: %w", name, err)
		}
		sortSchema(entry["inputSchema"], 0)
		sortSchema(entry["outputSchema"], 0)
		written, forms = append(written, form), append(forms, textOfValue(entry))
		for _, part := range namedParts {
			if value, ok := entry[part]; ok {
				members[part] = append(members[part], textOfValue(value))
			}
		}
	}
	if forms == nil {
		return nil, nil
	}
	d.digest = digestOfSet(forms)
	parts := map[string]string{}
	for part, texts := range members {
		parts[part] = strings.TrimPrefix(digestOfSet(texts), "sha256:")[:8]
	}
	for part, digest := range identity.Parts {
		parts[part] = digest[:8]
	}
	now, before := map[string]any{"definition": d.digest, "parts": parts}, map[string]any{"definition": Digest(written...)}
	if server := serverPrecondition(identity); server != "" {
		now["server"], before["server"] = server, server
	}
	d.preconditions, d.format1 = finite.MustObject(now), finite.MustObject(before)
	return d, nil
}

func digestOfSet(texts []string) string {
	return Digest(slices.Compact(slices.Sorted(slices.Values(texts)))...)
}

func serverPrecondition(identity upstream.Identity) string {
	if identity.Server == "" {
		return ""
	}
	return Digest(identity.Server, identity.Environment)
}

// sortMembers sorts each object's members. It leaves numbers as they are written, because the canonical form rounds
// large ones.
func sortMembers(text jsontext.Value) (string, error) {
	err := text.Format(jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// textOfValue encodes a value with its members sorted. It is only given values that can be encoded.
func textOfValue(value any) string {
	text, _ := sdkjson.Marshal(value)
	sorted, _ := sortMembers(text)
	return sorted
}

// maxSortedDepth bounds the work of sortSchema, which encodes a set again at each level above it.
const maxSortedDepth = 32

// sortSchema sorts the lists whose order means nothing. It follows only keywords that hold
// schemas, so a default, an example or a tuple keeps its order.
func sortSchema(value any, depth int) {
	schema, _ := value.(map[string]any)
	if depth > maxSortedDepth {
		return
	}
	for keyword, member := range schema {
		list, _ := member.([]any)
		named, _ := member.(map[string]any)
		switch keyword {
		case "enum", "required", "type":
			sortSet(list)
		case "anyOf", "oneOf", "allOf":
			sortSchemas(list, depth)
			sortSet(list)
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
			"propertyNames", "not", "if", "then", "else", "contentSchema":
			sortSchema(member, depth+1)
			sortSchemas(list, depth)
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependentRequired", "dependencies":
			for _, inner := range named {
				names, _ := inner.([]any)
				sortSchema(inner, depth+1)
				sortSet(names)
			}
		}
	}
}

func sortSchemas(schemas []any, depth int) {
	for _, schema := range schemas {
		sortSchema(schema, depth+1)
	}
}

func sortSet(set []any) {
	texts := make([]string, len(set))
	for i, member := range set {
		texts[i] = textOfValue(member)
	}
	slices.Sort(texts)
	for i, text := range texts {
		set[i] = sdkjson.RawMessage(text)
	}
}
