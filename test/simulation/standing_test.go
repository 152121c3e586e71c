package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A kind is what a later call must share with the one that people were asked about.
type kind struct{ requester, run, capability, resource, same, needs, askers string }

func (r rules) kindOf(q *question, want ruling) kind {
	k := kind{q.requester.ID, q.run, q.action.Capability, q.action.Resource, "", fmt.Sprint(want.needs), fmt.Sprint(want.askers)}
	if r.sameCustomer {
		k.same = fmt.Sprintf("%#v", orders[q.order].customer)
	}
	if slices.Contains(want.askers, "limit spending") {
		k.askers += " for " + q.customer()
	}
	return k
}

func (r rules) offerFor(action finite.Action) offer {
	if action.Capability == "read" {
		return offer{}
	}
	return r.offer
}

// A standing is how far an approval covers later calls.
type standing struct {
	asked *request
	// uses counts the call that was asked about, and covered the later ones.
	uses, covered, since int64
	givenAt              uint64
}

// unoffered reports whether people were asked about a capability, since an entry, with no offer to let the answer stand.
func (m *mission) unoffered(capability string, since uint64) bool {
	return slices.ContainsFunc(m.requests.all, func(r *request) bool {
		return r.openedAt > since && r.Action != nil && r.Action.Capability == capability && r.offer.uses == 0
	})
}

// whyEnded returns nothing while a standing approval is in force under a policy's offer.
func (m *mission) whyEnded(a *approval, offered offer) []string {
	s, offers := a.standing, offered.uses > 0
	return holding(map[string]bool{
		"is withdrawn":               a.withdrawn,
		"has expired":                m.time >= a.expires,
		"is no longer offered":       !offers,
		"was not offered for a time": offers && m.unoffered(s.asked.Action.Capability, s.givenAt),
		"is offered for less long":   offers && offered.span < s.asked.offer.span && m.time >= s.since+offered.span,
		"is offered on other terms":  offers && offered.sameCustomer != s.asked.offer.sameCustomer,
	})
}

// whyUncovered returns nothing if a standing approval covers a new call.
func (m *mission) whyUncovered(a *approval, r rules, q *question, want ruling) []string {
	s, offered, k := a.standing, r.offerFor(q.action), r.kindOf(q, want)
	given := s.asked.kind
	return append(m.whyEnded(a, offered), holding(map[string]bool{
		"is for other calls":      k.requester != given.requester || k.capability != given.capability || k.resource != given.resource,
		"is for another run":      k.run != given.run,
		"is for another value":    k.same != given.same && k.same != "" && given.same != "",
		"is for other rules":      k.askers != given.askers,
		"is for other needs":      k.needs != given.needs,
		"is used up":              s.covered+1 >= min(s.uses, cmp.Or(offered.uses, s.uses)),
		"is for a smaller amount": q.amount > a.amount,
		"is replaced": slices.ContainsFunc(m.approvals.all, func(b *approval) bool {
			return b.standing != nil && b.standing.asked.kind == given && b.standing.givenAt > s.givenAt
		}),
	})...)
}

func holding(causes map[string]bool) []string {
	maps.DeleteFunc(causes, func(_ string, holds bool) bool { return !holds })
	return slices.Sorted(maps.Keys(causes))
}

// judgeCover is for a call's own approval under a standing one. The admit that must follow is what it is judged with.
func (w *world) judgeCover(m *mission, c *call, entry *engine.Entry) {
	own, under := entry.Parsed.(*finite.Approve).Approval, m.approvals.byID[entry.StandingID]
	if !w.require(under != nil && under.standing != nil, 4, "approval %q does not stand", entry.StandingID) {
		return
	}
	w.require(number(own.Uses) == 1 && number(own.ExpiresAt) <= under.expires, 4, "a covered call's approval is for more than that call")
	m.covering = &approval{
		id: own.ID, requester: c.who.ID, run: own.RunID, fingerprint: own.Fingerprint, amount: under.amount, usesLeft: 1, expires: number(own.ExpiresAt),
		met: under.met, askers: under.askers, approvers: under.approvers, under: under, wish: under.wish,
	}
	w.require(m.approvals.add(own.ID, m.covering), 4, "an approval was replaced")
}

