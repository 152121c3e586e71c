package launch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/upstream"
	"github.com/writ/writ/internal/textfile"
)

// An entry is a server as clients list it. They add keys of their own, which mean nothing here.
type entry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]scalar `json:"env"`
	Cwd     string            `json:"cwd"`

	URL       string            `json:"url"`
	HTTPURL   string            `json:"httpUrl"`
	ServerURL string            `json:"serverUrl"`
	Headers   map[string]string `json:"headers"`

	Disabled      bool     `json:"disabled"`
	Enabled       *bool    `json:"enabled"`
	DisabledTools []string `json:"disabledTools"`
	ExcludeTools  []string `json:"excludeTools"`
	IncludeTools  []string `json:"includeTools"`
}

// A scalar is text that may be written as a number or a boolean, as a port often is.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	if kind := jsontext.Value(value).Kind(); kind == '0' || kind == 't' || kind == 'f' {
		*s = scalar(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(s))
}

// passedVariables returns the variables that an entry hands to its server in env or headers, which are mostly
// credentials.
func (e entry) passedVariables() (names []string) {
	for _, match := range reference.FindAllStringSubmatch(fmt.Sprint(e.Env, e.Headers), -1) {
		if !slices.Contains([]string{"HOME", "PATH", "TMPDIR", "USER"}, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9-]+`)
	reference = regexp.MustCompile(`\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)
	ownEntry  = regexp.MustCompile(`\bmcp\b.*\s--servers\b`)
)

// prefixOf returns what goes before the names of a server's tools, as in files__write_file. It has two underscores only
// at its end, so no prefix starts with another.
func prefixOf(name string) string {
	return strings.Trim(notInName.ReplaceAllString(name, "_"), "_") + "__"
}

// ReadServers reads the "mcpServers", or else the "servers", of a client's config file. It leaves out those that are
// disabled, and a gate's own entry.
//
// Values may hold ${NAME} and ${NAME:-default}. A variable that one entry's env or headers takes is withheld from the
// other servers, unless it is HOME, PATH, TMPDIR or USER.
func ReadServers(file string) (Servers, error) {
	entries, err := readEntries(file)
	if err != nil {
		return Servers{}, err
	}
	servers, prefixes := Servers{File: file}, map[string]string{}
	var passed []string
	for _, e := range entries {
		passed = append(passed, e.passedVariables()...)
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		if e.Disabled || e.Enabled != nil && !*e.Enabled || ownEntry.MatchString(strings.Join(e.Args, " ")) {
			continue
		}
		server, err := e.server(name)
		switch prefix := prefixOf(name); {
		case prefix == "__":
			err = errors.New("its name needs a Latin letter or a digit, since it goes before the names of its tools")
		case prefixes[prefix] != "":
			err = fmt.Errorf("its tools and those of %q would both start with %s; rename one of them", prefixes[prefix], prefix)
		default:
			prefixes[prefix] = name
		}
		if err = cmp.Or(gate.CheckResource(name), err); err != nil {
			return Servers{}, fmt.Errorf("%s: server %.300q: %w", file, name, err)
		}
		own := e.passedVariables()
		server.withheld = slices.DeleteFunc(slices.Clone(passed), func(name string) bool { return slices.Contains(own, name) })
		servers.List = append(servers.List, server)
	}
	if servers.List == nil {
		return Servers{}, fmt.Errorf(`%s has no server to gate; it must be like {"mcpServers": {"files": {"command": "npx", "args": […]}}}`, file)
	}
	return servers, nil
}

// readEntries parses the file. Its errors quote no value, since many are credentials.
func readEntries(file string) (map[string]entry, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if text, err = textfile.Decode(text); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var config struct {
		MCPServers map[string]entry `json:"mcpServers"`
		Servers    map[string]entry `json:"servers"`
	}
	err = json.Unmarshal(text, &config)
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("%s:%d: this is not strict JSON: %w", file, line(syntax.ByteOffset), syntax.Err)
	}
	if kind, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, fmt.Errorf("%s:%d: the value at %.200q is of the wrong kind", file, line(kind.ByteOffset), kind.JSONPointer)
	}
	if config.MCPServers == nil {
		return config.Servers, err
	}
	return config.MCPServers, err
}

func (e entry) server(name string) (server Server, err error) {
	environ := upstream.Environment(os.Environ())
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(written string) string {
			match := reference.FindStringSubmatch(written)
			for _, variable := range environ {
				if value, ok := strings.CutPrefix(variable, match[1]+"="); ok && (value != "" || match[2] == "") {
					return value
				}
			}
			if match[2] == "" {
				err = cmp.Or(err, fmt.Errorf("the variable %s is not set, or is Writ's own", match[1]))
			}
			return strings.TrimPrefix(match[2], ":-")
		})
	}
	server = Server{Name: name, URL: expand(cmp.Or(e.HTTPURL, e.URL, e.ServerURL)), Dir: expand(e.Cwd), Header: http.Header{}}
	server.Excluded, server.Included = slices.Concat(e.DisabledTools, e.ExcludeTools), e.IncludeTools
	if home, _ := os.UserHomeDir(); server.Dir == "~" || strings.HasPrefix(server.Dir, "~/") {
		server.Dir = home + server.Dir[1:]
	}
	if (e.Command == "") == (server.URL == "") {
		return server, cmp.Or(err, errors.New(`it needs either a "command" or a "url"`))
	}
	if e.Command != "" {
		for _, arg := range append([]string{e.Command}, e.Args...) {
			server.Command = append(server.Command, expand(arg))
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(e.Env)) {
		server.Env = append(server.Env, variable+"="+expand(string(e.Env[variable])))
	}
	for header, value := range e.Headers {
		server.Header.Set(header, expand(value))
	}
	return server, err
}
