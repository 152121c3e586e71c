package input

import (
	"slices"
	"strings"
	"sync"

	"github.com/writ/writ/engine"
)

// A Form is one way that a query can look: its type, and which optional parts it has.
// Queries about records that do not exist are left out, since the core refuses those.
type Form struct {
	Type  string
	parts []string
}

// CallTypes are the commands that make a call, and so run the checks and need approvals.
var CallTypes = []string{"admit", "retry", "dispatch"}

// IsCall reports whether a type of command is one of the CallTypes.
func IsCall(commandType string) bool { return slices.Contains(CallTypes, commandType) }

// Forms returns every form that a query can have.
var Forms = sync.OnceValue(func() (all []Form) {
	add := func(types []string, alternatives ...string) {
		for _, name := range types {
			for _, parts := range alternatives {
				all = append(all, Form{name, strings.Fields(parts)})
			}
		}
	}
	const call, proposal = "requester action subject amount run grant ", "requester proposed "
	answers := []string{"approve", engine.TypeReject, engine.TypeRead}
	add([]string{engine.TypeCreateMission, engine.TypeRead, engine.TypeClearFact}, "")
	add([]string{"amendMission", "missionState", "startRun"}, "command")
	add([]string{"grant", "revokeGrant"}, "command grant")
	add([]string{"settle"}, call+"command")
	add(CallTypes, call+"command facts")
	add([]string{"withdrawApproval"}, "command run approvers")
	add([]string{engine.TypeRead}, call, "requester grant", "requester action subject amount", "requester action subject amount requirement")
	add([]string{engine.TypePropose}, proposal, proposal+"run", proposal+"grant")
	add(answers, proposal+"requirement", proposal+"requirement run", proposal+"requirement grant")
	add(answers[1:], call+"requirement")
	add(answers[:1], call+"requirement command", "command run")
	for _, name := range CommandNames() {
		if !slices.ContainsFunc(all, func(f Form) bool { return f.Type == name }) {
			add([]string{name}, "command run")
		}
	}
	return all
})

// Has reports whether a query of this form can have the part or command field that a path
// leads into, and whether it always does.
func (f Form) Has(path []string) (can, always bool) {
	switch part := Root.Child(path[0]); {
	case path[0] == "command" && len(path) > 1 && path[1] != "type":
		if field := part.Child(path[1]); field != nil && slices.Contains(f.parts, "command") {
			always, can = field.Commands[f.Type]
		}
		return can, always
	case path[0] == "parentGrant":
		return slices.Contains(f.parts, "grant"), false
	case part != nil && part.Optional:
		can = slices.Contains(f.parts, path[0])
		return can, can
	}
	return true, true
}
