package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A verdict is the value of data.writ.decision. It is shared, and never changed.
type verdict struct {
	policy    finite.Policy
	reasons   []string
	approvals []approvers.Requirement
	// askedBy names the rules behind the approvals, if the policy offers standing ones or its Rego reads facts.
	askedBy []string
}

var undefinedVerdict = &verdict{policy: finite.Indeterminate, reasons: []string{"The policy has no decision for this command."}}

// and joins a verdict that allows with another.
func (v *verdict) and(other *verdict) *verdict {
	if other.policy != finite.Allow {
		return other
	}
	if slices.Equal(v.reasons, other.reasons) && slices.Equal(v.approvals, other.approvals) && slices.Equal(v.askedBy, other.askedBy) {
		return v
	}
	more := slices.DeleteFunc(slices.Clone(other.reasons), func(reason string) bool { return slices.Contains(v.reasons, reason) })
	return &verdict{v.policy, slices.Concat(v.reasons, more), slices.Concat(v.approvals, other.approvals), slices.Concat(v.askedBy, other.askedBy)}
}

func parseVerdict(value ast.Value) (*verdict, error) {
	if value == nil {
		return undefinedVerdict, nil
	}
	object, ok := value.(ast.Object)
	if !ok {
		return nil, fmt.Errorf("data.writ.decision must be an object, not of type %s", ast.ValueName(value))
	}
	v := &verdict{}
	if err := object.Iter(v.set); err != nil {
		return nil, fmt.Errorf("data.writ.decision: %w", err)
	}
	switch v.policy {
	case finite.Allow:
	case finite.Deny, finite.Indeterminate:
		if len(v.reasons) == 0 {
			v.reasons = []string{fmt.Sprintf("The policy answered %s, and gave no reason.", v.policy)}
		}
	default:
		return nil, fmt.Errorf("data.writ.decision: policy must be %q, %q or %q", finite.Allow, finite.Deny, finite.Indeterminate)
	}
	return v, nil
}

func (v *verdict) set(key, value *ast.Term) error {
	name, _ := key.Value.(ast.String)
	if name == "policy" {
		policy, _ := value.Value.(ast.String)
		v.policy = finite.Policy(policy)
		return nil
	}
	if name != "reasons" && name != "approvals" {
		return fmt.Errorf("unknown key %.50q; use one of approvals, policy, reasons", string(name))
	}
	members, ok := program.Elements(value.Value)
	if !ok {
		return fmt.Errorf("%s must be an array or a set", string(name))
	}
	add := v.addReason
	if name == "approvals" {
		add = v.addApproval
	}
	for _, member := range members {
		if err := add(member.Value); err != nil {
			return err
		}
	}
	return nil
}

func (v *verdict) addReason(value ast.Value) error {
	reason, ok := value.(ast.String)
	if !ok {
		return fmt.Errorf("a reason must be a string, not of type %s", ast.ValueName(value))
	}
	v.reasons = append(v.reasons, string(reason))
	return nil
}

func (v *verdict) addApproval(value ast.Value) error {
	decoded, err := ast.JSON(value)
	if err != nil {
		return err
	}
	requirement, err := checks.ParseRequirement(decoded)
	if err != nil {
		return fmt.Errorf("an approval %w", err)
	}
	v.approvals = append(v.approvals, requirement)
	return nil
}

// strictest sorts requirements by name, and keeps the highest version and quorum of each.
func strictest(all []approvers.Requirement) []approvers.Requirement {
	if len(all) < 2 {
		return all
	}
	slices.SortFunc(all, func(a, b approvers.Requirement) int { return cmp.Compare(a.Name, b.Name) })
	kept := all[:1]
	for _, next := range all[1:] {
		if last := &kept[len(kept)-1]; last.Name == next.Name {
			last.Version, last.Quorum = max(last.Version, next.Version), max(last.Quorum, next.Quorum)
		} else {
			kept = append(kept, next)
		}
	}
	return kept
}

// detached returns a copy with text of its own: a short reason may be a part of a large payload.
func (v *verdict) detached() verdict {
	copied := verdict{policy: finite.Policy(strings.Clone(string(v.policy))), askedBy: v.askedBy}
	for _, reason := range v.reasons {
		copied.reasons = append(copied.reasons, strings.Clone(reason))
	}
	for _, approval := range v.approvals {
		approval.Name = strings.Clone(approval.Name)
		copied.approvals = append(copied.approvals, approval)
	}
	return copied
}

func (v *verdict) size() (bytes int) {
	const overhead = 32
	for _, reason := range v.reasons {
		bytes += overhead + len(reason)
	}
	for _, approval := range v.approvals {
		bytes += overhead + len(approval.Name)
	}
	return bytes + len(v.askedBy)*overhead
}

// maxVerdictBytes keeps long reasons out of the memo.
const maxVerdictBytes = 1024

func denial(reasons ...string) *verdict { return &verdict{policy: finite.Deny, reasons: reasons} }
