package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

const shippedFolder = "writ/shipped/"

// additionsToShipped finds what adds to the shipped packages from outside their
// folder. An author's rules can only refuse more, but one more `permitted` would
// widen access with no change to the files that say who has it.
func (s *source) additionsToShipped() (found mistake.List) {
	const advice = "List who may act in writ/permissions/data.json, and put deny and approvals rules in package writ"
	folder := s.shippedFolder()
	for _, m := range s.modules {
		if location := m.addsToShipped(); location != nil && !strings.HasPrefix(m.file, folder) {
			found = append(found, mistake.At(location, "only the files in %s may add to data.writ.shipped. %s", shippedFolder, advice))
		}
	}
	if _, present := s.data.At("writ", "shipped"); present {
		found = append(found, s.data.ErrorAt([]string{"writ", "shipped"}, "is for the Rego in "+shippedFolder+" alone; move the data to a folder of your own"))
	}
	return found
}

func (m module) addsToShipped() *ast.Location {
	if m.parsed.Package.Path.HasPrefix(program.ShippedRef) {
		return m.parsed.Package.Location
	}
	if i := slices.IndexFunc(m.parsed.Rules, func(rule *ast.Rule) bool { return program.NameOf(rule).HasPrefix(program.ShippedRef) }); i >= 0 {
		return m.parsed.Rules[i].Location
	}
	return nil
}

// shippedFolder returns where most of the shipped Rego is, since `opa build`
// puts the path that it was given before the name of each module.
func (s *source) shippedFolder() string {
	most, files := shippedFolder, map[string]int{}
	for _, m := range s.modules {
		if i := strings.LastIndex("/"+m.file, "/"+shippedFolder); i >= 0 && m.addsToShipped() != nil {
			folder := m.file[:i] + shippedFolder
			if files[folder]++; files[folder] > files[most] {
				most = folder
			}
		}
	}
	return most
}
