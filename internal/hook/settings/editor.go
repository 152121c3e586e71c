package settings

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// An editor changes {"hooks": {EVENT: [{"hooks": [HANDLER]}]}}, in the file's own layout.
type editor struct {
	newline, indent string
	ours            func(command string) bool
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)"`)

func newEditor(text []byte, ours func(string) bool) editor {
	e := editor{newline: "\n", indent: "  ", ours: ours}
	if bytes.Contains(text, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	if match := firstIndent.FindSubmatch(text); match != nil {
		e.indent = string(match[1])
	}
	return e
}

func (e editor) set(root *hujson.Value, hooks []Hook) error {
	if root.Value.Kind() != '{' {
		return errors.New("it is not a JSON object")
	}
	placed := map[*hujson.Object]bool{}
	for _, hook := range hooks {
		events, err := e.member(root, 1, "hooks", &hujson.Object{})
		if err != nil {
			return err
		}
		groups, err := e.member(events, 2, hook.Event, &hujson.Array{})
		if err != nil {
			return err
		}
		group, err := e.place(groups, hook.Handler)
		if err != nil {
			return err
		}
		placed[group] = true
	}
	prune(root, func(name string, events *hujson.Value) bool {
		return name == "hooks" && prune(events, func(_ string, groups *hujson.Value) bool {
			return prune(groups, func(_ string, group *hujson.Value) bool {
				object, _ := group.Value.(*hujson.Object)
				return !placed[object] && prune(group.Find("/hooks"), func(_ string, handler *hujson.Value) bool { return e.isOurs(handler) })
			})
		})
	})
	return nil
}

func (e editor) isOurs(handler *hujson.Value) bool {
	if handler == nil || handler.Find("/command") == nil {
		return false
	}
	command, ok := handler.Find("/command").Value.(hujson.Literal)
	return ok && e.ours(command.String())
}

// member finds or adds an object's member.
func (e editor) member(object *hujson.Value, depth int, name string, empty hujson.ValueTrimmed) (*hujson.Value, error) {
	if object.Find("/"+name) == nil {
		o := object.Value.(*hujson.Object)
		o.Members = append(o.Members, hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: e.openLine(&o.AfterExtra, depth), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty},
		})
	}
	found := object.Find("/" + name)
	if found.Value.Kind() != empty.Kind() {
		return nil, fmt.Errorf("the value of %q must start with %c", name, empty.Kind())
	}
	return found, nil
}

// place puts a handler where ours already is, since Codex trusts each hook by its position, or else last.
func (e editor) place(groups *hujson.Value, handler Handler) (*hujson.Object, error) {
	const depth = 3
	text, err := json.Marshal(map[string][]Handler{"hooks": {handler}}, jsontext.WithIndent(e.indent), jsontext.WithIndentPrefix(strings.Repeat(e.indent, depth)))
	if err != nil {
		return nil, err
	}
	group, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(e.newline)))
	if err != nil {
		return nil, err
	}
	list := groups.Value.(*hujson.Array)
	i := slices.IndexFunc(list.Elements, func(other hujson.Value) bool {
		return e.isOurs(other.Find("/hooks/0")) && other.Find("/hooks/1") == nil
	})
	if i < 0 {
		i, list.Elements = len(list.Elements), append(list.Elements, hujson.Value{BeforeExtra: e.openLine(&list.AfterExtra, depth), Value: group.Value})
	} else if canonical(list.Elements[i]) != canonical(group) {
		list.Elements[i].Value = group.Value
	}
	return list.Elements[i].Value.(*hujson.Object), nil
}

// canonical is the same for a value that a client has saved again in its own layout.
func canonical(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	text := jsontext.Value(value.Pack())
	_ = text.Canonicalize() // Text that has no canonical form is compared as it is.
	return string(text)
}

// openLine returns what goes before a new last item. Comments at the container's end stay with the item before it.
func (e editor) openLine(closing *hujson.Extra, depth int) hujson.Extra {
	comments := bytes.TrimRight(*closing, " \t\r\n")
	if *closing = (*closing)[len(comments):]; !bytes.Contains(*closing, []byte("\n")) {
		*closing = hujson.Extra(e.newline + strings.Repeat(e.indent, depth-1))
	}
	return hujson.Extra(string(comments) + e.newline + strings.Repeat(e.indent, depth))
}

// prune removes the chosen items of an object or an array, and reports whether that left nothing, not even a comment.
func prune(container *hujson.Value, chosen func(name string, item *hujson.Value) bool) (emptied bool) {
	if container == nil {
		return false
	}
	var closing *hujson.Extra
	removed := false
	switch c := container.Value.(type) {
	case *hujson.Object:
		closing = &c.AfterExtra
		c.Members, removed = without(c.Members, closing, func(m *hujson.ObjectMember) (*hujson.Extra, bool) {
			return &m.Name.BeforeExtra, chosen(m.Name.Value.(hujson.Literal).String(), &m.Value)
		})
	case *hujson.Array:
		closing = &c.AfterExtra
		c.Elements, removed = without(c.Elements, closing, func(v *hujson.Value) (*hujson.Extra, bool) { return &v.BeforeExtra, chosen("", v) })
	}
	if !removed {
		return false
	}
	if last := lastOf(container); last != nil {
		// Anything after the last item would be written with a comma.
		*closing, last.AfterExtra = slices.Concat(last.AfterExtra, *closing), nil
	} else if len(bytes.TrimSpace(*closing)) == 0 {
		*closing, emptied = nil, true
	}
	return emptied
}

// without returns the items that inspect does not remove. The comments before a removed item go to what follows it.
func without[T any](items []T, closing *hujson.Extra, inspect func(*T) (before *hujson.Extra, remove bool)) (kept []T, removed bool) {
	var carried hujson.Extra
	for _, item := range items {
		before, remove := inspect(&item)
		if *before, carried = joined(carried, *before), nil; remove {
			carried, removed = *before, true
		} else {
			kept = append(kept, item)
		}
	}
	*closing = joined(carried, *closing)
	return kept, removed
}

// joined joins two runs of comments and white space, without leaving a blank line between them.
func joined(first, second hujson.Extra) hujson.Extra {
	if bytes.HasPrefix(second, []byte("\n")) || bytes.HasPrefix(second, []byte("\r\n")) {
		first = bytes.TrimRight(first, " \t\r\n")
	}
	return slices.Concat(first, second)
}

func lastOf(container *hujson.Value) *hujson.Value {
	switch c := container.Value.(type) {
	case *hujson.Object:
		if len(c.Members) > 0 {
			return &c.Members[len(c.Members)-1].Value
		}
	case *hujson.Array:
		if len(c.Elements) > 0 {
			return &c.Elements[len(c.Elements)-1]
		}
	}
	return nil
}
