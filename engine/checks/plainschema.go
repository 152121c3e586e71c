package checks

import "slices"

// plainSchema is a schema of nothing but types, required fields, properties and
// items. It accepts a valid payload without allocating. It only ever says yes:
// whatever it does not accept goes to the full validator.
type plainSchema struct {
	typeName   string // empty for any
	properties []plainProperty
	closed     bool
	items      *plainSchema
}

type plainProperty struct {
	name     string
	required bool
	schema   *plainSchema
}

// newPlainSchema returns nil unless the document, a valid schema, is plain.
func newPlainSchema(document any) *plainSchema {
	keywords, ok := document.(map[string]any)
	if !ok {
		return nil
	}
	var s plainSchema
	for keyword, value := range keywords {
		switch keyword {
		case "title", "description", "$comment", "default", "examples", "required", "properties":
		case "type":
			s.typeName, ok = value.(string)
		case "additionalProperties":
			var open bool
			open, ok = value.(bool)
			s.closed = !open
		case "items":
			s.items = newPlainSchema(value)
			ok = s.items != nil
		default:
			ok = false
		}
		if !ok {
			return nil
		}
	}
	required, _ := keywords["required"].([]any)
	properties, _ := keywords["properties"].(map[string]any)
	for name, document := range properties {
		property := plainProperty{name, slices.Contains(required, any(name)), newPlainSchema(document)}
		if property.schema == nil {
			return nil
		}
		s.properties = append(s.properties, property)
	}
	for _, name := range required {
		if name, _ := name.(string); properties[name] == nil {
			return nil
		}
	}
	return &s
}

func (s *plainSchema) accepts(value any) bool {
	switch value := value.(type) {
	case nil:
		return s.allows("null")
	case bool:
		return s.allows("boolean")
	case string:
		return s.allows("string")
	case int64:
		return s.allows("number") || s.allows("integer")
	case float64:
		return s.allows("number")
	case []any:
		return s.allows("array") && s.acceptsElements(value)
	case map[string]any:
		return s.allows("object") && s.acceptsMembers(value)
	}
	return false
}

func (s *plainSchema) allows(typeName string) bool {
	return s.typeName == typeName || s.typeName == ""
}

func (s *plainSchema) acceptsElements(array []any) bool {
	return s.items == nil || !slices.ContainsFunc(array, func(element any) bool { return !s.items.accepts(element) })
}

func (s *plainSchema) acceptsMembers(object map[string]any) bool {
	listed := 0
	for _, property := range s.properties {
		member, present := object[property.name]
		switch {
		case present && property.schema.accepts(member):
			listed++
		case present || property.required:
			return false
		}
	}
	return !s.closed || listed == len(object)
}
