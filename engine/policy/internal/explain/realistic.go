package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// WhyImpossible says why no real query could have a test's input, which may leave parts out. It returns "" if
// one could.
func WhyImpossible(given *ast.Term, data *document.Document) string {
	if given == nil {
		return ""
	}
	if why := whyWrongType("input", given, input.Root); why != "" {
		return why
	}
	if command, ok := textAt(given, "command", "type"); ok {
		for _, key := range given.Value.(ast.Object).Keys() {
			name := string(key.Value.(ast.String))
			if !slices.ContainsFunc(input.Forms(), func(form input.Form) bool {
				can, _ := form.Has([]string{name})
				return can && form.Type == command
			}) {
				return fmt.Sprintf("the input of %s never has input.%s", command, name)
			}
		}
	}
	return whyUnlisted(given, document.MembersAt(data.Root, "writ", "permissions"))
}

func whyWrongType(path string, term *ast.Term, field *input.Field) string {
	var want string
	switch field.Shape {
	case input.TextShape:
		text, ok := term.Value.(ast.String)
		if ok && field.Values != nil && !slices.Contains(field.Values, string(text)) {
			return fmt.Sprintf("%s is never %s", path, shortened(term.String(), maxValueRunes))
		} else if !ok {
			want = "a string"
		}
	case input.TextsShape:
		if list, ok := term.Value.(*ast.Array); !ok || list.Until(func(element *ast.Term) bool { return ast.ValueName(element.Value) != "string" }) {
			want = "an array of strings"
		}
	case input.QuantityShape, input.IntegerShape:
		if number, ok := term.Value.(ast.Number); !ok || strings.Trim(string(number), "0123456789") != "" {
			want = "a whole number"
		}
	case input.FlagShape:
		if _, ok := term.Value.(ast.Boolean); !ok {
			want = "a boolean"
		}
	case input.RecordShape, input.LabelsShape, input.JSONShape:
		object, ok := term.Value.(ast.Object)
		if !ok {
			want = "an object"
		} else if field.Shape != input.JSONShape {
			return whyWrongMember(path, object, field)
		}
	}
	if want == "" {
		return ""
	}
	return fmt.Sprintf("%s is always %s, and never %s", path, want, shortened(term.String(), maxValueRunes))
}

func whyWrongMember(path string, object ast.Object, field *input.Field) string {
	for _, key := range object.Keys() {
		name, isText := key.Value.(ast.String)
		child := field.Child(string(name))
		if child == nil || !isText {
			return fmt.Sprintf("%s has no field %s", path, key)
		}
		if why := whyWrongType(path+"."+string(name), object.Get(key), child); why != "" {
			return why
		}
	}
	return ""
}

// whyUnlisted finds a capability or a resource that the permissions, if there are any, let nobody use.
func whyUnlisted(given *ast.Term, permissions map[string]any) string {
	if len(permissions) == 0 {
		return ""
	}
	resources := slices.Concat(textsAt(given, "mission", "resources"), textsAt(given, "grant", "resources"))
	resource, onResource := textAt(given, "action", "resource")
	if onResource {
		resources = append(resources, resource)
	}
	for _, name := range resources {
		if permissions[name] == nil {
			return fmt.Sprintf("the permissions list no resource %.200q", name)
		}
	}
	capability, named := textAt(given, "action", "capability")
	if !named {
		return ""
	}
	for name := range permissions {
		if _, listed := document.Lookup(permissions, name, "capabilities", capability); listed && (!onResource || name == resource) {
			return ""
		}
	}
	if onResource {
		return fmt.Sprintf("the permissions list no capability %.200q on %.200q", capability, resource)
	}
	return fmt.Sprintf("the permissions list no capability %.200q", capability)
}

// The years 2001 to 9999 in Unix milliseconds. A time of this century in seconds, microseconds or nanoseconds is outside them.
const earliestNow, latestNow = 1_000_000_000_000, 253_402_300_799_999

// WhyUnrealisticTime says why an input's now is not a time at which a host could run, or returns "".
func WhyUnrealisticTime(given *ast.Term) string {
	now, ok := valueAt(given, "now").(ast.Number)
	if millis, whole := now.Int64(); !ok || whole && earliestNow <= millis && millis <= latestNow {
		return ""
	}
	return fmt.Sprintf("the rule reads the time, and `now` is %s, which in Unix milliseconds is no time of these days", now)
}

// RolesIn returns the roles of an input's principal and requester.
func RolesIn(given *ast.Term) []string {
	return slices.Concat(textsAt(given, "principal", "roles"), textsAt(given, "requester", "roles"))
}

// PayloadIn returns an input's capability and payload, or a nil payload unless it has both.
func PayloadIn(given *ast.Term) (capability string, payload map[string]any) {
	capability, named := textAt(given, "action", "capability")
	if value := valueAt(given, "action", "payload"); named && value != nil {
		decoded, _ := ast.JSON(value)
		payload, _ = decoded.(map[string]any)
	}
	return capability, payload
}

// WhyApprovalsIgnored says why the approvals for an input would be ignored, or returns "".
func WhyApprovalsIgnored(given *ast.Term) string {
	if command, ok := textAt(given, "command", "type"); ok && !input.IsCall(command) {
		return fmt.Sprintf("only admit, retry and dispatch wait for approvals, and the command is %s", command)
	}
	return ""
}

func valueAt(term *ast.Term, path ...string) ast.Value {
	if term = program.TermAt(term, path); term == nil {
		return nil
	}
	return term.Value
}

func textAt(term *ast.Term, path ...string) (string, bool) {
	text, ok := valueAt(term, path...).(ast.String)
	return string(text), ok
}

func textsAt(term *ast.Term, path ...string) (texts []string) {
	elements, _ := program.Elements(valueAt(term, path...))
	for _, element := range elements {
		if text, ok := element.Value.(ast.String); ok {
			texts = append(texts, string(text))
		}
	}
	return texts
}
