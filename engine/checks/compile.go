package checks

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/decls"
)

// defaultTimeLimit is how long one call's checks may take, unless configured.
const defaultTimeLimit = time.Second

// Config adjusts [Compile]. The zero value is ready to use.
type Config struct {
	// TimeLimit replaces the default of one second when it is positive.
	TimeLimit time.Duration
	// Data is what CEL reads as data: the bundle's data from its root, decoded like the checks.
	Data map[string]any
	// Resources holds, by capability, the only resources that it can be called on.
	// A capability with none may be called on any.
	Resources map[string][]string
}

// Compile compiles the content of writ/checks/data.json, decoded with its numbers
// as [json.Number]. It reports every mistake, each as an [*Error].
func Compile(document map[string]any, config Config) (*Set, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	c := &compiler{config: config, env: env, functions: env.Functions(), limits: map[string]*limit{}, set: &Set{
		capabilities: make(map[string]*capability, len(document)), facts: map[string]FactInfo{}, timeLimit: config.TimeLimit,
	}}
	if c.set.timeLimit <= 0 {
		c.set.timeLimit = defaultTimeLimit
	}
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(document)) {
		entries = append(entries, c.entry(key, document[key]))
	}
	served := c.entriesByCapability(entries)
	for _, name := range slices.Sorted(maps.Keys(served)) {
		c.set.capabilities[name] = c.capability(name, served[name])
	}
	if c.mistakes == nil {
		// An expression that does not compile hides what it reads.
		c.checkFacts()
	}
	if c.mistakes != nil {
		return nil, c.err()
	}
	for _, e := range entries {
		c.set.rules = append(c.set.rules, c.rulesOf(e)...)
	}
	return c.set, nil
}

// rulesOf lists the rules, limits and conditional facts that an entry declares.
func (c *compiler) rulesOf(e *entry) (rules []RuleInfo) {
	// Each capability that the entry serves has a copy of them, so any one will do.
	names, served := e.names(), c.set.of(unlisted)
	if len(names) > 0 {
		served = c.set.of(names[0])
	}
	for _, r := range served.rules {
		rules = append(rules, RuleInfo{r.require.path, r.name, r.require.source, names, r.approval != nil, "rule"})
	}
	for _, l := range served.limits {
		rules = append(rules, RuleInfo{l.path, l.charge.Limit, l.String(), names, l.approval != nil, "limit"})
	}
	for _, set := range slices.Concat(served.atBegin, served.onceApplied) {
		if set.when != nil {
			rules = append(rules, RuleInfo{set.path, set.fact.Name, set.when.source, names, false, "fact"})
		}
	}
	return slices.DeleteFunc(rules, func(r RuleInfo) bool { return r.Path[0] != e.path[0] })
}

type compiler struct {
	config    Config
	env       *cel.Env
	functions map[string]*decls.FunctionDecl
	set       *Set
	data      *shape            // nil until an expression reads it
	limits    map[string]*limit // the first of each name
	reads     []factRead
	mistakes  []*mistake
}

// A mistake collects the repeats of one Error, since a shared entry is compiled once for each of its
// capabilities.
type mistake struct {
	Error
	// capabilities are those that it was found for, out of served.
	capabilities []string
	served       int
}

func (c *compiler) fail(path []string, format string, args ...any) *mistake {
	cause := fmt.Sprintf(format, args...)
	for _, m := range c.mistakes {
		if m.Cause == cause && slices.Equal(m.Path, path) {
			return m
		}
	}
	m := &mistake{Error: Error{path, cause}}
	c.mistakes = append(c.mistakes, m)
	return m
}

func (c *compiler) err() error {
	var all []error
	for _, m := range c.mistakes {
		if len(m.capabilities) < m.served {
			m.Cause = fmt.Sprintf("for %s: %s", strings.Join(m.capabilities, ", "), m.Cause)
		}
		all = append(all, &m.Error)
	}
	return errors.Join(all...)
}

func (c *compiler) dataShape() *shape {
	if c.data == nil {
		c.set.data = convertData(c.config.Data)
		c.data = dataShape(c.set.data)
	}
	return c.data
}

func (c *compiler) capability(name string, entries []*entry) *capability {
	c.checkExclusiveKeys(name, entries)
	compiled, payload := &capability{}, anyObject
	for _, e := range entries {
		if e.schema != nil {
			compiled.schema, payload = e.schema, e.schema.shape
		}
	}
	for _, e := range entries {
		(&scope{compiler: c, entry: e, name: name, capability: compiled, payload: payload}).compile()
	}
	if compiled.schema != nil {
		compiled.payload = append(compiled.payload, schemaKeys{}.of(compiled.schema.full))
		compiled.costly = compiled.costly || !compiled.schema.brief
	}
	compiled.payload, compiled.preconditions = distinct(compiled.payload), distinct(compiled.preconditions)
	return compiled
}

// An Error is a mistake in the checks' source.
type Error struct {
	// Path leads from the top of the document to the value at fault.
	Path  []string
	Cause string
}

func (e *Error) Error() string { return strings.Join(e.Path, ".") + ": " + e.Cause }

func extend(path []string, keys ...string) []string { return slices.Concat(path, keys) }