func (w *world) judgeCovered(m *mission, c *call, r rules, o *operation) {
	own, q := m.covering, m.now().asked
	if own == nil {
		return
	}
	under := own.under
	why := m.whyUncovered(under, r, q, c.ruling)
	w.require(len(why) == 0, 4, "standing approval %s %s", under.id, why)
	w.require(o.approval == own && own.fingerprint == o.action.Fingerprint(), 4, "approval %s is not this call's", own.id)
	m.covering, own.action = nil, actionText(o.action)
	if under.standing.covered++; own.action != under.action {
		w.note("standing approval covers another payload")
	}
	if r != under.standing.asked.under {
		w.note("standing approval outlasts a bundle")
	}
	if m.time == under.expires-1 {
		w.note("standing approval is about to expire")
	}
	if m.edge = under.expires; len(under.approvers) > 1 {
		w.note("standing approval of a quorum")
	}
}

// checkStillCovered is for each admit, retry and dispatch of a covered call.
func (w *world) checkStillCovered(m *mission, c *call, r rules, o *operation) {
	under := o.approval.under
	offered := under.standing.asked.offer
	if len(c.ruling.needs) > 0 || m.contract.RequiresApproval {
		offered = r.offerFor(o.action)
	}
	why := m.whyEnded(under, offered)
	w.require(len(why) == 0, 4, "standing approval %s %s", under.id, why)
	w.require(subset(c.ruling.askers, under.standing.asked.askers), 4, "%q ask now, and standing approval %s is for %q", c.ruling.askers, under.id, under.standing.asked.askers)
}

// noteStopped is for a retry or a dispatch that is refused for its approval.
func (w *world) noteStopped(m *mission, r rules, command finite.Command) {
	var o *operation
	switch c := command.(type) {
	case *finite.Retry:
		o = m.operations.byID[c.OperationID]
	case *finite.Dispatch:
		o = m.attempts.byID[c.AttemptID].operation
	}
	if o != nil && o.approval != nil && o.approval.under != nil && len(m.whyEnded(o.approval.under, r.offerFor(o.action))) > 0 {
		w.note("covered call stopped by the end of its standing approval")
	}
}

// checkWorthAsking is for a call that people are asked about.
func (w *world) checkWorthAsking(m *mission, c *call, r rules) {
	for _, a := range m.approvals.all {
		if a.standing == nil {
			continue
		}
		// An offer that lapsed while the request was pending may count against it too.
		why := m.whyUncovered(a, r, m.now().asked, c.ruling)
		w.require(len(why) > 0 || m.unoffered(a.standing.asked.Action.Capability, a.standing.asked.openedAt), 4, "standing approval %s covers the call", a.id)
		if len(why) == 1 {
			w.note("asked only because a standing approval " + why[0])
		}
	}
}

// judgeCoveredRequest is for one that is closed because an answer to another stands.
func (w *world) judgeCoveredRequest(m *mission, r *request) {
	a := m.approvals.all[len(m.approvals.all)-1]
	w.require(a.standing != nil && a.standing.asked.kind == r.kind && number(r.Amount) <= a.amount, 4, "approval %s does not cover request %s", a.id, r.ID)
}

// standingTerms holds an answer that stands to its request's offer, and fills in what it leaves out.
func (w *world) standingTerms(m *mission, r *request, said engine.Terms, entry *engine.Entry) engine.Terms {
	if !said.Standing {
		return said
	}
	if said.Uses.IsZero() {
		said.Uses = quantity(r.offer.uses)
	}
	if said.ExpiresAt.IsZero() {
		said.ExpiresAt = entry.Answer.ExpiresAt
		w.require(number(said.ExpiresAt) >= number(entry.QueryTime())+r.offer.span, 4, "the answer does not stand for as long as is offered")
	}
	w.require(r.offer.uses > 0 && number(said.Uses) <= r.offer.uses && number(said.ExpiresAt) <= m.time+r.offer.span, 4, "%+v is more than the offer, %+v", said, r.offer)
	return said
}
