package finite

import "fmt"

// Containment is the result of comparing a child grant with its parent.
type Containment string

// Only Contained permits.
const (
	Contained                Containment = "CONTAINED"
	NotContained             Containment = "NOT_CONTAINED"
	ContainmentIndeterminate Containment = "INDETERMINATE"
)

// Contains reports whether child only narrows g and, if not, why. The child must name g as its parent, and g must
// be able to delegate. The child needs a smaller depth, and actions, resources, a period and a limit within g's.
func (g Grant) Contains(child Grant) (Containment, string) {
	if g.Profile != Profile || child.Profile != Profile {
		return ContainmentIndeterminate, fmt.Sprintf("profiles %q and %q cannot be compared; both must be %q", g.Profile, child.Profile, Profile)
	}
	if why := g.widenedBy(child); why != "" {
		return NotContained, why
	}
	return Contained, ""
}

func (g Grant) widenedBy(child Grant) string {
	switch {
	case !g.CanDelegate:
		return "the parent cannot delegate"
	case child.ParentID != g.ID:
		return fmt.Sprintf("its parentId is %q, not %q", child.ParentID, g.ID)
	case !child.Depth.Less(g.Depth):
		return fmt.Sprintf("its depth %s is not less than the parent's %s", child.Depth, g.Depth)
	case !child.NotBefore.Less(child.ExpiresAt):
		return fmt.Sprintf("its notBefore %s is not before its expiresAt %s", child.NotBefore, child.ExpiresAt)
	case child.NotBefore.Less(g.NotBefore):
		return fmt.Sprintf("it starts at %s, before the parent's %s", child.NotBefore, g.NotBefore)
	}
	return child.exceeds("the parent's", g.Actions, g.Resources, g.Limit, g.ExpiresAt)
}

// exceeds says how g passes the bounds of a parent or a contract, or is empty.
func (g Grant) exceeds(whose string, actions, resources []string, limit, expiresAt Quantity) string {
	if action, found := firstOutside(g.Actions, actions); found {
		return fmt.Sprintf("action %q is not among %s", action, whose)
	}
	if resource, found := firstOutside(g.Resources, resources); found {
		return fmt.Sprintf("resource %q is not among %s", resource, whose)
	}
	if limit.Less(g.Limit) {
		return fmt.Sprintf("its limit %s is above %s %s", g.Limit, whose, limit)
	}
	if expiresAt.Less(g.ExpiresAt) {
		return fmt.Sprintf("it expires at %s, after %s %s", g.ExpiresAt, whose, expiresAt)
	}
	return ""
}

func firstOutside(members, set []string) (string, bool) {
	inside := setOf(set)
	for _, member := range members {
		if !inside[member] {
			return member, true
		}
	}
	return "", false
}

func setOf(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}
