package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// chain yields a grant and its ancestors, nearest first.
func (v *View) chain(grantID string) iter.Seq[*finite.Grant] {
	return func(yield func(*finite.Grant) bool) {
		for id := grantID; id != ""; {
			v.Prefetch(v.grants.key(id), v.usages.key(id))
			grant := v.grants.get(id)
			if grant == nil || !yield(grant) {
				return
			}
			id = grant.ParentID
		}
	}
}

func (v *View) inForce(grantID string, now finite.Quantity) bool {
	for grant := range v.chain(grantID) {
		if v.usages.value(grant.ID).Revoked || now.Less(grant.NotBefore) || !now.Less(grant.ExpiresAt) {
			return false
		}
	}
	return true
}

// room returns the most that the grant's chain would let a call reserve.
func (v *View) room(grantID string) finite.Quantity {
	room := model.MaxQuantity
	for grant := range v.chain(grantID) {
		used := v.usages.value(grant.ID)
		if room = model.Min(room, grant.Limit.Sub(used.Spent.Add(used.Reserved))); used.Overruns > 0 {
			return finite.Quantity{}
		}
	}
	return room
}

// Left returns how much of the mission's budget is neither spent nor reserved.
func (v *View) Left() finite.Quantity {
	return v.Contract.Budget.Sub(v.Head.Spent.Add(v.Head.Reserved))
}

// Covering returns the subject's grants that are in force and list the action, the first to expire first.
func (v *View) Covering(subject string, action *finite.Action, now finite.Quantity) (covering []*finite.Grant) {
	for _, id := range v.participants.value(subject).Grants {
		// A child lists no more than its ancestors do.
		if grant := v.grants.get(id); grant != nil && v.inForce(id, now) &&
			slices.Contains(grant.Actions, action.Capability) && slices.Contains(grant.Resources, action.Resource) {
			covering = append(covering, grant)
		}
	}
	slices.SortStableFunc(covering, func(a, b *finite.Grant) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
	return covering
}

// ChooseGrant returns the first of the grants that has room or else, for the core to
// refuse with its figures, the one that has the most.
func (v *View) ChooseGrant(covering []*finite.Grant, amount finite.Quantity) string {
	var roomiest string
	var most finite.Quantity
	for _, grant := range covering {
		room := v.room(grant.ID)
		if !room.Less(amount) && v.checkNoOverrun(grant.ID) == nil {
			return grant.ID
		}
		if most.Less(room) {
			roomiest, most = grant.ID, room
		}
	}
	return cmp.Or(roomiest, covering[0].ID)
}

// WhyNoGrant is the refusal of a call that none of its requester's grants covers.
func (v *View) WhyNoGrant(subject string, action *finite.Action, now finite.Quantity) error {
	for _, id := range slices.Backward(v.participants.value(subject).Grants) {
		grant := v.grants.value(id)
		if !slices.Contains(grant.Actions, action.Capability) || !slices.Contains(grant.Resources, action.Resource) {
			continue
		}
		why := "is revoked"
		if now.Less(grant.NotBefore) {
			why = "is not valid before " + grant.NotBefore.String()
		} else if !now.Less(grant.ExpiresAt) {
			why = "expired at " + grant.ExpiresAt.String()
		}
		return model.Refuse(finite.ErrAuthorityDenied, "grant %q %s, and %q has no other for this call. Ask an owner for a new grant.", id, why, subject)
	}
	return model.Refuse(finite.ErrAuthorityDenied, "%q has no grant for %q on %q. Ask an owner for one.", subject, action.Capability, action.Resource)
}

// HoldsGrant reports whether a grant has been issued to the subject.
func (v *View) HoldsGrant(subject string) bool { return len(v.participants.value(subject).Grants) > 0 }
