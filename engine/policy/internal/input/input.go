// Package input describes Rego's input once, and derives from that its value, its
// schema and the memo's key.
package input

import (
	"reflect"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A Field is one part of the input, and the way to it from its parent. The same
// fields give Rego's input, the memo's key and the schema, so they cannot differ.
type Field struct {
	name string
	key  *ast.Term
	// get returns the zero Value where the field is absent.
	get    func(parent reflect.Value) reflect.Value
	Shape  Shape
	fields []*Field // of a record

	// Optional says that the field can be absent from its record.
	Optional bool
	// Commands has, for a field of a command, the types that have it, and whether they always do.
	Commands map[string]bool
	// Values are all that a text can be, if they are few.
	Values []string
}

// A Shape is the type of a field.
type Shape uint8

// The shapes of fields.
const (
	RecordShape Shape = iota
	TextShape
	TextsShape
	QuantityShape
	IntegerShape
	FlagShape
	LabelsShape // texts by name
	JSONShape   // a payload, or a value in one
)

var commandTypes = []finite.Command{
	&finite.StartRun{}, &finite.ContinueRun{}, &finite.ActivatePlan{}, &finite.SetMissionState{}, &finite.IssueGrant{},
	&finite.RevokeGrant{}, &finite.Approve{}, &finite.WithdrawApproval{}, &finite.Admit{}, &finite.Retry{},
	&finite.Dispatch{}, &finite.Settle{}, &finite.Wait{}, &finite.Resume{}, &finite.Join{}, &finite.Transition{},
	&finite.Verify{}, &finite.Accept{}, &finite.Invalidate{}, &finite.AmendMission{},
}

// Root describes the input, starting from an engine.Query.
var Root = queryField()

func queryField() *Field {
	query := reflect.TypeFor[engine.Query]()
	root := &Field{}
	for _, name := range []string{"Principal", "Requester", "Mission", "Run", "Action", "Grant", "ParentGrant", "Requirement", "Approvers", "Now"} {
		root.fields = append(root.fields, memberField(query, name))
	}
	action := root.Child("action").get
	for _, name := range []string{"Subject", "Amount"} {
		f := memberField(query, name)
		always := f.get
		f.Optional = true
		f.get = func(query reflect.Value) reflect.Value {
			if !action(query).IsValid() {
				return reflect.Value{}
			}
			return always(query)
		}
		root.fields = append(root.fields, f)
	}
	proposal := reflect.TypeFor[engine.Proposal]()
	proposed := newField("proposed", RecordShape, structMember(query, "Proposed"))
	proposed.Optional = true
	proposed.fields = []*Field{commandField(proposal, proposedType, proposableTypes), memberField(proposal, "Document")}
	root.fields = append(root.fields, commandField(query, structMember(query, "Type"), CommandNames()), proposed, factsField())
	return root
}

func proposedType(proposal reflect.Value) reflect.Value {
	command := proposal.Addr().Interface().(*engine.Proposal).Command
	if command == nil {
		return reflect.Value{}
	}
	return reflect.ValueOf(command.Type())
}

// commandField returns the Command of a holder as one record, with the fields of every type of command.
func commandField(holder reflect.Type, getType func(reflect.Value) reflect.Value, types []string) *Field {
	command := newField("command", RecordShape, func(holder reflect.Value) reflect.Value { return holder })
	command.fields = []*Field{newField("type", TextShape, getType)}
	command.fields[0].Values = types
	getCommand := structMember(holder, "Command")
	getters := map[string]map[reflect.Type]func(reflect.Value) reflect.Value{}
	for _, example := range commandTypes {
		commandType := reflect.TypeOf(example).Elem()
		for _, f := range structFields(commandType) {
			byType := getters[f.name]
			if byType == nil {
				byType = map[reflect.Type]func(reflect.Value) reflect.Value{}
				getters[f.name] = byType
				f.Commands = map[string]bool{}
				command.fields = append(command.fields, f)
			}
			command.Child(f.name).Commands[example.Type()] = !f.Optional
			byType[commandType] = f.get
			f.get = func(holder reflect.Value) reflect.Value {
				if sent := getCommand(holder); sent.IsValid() {
					if get := byType[sent.Type()]; get != nil {
						return get(sent)
					}
				}
				return reflect.Value{}
			}
		}
	}
	return command
}

// structFields returns a struct's fields without the embedded ones, which are a command's context and verdict.
func structFields(record reflect.Type) (fields []*Field) {
	for member := range record.Fields() {
		if !member.Anonymous && member.IsExported() {
			fields = append(fields, memberField(record, member.Name))
		}
	}
	return fields
}

// memberField returns the field for one member of a struct, under its JSON name.
func memberField(record reflect.Type, goName string) *Field {
	member, _ := record.FieldByName(goName)
	name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
	if name == "" {
		name = strings.ToLower(goName[:1]) + strings.Replace(goName, "ID", "Id", 1)[1:]
	}
	f := newField(name, RecordShape, structMember(record, goName))
	f.Optional = member.Type.Kind() == reflect.Pointer || strings.HasSuffix(member.Tag.Get("json"), ",omitzero")
	f.Values = enums[member.Type]
	switch memberType := member.Type; {
	case memberType == reflect.TypeFor[finite.Quantity](), memberType == reflect.TypeFor[*finite.Quantity]():
		f.Shape = QuantityShape
	case memberType == reflect.TypeFor[finite.Object]():
		object := f.get
		f.Shape, f.get = JSONShape, func(parent reflect.Value) reflect.Value {
			return reflect.ValueOf(object(parent).Addr().Interface().(*finite.Object).Value())
		}
	case memberType.Kind() == reflect.Struct:
		f.fields = structFields(memberType)
	case memberType.Kind() == reflect.Pointer:
		f.fields = structFields(memberType.Elem())
	default:
		f.Shape = map[reflect.Kind]Shape{
			reflect.String: TextShape, reflect.Slice: TextsShape, reflect.Int: IntegerShape, reflect.Bool: FlagShape, reflect.Map: LabelsShape,
		}[memberType.Kind()]
	}
	return f
}

// structMember returns a getter that follows pointers and honours omitzero.
func structMember(record reflect.Type, goName string) func(reflect.Value) reflect.Value {
	member, _ := record.FieldByName(goName)
	index := member.Index[0]
	switch {
	case member.Type.Kind() == reflect.Pointer:
		return func(parent reflect.Value) reflect.Value { return parent.Field(index).Elem() }
	case member.Type.Kind() == reflect.Interface:
		return func(parent reflect.Value) reflect.Value { return reflect.Indirect(parent.Field(index).Elem()) }
	case strings.HasSuffix(member.Tag.Get("json"), ",omitzero"):
		return func(parent reflect.Value) reflect.Value {
			if value := parent.Field(index); !value.IsZero() {
				return value
			}
			return reflect.Value{}
		}
	}
	return func(parent reflect.Value) reflect.Value { return parent.Field(index) }
}

func newField(name string, shape Shape, get func(reflect.Value) reflect.Value) *Field {
	return &Field{name: name, key: ast.StringTerm(name), Shape: shape, get: get}
}

// Child returns the field with a name, or nil if f can have none.
func (f *Field) Child(name string) *Field {
	switch f.Shape {
	case JSONShape:
		return newField(name, JSONShape, func(parent reflect.Value) reflect.Value {
			object, _ := parent.Interface().(map[string]any)
			if member, present := object[name]; member != nil || !present {
				return reflect.ValueOf(member)
			}
			return jsonNull
		})
	case LabelsShape:
		label := newField(name, TextShape, func(parent reflect.Value) reflect.Value {
			return parent.MapIndex(reflect.ValueOf(name))
		})
		label.Values = f.Values
		return label
	default:
		if i := slices.IndexFunc(f.fields, func(child *Field) bool { return child.name == name }); i >= 0 {
			return f.fields[i]
		}
		return nil
	}
}

// jsonNull stands for null, since the zero Value means absent.
var jsonNull = reflect.ValueOf(ast.Null{})

// Only returns f cut down to the paths. An empty path keeps all of it.
func (f *Field) Only(paths [][]string) *Field {
	rests := map[string][][]string{}
	var names []string
	for _, path := range paths {
		if len(path) == 0 {
			return f
		}
		if rests[path[0]] == nil {
			names = append(names, path[0])
		}
		rests[path[0]] = append(rests[path[0]], path[1:])
	}
	part := newField(f.name, RecordShape, f.get)
	for _, name := range names {
		if child := f.Child(name); child != nil {
			part.fields = append(part.fields, child.Only(rests[name]))
		}
	}
	return part
}

// Filter makes the JSON value at a path whatever keep leaves of it. f must have come from [Field.Only].
func (f *Field) Filter(path []string, keep func(value any) any) {
	for _, name := range path {
		f = f.Child(name)
	}
	whole := f.get
	f.Shape, f.fields, f.get = JSONShape, nil, func(parent reflect.Value) reflect.Value {
		return reflect.ValueOf(keep(whole(parent).Interface()))
	}
}

// Schema returns the field's closed JSON Schema.
func (f *Field) Schema() map[string]any {
	text := map[string]any{"type": "string"}
	switch f.Shape {
	case TextShape:
		return text
	case TextsShape:
		return map[string]any{"type": "array", "items": text}
	case QuantityShape, IntegerShape:
		return map[string]any{"type": "integer"}
	case FlagShape:
		return map[string]any{"type": "boolean"}
	case LabelsShape:
		return map[string]any{"type": "object", "additionalProperties": text}
	case JSONShape:
		return map[string]any{"type": "object"}
	default:
		properties := map[string]any{}
		for _, child := range f.fields {
			properties[child.name] = child.Schema()
		}
		return map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	}
}

// CommandNames returns the values of input.command.type.
func CommandNames() []string {
	names := []string{engine.TypeCreateMission, engine.TypeRead, engine.TypePropose, engine.TypeReject, engine.TypeClearFact}
	for _, command := range commandTypes {
		names = append(names, command.Type())
	}
	return names
}

// Overlaps reports whether path is inside one of the dotted paths, or holds one.
func Overlaps(path []string, dotted ...string) bool {
	return slices.ContainsFunc(dotted, func(other string) bool {
		keys := strings.Split(other, ".")
		shared := min(len(path), len(keys))
		return slices.Equal(path[:shared], keys[:shared])
	})
}

// PayloadPaths are the places in the input that hold the payload and the preconditions, whose keys the caller
// chooses.
var PayloadPaths = [][]string{
	{"action", "payload"}, {"action", "preconditions"}, {"command", "action", "payload"}, {"command", "action", "preconditions"},
}
