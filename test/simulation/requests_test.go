package simulation

import (
	"cmp"
	"math"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// An answer is what a reviewer really said.
type answer struct {
	request                        *request
	approving, retracting, genuine bool
	terms                          engine.Terms
}

func (w *world) answer(n *node, m *mission) {
	r := mostly(w, m.requests.all, func(r *request) bool { return !r.closed && len(r.yes) < r.Requirement.Quorum })
	if r != nil {
		w.answerAs(n, m, r, w.usually(pick(w, reviewers...)), w.chance(93))
	}
}

// prove returns a proof that is good only if the answer is genuine, and whom it names.
func (w *world) prove(who engine.Principal, said *answer) (approvers.Proof, engine.Principal) {
	by, requirement := w.approvers, said.request.Requirement
	if !said.genuine && w.chance(50) {
		by = approverstest.Trusting()
	} else if !said.genuine {
		requirement.Version++
	}
	if who.Kind == engine.Host {
		who.Kind = engine.Agent
	}
	return testkit.Must(by.Check(w.ctx, testkit.ReviewerOf(who), requirement)), who
}

func (w *world) answerAs(n *node, m *mission, r *request, who engine.Principal, approving bool) {
	said := &answer{request: r, approving: approving, genuine: w.chance(94)}
	said.terms.Standing = r.offer.uses > 0 && w.chance(75) || w.chance(4)
	if r.Action != nil && w.chance(40) {
		said.terms.Uses = quantity(w.Int64N(5))
	}
	if r.Action != nil && w.chance(25) {
		said.terms.ExpiresAt = quantity(max(m.time, n.now()) + w.Int64N(pick(w, 10*minute, 3*hour)))
	}
	proof, who := w.prove(who, said)
	c := n.track(&call{mission: m, who: who, answer: said})
	var err error
	if said.approving {
		_, err = n.Approve(w.ctx, r.ID, proof, said.terms)
	} else {
		_, err = n.Reject(w.ctx, r.ID, proof, "no")
	}
	n.end(c, err)
	w.checkAcknowledged(c, err, engine.AnswerEntry)
}

// retract has somebody take back an answer, which is usually their own.
func (w *world) retract(n *node, m *mission) {
	unfinished := w.chance(70)
	r := mostly(w, m.requests.all, func(r *request) bool {
		return r.rejecter != "" || len(r.yes) > 0 && (!r.closed || !unfinished && r.approval != nil && !r.approval.withdrawn)
	})
	if r == nil {
		return
	}
	who := pick(w, reviewers...)
	for _, other := range reviewers {
		if _, answered := r.yes[other.ID]; answered && r.rejecter == "" || other.ID == r.rejecter {
			who = other
		}
	}
	said := &answer{request: r, retracting: true, genuine: w.chance(94)}
	proof, who := w.prove(w.usually(who), said)
	c := n.track(&call{mission: m, who: who, answer: said})
	_, err := n.Retract(w.ctx, r.ID, proof)
	if n.end(c, err); c.last(engine.CommandEntry) != nil {
		w.checkAcknowledged(c, err, engine.CommandEntry)
	} else {
		w.checkAcknowledged(c, err, engine.RetractionEntry)
	}
}

func (w *world) judgeRetraction(m *mission, c *call) {
	r := c.answer.request
	w.require(c.answer.retracting && c.answer.genuine && m.mayAnswer(c.who, r), 7, "this principal has not taken an answer back")
	if r.rejecter == c.who.ID {
		r.rejecter = ""
		w.note("rejection taken back")
		return
	}
	_, answered := r.yes[c.who.ID]
	w.require(answered && !r.closed, 4, "there is no answer whose taking back would change anything")
	delete(r.yes, c.who.ID)
	w.note("approval taken back before its quorum")
}

func (w *world) propose(n *node, m *mission) {
	who := pick(w, workers...)
	var command finite.Command = &finite.IssueGrant{Grant: w.newGrant(m, who.ID)}
	if r := mostly(w, m.runs.all, (*run).working); r != nil && w.chance(25) {
		command = &finite.ActivatePlan{RunID: r.id, PlanID: w.newID("plan"), ExpectedPlan: r.plan}
	} else if w.chance(35) {
		command = w.newAmendment(m)
	}
	c := n.track(&call{mission: m, who: who, proposed: command})
	opened, err := n.Propose(w.ctx, who, m.id, engine.Proposal{Command: command})
	n.end(c, err)
	if r := m.requests.byID[opened.ID]; r != nil && c.last(engine.RequestEntry) == nil {
		w.require(!r.closed && r.Requester.ID == who.ID && sameCommand(r.Proposal.Command, command), 4, "request %s is not for the same proposal", r.ID)
		return
	}
	w.checkAcknowledged(c, err, engine.RequestEntry)
}

// siblings returns the open requests that one call needs together.
func (m *mission) siblings(r *request) (siblings []*request) {
	for _, other := range m.requests.all {
		if !other.closed && other.Requester.ID == r.Requester.ID && other.RunID == r.RunID && other.Fingerprint == r.Fingerprint && other.Amount == r.Amount {
			siblings = append(siblings, other)
		}
	}
	return siblings
}

func (m *mission) close(r *request, withSiblings bool) {
	if withSiblings {
		for _, sibling := range m.siblings(r) {
			sibling.closed = true
		}
	}
	r.closed = true
}

func (w *world) judgeRequest(m *mission, c *call, entry *engine.Entry) {
	r := &request{Request: *entry.Request, expires: m.time + day, openedAt: entry.Seq, yes: map[string]engine.Terms{}}
	if r.Proposal != nil {
		w.require(sameCommand(r.Proposal.Command, c.proposed), 4, "the request is not for what was proposed")
	} else {
		asked := &finite.Admit{RunID: r.RunID, OperationID: r.OperationID, GrantID: r.GrantID, Subject: r.Subject, Action: *m.actionOf(entry), Amount: r.Amount}
		r.Action = &asked.Action
		w.require(c.asksFor(asked), 4, "the request is not for what was asked")
		w.checkDefaults(m, c, asked)
	}
	w.require(samePrincipal(r.Requester, c.who), 2, "the request is in another's name")
	for _, sibling := range m.siblings(r) {
		w.require(sibling.Requirement.Name != r.Requirement.Name, 4, "request %s already asks for this", sibling.ID)
	}
	w.require(m.requests.add(r.ID, r), 4, "a request's id was used again")
	if w.chance(3) {
		m.expiries = append(m.expiries, r.expires)
	}
}

func (w *world) judgeAnswer(m *mission, c *call, entry *engine.Entry) {
	said := c.answer
	r := said.request
	w.require(said.genuine, 7, "the proof was not the engine's own, for this requirement")
	w.require(m.mayAnswer(c.who, r), 7, "this principal may not answer %q's request for %s", r.Requester.ID, r.Requirement.Name)
	w.require(!r.closed && m.time < r.expires, 5, "the request was over")
	w.require(!said.retracting && entry.Answer.Approved == said.approving && entry.Answer.Reviewer == c.who.ID, 9, "that is not the answer given")
	if said.approving {
		_, again := r.yes[c.who.ID]
		w.require(!again, 4, "one person counted twice")
		r.yes[c.who.ID] = w.standingTerms(m, r, said.terms, entry)
		return
	}
	w.note("rejection")
	m.close(r, true)
	r.rejecter = c.who.ID
}

// judgeFulfilment is for the command that a last approving answer brings about.
func (w *world) judgeFulfilment(m *mission, c *call, entry *engine.Entry, command finite.Command) {
	if !w.require(c.answer != nil && c.answer.approving && c.permit != nil, 7, "no approving answer comes before this") {
		return
	}
	r := c.answer.request
	// The decision is on record with the answer.
	w.checkAttribution(c.last(engine.AnswerEntry), c.permit.release)
	defer m.close(r, true)
	if r.Proposal != nil {
		w.require(sameCommand(command, r.Proposal.Command), 4, "this is not what was proposed")
		w.judgeCommand(m, c, c.permit.release.rules, entry, command)
		w.note("proposal applied: " + command.Type())
		return
	}
	approve, ok := command.(*finite.Approve)
	if !w.require(ok, 4, "an answer brought about something other than an approval") {
		return
	}
	a := &approval{
		id: approve.Approval.ID, requester: r.Requester.ID, run: r.RunID, action: actionText(*r.Action), amount: number(r.Amount),
		usesLeft: math.MaxInt64, expires: math.MaxInt64, askers: r.askers,
	}
	all, some := true, false
	for _, sibling := range m.siblings(r) {
		w.require(len(sibling.yes) >= sibling.Requirement.Quorum, 4, "request %s has not met its quorum", sibling.ID)
		w.require(m.time < sibling.expires, 5, "request %s has expired", sibling.ID)
		a.met, sibling.approval = append(a.met, sibling.Requirement), a
		for id, terms := range sibling.yes {
			if all, some = all && terms.Standing, some || terms.Standing; !slices.Contains(a.approvers, id) {
				a.approvers = append(a.approvers, id)
			}
			a.usesLeft = min(a.usesLeft, cmp.Or(number(terms.Uses), 1))
			a.expires = min(a.expires, cmp.Or(number(terms.ExpiresAt), m.time+hour))
		}
		if sibling.Requirement.Quorum > 1 {
			w.note("quorum of two")
		}
	}
	if all && a.usesLeft > 1 {
		a.standing, a.usesLeft = &standing{asked: r, uses: a.usesLeft, since: m.time, givenAt: entry.Seq}, 1
	} else if some && !all {
		w.note("standing answer of only part of a quorum")
	}
	if len(a.met) > 1 {
		w.note("approval of two requirements")
	}
	w.require(number(approve.Approval.Uses) == a.usesLeft && number(approve.Approval.ExpiresAt) == a.expires,
		4, "the reviewers gave %d uses until %d", a.usesLeft, a.expires)
	w.require(m.approvals.add(a.id, a), 4, "an approval was replaced")
	m.expiries = append(m.expiries, a.expires)
	a.wish = wish{who: r.Requester, Call: engine.Call{Mission: m.id, RunID: r.RunID, GrantID: r.GrantID, Action: *r.Action, Amount: r.Amount}}
	a.wish.omits = omissions{run: r.RunID == m.defaultRuns[r.Requester.ID], grant: w.chance(50)}
}
