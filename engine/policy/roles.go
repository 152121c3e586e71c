package policy

import (
	"maps"
	"slices"

	"github.com/writ/writ/engine/policy/internal/document"
)

// Roles lists the roles that writ/permissions/data.json names, each list sorted.
type Roles struct {
	Owners    []string
	Reviewers []string
	// Callers are listed for some capability.
	Callers []string
}

// Roles returns the roles that the policy's permissions list.
func (p *Policy) Roles() Roles {
	return Roles{slices.Clone(p.roles.Owners), slices.Clone(p.roles.Reviewers), slices.Clone(p.roles.Callers)}
}

// A Listing is what writ/permissions/data.json covers, each list sorted.
type Listing struct {
	Capabilities, Resources []string
	// OwnerRoles are those that own some resource.
	OwnerRoles []string
}

// Listing returns what the policy's permissions cover.
func (p *Policy) Listing() Listing {
	return Listing{slices.Clone(p.capabilities), slices.Clone(p.resources), slices.Clone(p.roles.Owners)}
}

func listedNames(data *document.Document) (capabilities, resources []string) {
	permissions := document.MembersAt(data.Root, "writ", "permissions")
	for _, resource := range permissions {
		capabilities = slices.AppendSeq(capabilities, maps.Keys(document.MembersAt(resource, "capabilities")))
	}
	slices.Sort(capabilities)
	return slices.Compact(capabilities), slices.Sorted(maps.Keys(permissions))
}

func listedRoles(data *document.Document) (roles Roles) {
	for _, resource := range document.MembersAt(data.Root, "writ", "permissions") {
		roles.Owners = appendTexts(roles.Owners, resource, "owners")
		for _, reviewers := range document.MembersAt(resource, "reviewers") {
			roles.Reviewers = appendTexts(roles.Reviewers, reviewers)
		}
		for _, capability := range document.MembersAt(resource, "capabilities") {
			roles.Callers = appendTexts(roles.Callers, capability, "roles")
		}
	}
	for _, list := range []*[]string{&roles.Owners, &roles.Reviewers, &roles.Callers} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return roles
}

// appendTexts appends the strings in the list at a path.
func appendTexts(texts []string, value any, path ...string) []string {
	value, _ = document.Lookup(value, path...)
	list, _ := value.([]any)
	for _, element := range list {
		if text, ok := element.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
