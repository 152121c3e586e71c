package starter

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/local"
	"github.com/writ/writ/internal/visible"
)

// A draft is the servers' tools, in order, and the wishes.
type draft struct {
	Wishes
	servers []string
	tools   []tool
	byName  map[string][]tool
}

func newDraft(servers []Server, wishes Wishes) draft {
	d := draft{Wishes: wishes, byName: map[string][]tool{}}
	for _, server := range servers {
		d.servers = append(d.servers, server.Name)
		for _, t := range toolsOf(server) {
			d.tools, d.byName[t.name] = append(d.tools, t), append(d.byName[t.name], t)
		}
	}
	return d
}

func (d draft) readsFreely(t tool) bool  { return d.FreeReads && t.readOnly && !t.openWorld }
func (d draft) writesFreely(t tool) bool { return len(d.FreeWritesUnder) > 0 && t.paths != nil }

// allOfName reports whether something holds for a tool on every server, since checks go by its name alone.
func (d draft) allOfName(name string, holds func(tool) bool) bool {
	return !slices.ContainsFunc(d.byName[name], func(t tool) bool { return !holds(t) })
}

func (d draft) summary() (s Summary) {
	for _, server := range d.servers {
		taken := ServerTools{Server: server}
		for _, t := range d.tools {
			switch {
			case t.server != server:
			case t.readOnly && t.openWorld:
				taken.OpenReads = append(taken.OpenReads, t.name)
			case t.readOnly:
				taken.Reads = append(taken.Reads, t.name)
			case d.writesFreely(t):
				taken.Writes = append(taken.Writes, t.name)
			}
		}
		s.Servers = append(s.Servers, taken)
	}
	return s
}

func (d draft) permissions() string {
	var resources []string
	for _, server := range d.servers {
		var listed []string
		for _, t := range d.tools {
			approval := fmt.Sprintf(`, "approval": {"name": %q}`, local.Requirement)
			if d.readsFreely(t) || d.writesFreely(t) {
				approval = ""
			}
			if t.server == server {
				listed = append(listed, fmt.Sprintf("\n      %s: {\"roles\": [\"agent\"]%s}", jsonString(t.name), approval))
			}
		}
		resources = append(resources, fmt.Sprintf(resourceForm, jsonString(server), local.Requirement, strings.Join(listed, ",")))
	}
	return "{" + strings.Join(resources, ",") + "\n}\n"
}

const resourceForm = `
  %s: {
    "owners": ["owner"],
    "reviewers": {%q: ["reviewer"]},
    "capabilities": {%s
    }
  }`

func (d draft) checks() string {
	var limits []string
	if d.CallsPerHour > 0 {
		limits = append(limits, fmt.Sprintf(`{"name": "calls", "max": %d, "within": "1h"}`, d.CallsPerHour))
	}
	if d.SpendPerDay > 0 {
		limits = append(limits, fmt.Sprintf(`{"name": "spending", "sum": "amount", "max": %d, "within": "24h"}`, d.SpendPerDay))
	}
	shared := `"capabilities": "*", "standing": {"uses": 200, "for": "8h"` + d.samePaths() + "}"
	if limits != nil {
		shared += ",\n    \"limits\": [" + strings.Join(limits, ", ") + "]"
	}
	entries := []string{`"every tool": {` + shared + "}"}
	for _, name := range slices.Sorted(maps.Keys(d.byName)) {
		var keys, rules []string
		if d.allOfName(name, func(t tool) bool { return t.readOnly }) {
			keys = append(keys, `"repeatable": true`)
		}
		if d.allOfName(name, d.readsFreely) {
			keys = append(keys, `"cost": "0"`)
		}
		for _, t := range d.byName[name] {
			if d.writesFreely(t) {
				rules = append(rules, d.folderRule(t, len(rules)))
			}
		}
		if rules != nil {
			keys = append(keys, `"rules": [`+strings.Join(rules, ",\n    ")+"]")
		}
		if keys != nil {
			entries = append(entries, jsonString(name)+": {"+strings.Join(keys, ", ")+"}")
		}
	}
	return "{\n  " + strings.Join(entries, ",\n  ") + "\n}\n"
}

// samePaths binds a standing approval to a call's paths, if writes are free only in some folders.
// It names no tool, so that one can be hidden without a change here.
func (d draft) samePaths() string {
	var arguments []string
	for _, t := range d.tools {
		if d.writesFreely(t) {
			arguments = append(arguments, t.paths...)
		}
	}
	if arguments == nil {
		return ""
	}
	slices.Sort(arguments)
	return fmt.Sprintf(`, "same": "['%s'].map(key, key in payload ? payload[key] : '')"`, strings.Join(slices.Compact(arguments), "', '"))
}

// folderRule returns the rule that frees a write inside the folders. It asks for approval if the call has an unknown
// argument, names a folder itself, or has a relative path, which pathWithin alone would deny.
func (d draft) folderRule(t tool, earlier int) string {
	var paths, arguments, inside []string
	for _, name := range t.paths {
		paths = append(paths, "payload."+name)
	}
	for _, name := range t.arguments {
		arguments = append(arguments, "'"+name+"'")
	}
	for _, folder := range d.FreeWritesUnder {
		inside = append(inside, fmt.Sprintf("(p.startsWith(%s) && pathWithin(p, %[2]s) && !pathWithin(%[2]s, p))", celString(strings.TrimSuffix(folder, "/")+"/"), celString(folder)))
	}
	require := fmt.Sprintf("payload.all(k, k in [%s]) && [%s].all(p, %s)", strings.Join(arguments, ", "), strings.Join(paths, ", "), strings.Join(inside, " || "))
	name := "folder"
	if len(d.byName[t.name]) > 1 {
		name, require = fmt.Sprint(name, "-", earlier+1), "resource != "+celString(t.server)+" || ("+require+")"
	}
	return fmt.Sprintf(`{"name": %q, "else": {"name": %q}, "message": "This is not a plain change inside the free folders.",
    "require": %s}`, name, local.Requirement, jsonString(require))
}

// celString returns a CEL string.
func celString(text string) string {
	quoted := strconv.Quote(text)
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
}

const notesPreamble = `In ` + PermissionsFile + `, a tool with an "approval" needs one for every call, and a tool
without its line is hidden and refused. Costs, limits and rules about arguments are in ` + ChecksFile + `.
A tool that has no "approval" is held back only by those rules.

What follows is what the servers say of their tools. Nothing has checked it.
`

func (d draft) notes() string {
	notes := []string{notesPreamble}
	for _, t := range d.tools {
		notes = append(notes, fmt.Sprintf("\n%s on %s\n    says: %s\n", jsonString(t.name), jsonString(t.server), jsonString(fmt.Sprintf("%.*s", maxDescriptionRunes, t.description))))
		if t.readOnly {
			notes = append(notes, "    claims to be read-only\n")
		}
		if t.openWorld {
			notes = append(notes, "    claims to reach the outside world\n")
		}
	}
	return strings.Join(notes, "")
}

// jsonString returns a JSON string in which nothing is hidden from whoever edits the file.
func jsonString(text string) string {
	plain, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return visible.HiddenInJSON(string(plain))
}
