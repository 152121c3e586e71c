package checks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"

	"github.com/writ/writ/engine"
)

// A setter is one member of "remember": how a call sets a fact.
type setter struct {
	path []string
	// fact is the template, which each call completes with keys and a value.
	fact             engine.Fact
	when, key, value *expression
}

// A FactInfo describes a fact that the checks set.
type FactInfo struct {
	engine.FactType
	// Read says that some CEL reads it.
	Read bool
	// Path leads to the first place that sets it.
	Path              []string
	firstWithoutValue *setter
	valueRead         bool // by some call of fact
}

// Facts returns, by name, the facts that the checks set. It must not be modified.
func (s *Set) Facts() map[string]FactInfo { return s.facts }

var (
	wantKey     = want{stringKind | numberKind | listKind, stringKind | numberKind, "a string, a number or a list of them"}
	afterResult = bindings{"amount": withAmount["amount"], "result": anyJSON}
)

func (s *scope) remember(value any, path []string) {
	record := s.record(value, path, "fact", "for", "key", "on", "scope", "value", "when")
	at, vars := place{path, record}, withAmount
	s.requireKeys(at, "fact", "on", "scope")
	on := s.choice(at, "on", "begin", "applied")
	if on != "begin" {
		vars = afterResult
	}
	set := setter{
		path: path, when: s.member(at, "when", wantBoolean, vars), key: s.member(at, "key", wantKey, vars), value: s.member(at, "value", wantValue, vars),
		fact: engine.Fact{Name: s.memoryName(at, "fact"), Scope: engine.Scope(s.choice(at, "scope", "run", "requester", "mission")), Keyed: record["key"] != nil, Lasts: s.duration(at, "for")},
	}
	if on == "begin" {
		s.capability.atBegin = append(s.capability.atBegin, set)
	} else {
		s.capability.onceApplied = append(s.capability.onceApplied, set)
	}
	s.declareFact(&set)
}

// declareFact adds a setter's fact to the set, and refuses a setter that disagrees with an earlier one.
func (s *scope) declareFact(set *setter) {
	name, path := set.fact.Name, set.path
	info := FactInfo{FactType: engine.FactType{Name: name, Scope: set.fact.Scope, Keyed: set.fact.Keyed}, Path: path}
	first, known := s.set.facts[name]
	switch {
	case name == "":
		return
	case !known:
		first = info
	case first.Scope != info.Scope && first.Scope != "" && info.Scope != "":
		s.fail(extend(path, "scope"), "the fact %q has the scope %q in %s; one name is one fact, so make them agree or rename one", name, first.Scope, strings.Join(first.Path, "."))
	case first.Keyed != info.Keyed:
		s.fail(path, `the fact %q is set %s here and %s in %s; give both a "key", or neither`, name, keyText(info.Keyed), keyText(first.Keyed), strings.Join(first.Path, "."))
	case set.value == nil && first.firstWithoutValue != nil && first.firstWithoutValue.fact.Lasts != set.fact.Lasts:
		s.fail(path, `the fact %q has another "for" in %s, so the shorter would cut the longer off; make them agree or rename one`, name, strings.Join(first.firstWithoutValue.path, "."))
	}
	if first.firstWithoutValue == nil && set.value == nil {
		first.firstWithoutValue = set
	}
	s.set.facts[name] = first
}

func keyText(keyed bool) string {
	if keyed {
		return "with a key"
	}
	return "without a key"
}

// A factRead is a call of seen or fact.
type factRead struct {
	name         string
	keyed, value bool
	path         []string
}

// checkFacts refuses a fact that is read and never set, or has a key on one side.
func (c *compiler) checkFacts() {
	for _, r := range c.reads {
		switch set, known := c.set.facts[r.name]; {
		case !known:
			c.fail(r.path, `nothing sets the fact %q; add it to a capability's "remember"%s`, r.name, otherFacts(c.set.facts))
		case set.Keyed != r.keyed:
			c.fail(r.path, "the fact %q is read %s here, but set %s in %s", r.name, keyText(r.keyed), keyText(set.Keyed), strings.Join(set.Path, "."))
		default:
			set.Read, set.valueRead = true, set.valueRead || r.value
			c.set.facts[r.name] = set
		}
	}
}

func otherFacts(facts map[string]FactInfo) string {
	if len(facts) == 0 {
		return ""
	}
	return ", or " + choices(slices.Sorted(maps.Keys(facts)))
}

