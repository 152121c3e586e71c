package checks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/writ/writ/engine"
)

// A scope compiles one entry for one of the capabilities that it serves.
type scope struct {
	*compiler
	entry      *entry
	name       string
	capability *capability
	payload    *shape
	paths      *expression
	// pathsDone keeps the expression for paths from reading itself.
	pathsDone bool
}

// compile adds the entry's checks to the capability's.
func (s *scope) compile() {
	c, entry := s.capability, place{s.entry.path, s.entry.record}
	if s.paths = s.member(s.entry.served[s.name], "paths", wantPaths, nil); s.paths != nil {
		c.paths = append(c.paths, s.paths)
	}
	s.pathsDone = true
	repeatable, _ := member[bool](s.compiler, entry.record, entry.path, "repeatable", "boolean")
	c.repeatable = c.repeatable || repeatable
	c.cost = cmp.Or(c.cost, s.member(entry, "cost", wantNumber, nil))
	c.identity = cmp.Or(c.identity, s.member(entry, "identity", wantValue, nil))
	c.standing = cmp.Or(c.standing, s.standing(entry))
	s.eachOf(entry, "rules", func(value any, path []string) { c.rules = append(c.rules, s.rule(value, path)) })
	s.eachOf(entry, "limits", func(value any, path []string) { c.limits = append(c.limits, s.limit(value, path)) })
	s.eachOf(entry, "remember", s.remember)
}

// member compiles the CEL under an optional key. It returns nil if there is none, or CEL cannot read it.
func (s *scope) member(in place, key string, wanted want, extra bindings) *expression {
	source, ok := member[string](s.compiler, in.record, in.path, key, "string")
	if !ok {
		return nil
	}
	return s.expression(source, extend(in.path, key), wanted, extra)
}

var withAmount = bindings{"amount": {kinds: numberKind}}

func (s *scope) rule(value any, path []string) (r rule) {
	record := s.record(value, path, "else", "message", "name", "require")
	name, _ := member[string](s.compiler, record, path, "name", "string")
	message, _ := member[string](s.compiler, record, path, "message", "string")
	r.name, r.approval = cmp.Or(name, strings.Join(path, ".")), s.elseRequirement(place{path, record})
	if r.require = s.member(place{path, record}, "require", wantBoolean, withAmount); r.require == nil {
		if _, present := record["require"]; record != nil && !present {
			s.fail(path, `needs "require", the CEL expression that must be true`)
		}
		return r
	}
	r.require.path = path
	why := cmp.Or(message, r.require.source+" is false.")
	r.reason = fmt.Sprintf("check %q failed: %s", r.name, why)
	if r.approval != nil {
		r.reason = fmt.Sprintf("check %q asks for the approval %q: %s", r.name, r.approval.Name, why)
		// A rule that is edited is another rule, which no standing approval covers.
		r.ask = engine.Ask{
			Requirement: r.approval.Name, Rule: fmt.Sprintf("check %s %.4x", r.name, sha256.Sum256([]byte(r.require.source))),
			Remembers: r.require.remembers, Reason: r.reason, Message: cmp.Or(message, fmt.Sprintf("The check %q asks for approval, since %s", r.name, why)),
		}
	}
	return r
}

// variable returns the shape of a variable that any expression may have, or else why it cannot be read.
func (s *scope) variable(name string) (_ *shape, lack string) {
	switch name {
	case "payload":
		return s.payload, ""
	case "preconditions":
		return anyObject, ""
	case "capability":
		return s.entry.capabilities, ""
	case "resource":
		return s.entry.resources, ""
	case "now":
		return nowShape, ""
	case "data":
		return s.dataShape(), ""
	case "requester":
		return recordOf(map[string]*shape{
			"id": anyString, "kind": oneOf(string(engine.Agent), string(engine.Host), string(engine.Human)),
			"attributes": mapOf(anyString, anyString), "roles": listOf(anyString), "missions": listOf(anyString),
		}), ""
	case "paths":
		if _, stated := s.entry.served[s.name].record["paths"]; stated && s.pathsDone {
			return listOf(anyString), ""
		}
		return nil, `paths is not defined; give the capability a "paths" in this entry, such as "payload.path"`
	case "result":
		return nil, `result can be read only by a fact with "on": "applied", since there is none before the call has run`
	}
	return nil, name + " cannot be read in this kind of expression"
}