// factOf returns the fact that a call sets. It has no keys if it is not to be set.
func (s *setter) factOf(run *evaluation) (fact engine.Fact, err error) {
	fact = s.fact
	if s.when != nil {
		if wanted, err := run.boolean(s.when); !wanted {
			return fact, err
		}
	}
	fact.Keys = []string{""}
	if s.key != nil {
		if fact.Keys, err = run.keys(s.key); err != nil {
			return fact, err
		}
	}
	if s.value != nil {
		if fact.Value, err = run.json(s.value, engine.MaxFactBytes); err != nil {
			return fact, err
		}
	}
	return fact, fact.Check()
}

func (e *evaluation) keys(expr *expression) (keys []string, err error) {
	value, err := e.value(expr)
	if err != nil {
		return nil, err
	}
	list := asList(value)
	for i := range elements(list) {
		key, ok := keyOf(list.Get(types.Int(i)))
		if !ok {
			return nil, fmt.Errorf("%s gives %s for a key, not a string or a number", expr.source, kindOf(list.Get(types.Int(i))))
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// addBeginFacts works out the facts with "on": "begin". One that fails denies the call.
func (c *capability) addBeginFacts(run *evaluation, out *resultBuilder) {
	for i := range c.atBegin {
		s := &c.atBegin[i]
		fact, err := s.factOf(run)
		if err != nil {
			out.addFact(s, nil, Failed, fmt.Sprintf("fact %q cannot be evaluated: %v.", fact.Name, err))
		} else if out.addFact(s, fact.Keys, Held, ""); len(fact.Keys) > 0 {
			out.Facts = append(out.Facts, fact)
		}
	}
}

func (out *resultBuilder) addFact(s *setter, keys []string, outcome Outcome, reason string) {
	out.add("fact", s.fact.Name, nil, outcome, reason)
	if out.log == nil {
		return
	}
	step := &out.log.steps[len(out.log.steps)-1]
	step.Path, step.Source = slices.Clone(s.path), "set for the "+string(s.fact.Scope)
	step.Fired = s.when != nil && len(keys) > 0
	if len(keys) == 0 {
		step.Source = "not set"
	} else if s.key != nil {
		step.Values = []Value{{s.key.source, shortened(fmt.Sprintf("%q", keys[:min(len(keys), maxValues)]))}}
	}
}

// Learns reports whether a call of the capability may set facts once it is applied.
func (s *Set) Learns(capability string) bool { return len(s.of(capability).onceApplied) > 0 }

// Learn returns the facts that a call sets by having been applied. One that cannot be worked out, even for
// lack of time, is returned with Unreadable set. The error is for a cancelled context.
func (s *Set) Learn(ctx context.Context, call Call, result engine.QueryResult) ([]engine.Fact, error) {
	return s.learn(ctx, call, result, nil)
}

// ExplainLearning is [Set.Learn], and also returns a step for each fact.
func (s *Set) ExplainLearning(ctx context.Context, call Call, result engine.QueryResult) ([]engine.Fact, []Step, error) {
	log := &stepLog{}
	facts, err := s.learn(ctx, call, result, log)
	return facts, log.steps, err
}

var errOutOfTime = errors.New("it passed the time limit")

func (s *Set) learn(ctx context.Context, call Call, result engine.QueryResult, log *stepLog) (facts []engine.Fact, err error) {
	setters := s.of(call.Action.Capability).onceApplied
	if len(setters) == 0 {
		return nil, nil
	}
	run, out := s.start(ctx, call), resultBuilder{log: log}
	run.result = result
	for i := range setters {
		fact, err := setters[i].factOf(run)
		if run.ctx.Err() != nil {
			err = errOutOfTime
		}
		if err != nil {
			out.addFact(&setters[i], nil, Failed, fmt.Sprintf("fact %q is unreadable: %v.", fact.Name, err))
			facts = append(facts, engine.Fact{Name: fact.Name, Scope: fact.Scope, Keyed: fact.Keyed, Unreadable: true, Cause: err.Error()})
		} else if out.addFact(&setters[i], fact.Keys, Held, ""); len(fact.Keys) > 0 {
			facts = append(facts, fact)
		}
	}
	_ = run.finish() // A fact that ran out of time is already marked.
	return facts, ctx.Err()
}
