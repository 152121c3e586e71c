package state

import (
	"cmp"
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

func (v *View) enactRequest(entry *model.Entry) {
	opened := entry.Request
	if opened == nil || opened.Status != model.Pending || len(opened.Answers) > 0 || opened.Requirement.Quorum < 1 ||
		(opened.Action == nil) == (opened.Proposal == nil) || opened.ID != v.nextRequestID() {
		v.Fail("it does not hold a new request")
		return
	}
	r := &request{
		Request: *opened, Entry: entry.Seq, PayloadAt: cmp.Or(entry.PayloadAt, entry.Seq),
		PayloadKey: entry.PayloadKey, IdentityKey: entry.IdentityKey, StandingKey: entry.StandingKey, MemoryRules: entry.MemoryRules,
	}
	if entry.PayloadAt != 0 && !slices.ContainsFunc(v.group(opened), func(member *request) bool {
		return member.PayloadAt == r.PayloadAt && member.PayloadKey == r.PayloadKey
	}) {
		v.Fail("its payload is not that of another request for the same call")
	}
	if r.Reasons, r.Standing = nil, opened.Standing.WithValue(""); opened.Action != nil {
		r.Action = &finite.Action{Capability: opened.Action.Capability, Resource: opened.Action.Resource}
		for _, key := range keysOf(r.PayloadKey, r.IdentityKey) {
			earlier := v.twins.value(key).IDs
			v.twins.put(key, &idList{IDs: append(slices.Clip(earlier[max(0, len(earlier)-maxTwins):]), r.ID)})
		}
		if r.Standing == nil && v.Head.Standing > 0 {
			v.missingOffers.put(r.Action.Capability, &missingOffer{At: entry.Seq})
		}
	} else {
		r.Proposal = &model.Proposal{Command: opened.Proposal.Command}
	}
	v.requests.put(model.RequestKey(r.ID), r)
	v.addPending(r)
	v.groups.put(groupID(opened), &idList{IDs: append(slices.Clip(v.groups.value(groupID(opened)).IDs), r.ID)})
}

// maxTwins is how many earlier requests with one effect a reviewer is shown.
const maxTwins = 10

func (v *View) addPending(r *request) {
	v.pending.put(model.RequestKey(r.ID), &marker{})
	waiting := v.backlogs.value(r.Requester.ID).Requests
	v.backlogs.put(r.Requester.ID, &backlog{Requests: append(slices.Clip(waiting), backlogItem{r.ID, r.ExpiresAt})})
}

// AnswersOf returns what the ids of a person's records of kind [KindAnswer] start with.
func AnswersOf(reviewer string) string { return Digest(reviewer)[:32] }

func (v *View) enactAnswer(entry *model.Entry) {
	stored := v.request(entry.RequestID)
	if stored == nil || entry.Answer == nil || entry.Answer.Reviewer != entry.Principal.ID {
		v.Fail("it does not answer a request")
		return
	}
	if err := cmp.Or(
		CheckAnswerable(&stored.Request, entry.Principal, entry.Answer.Approved, entry.Time, entry.Format),
		CheckStandingTerms(&stored.Request, entry.Answer),
	); err != nil {
		v.Fail("the answer does not count: %s", err.Error())
		return
	}
	r, answer := *stored, *entry.Answer
	answer.Note, answer.Name = "", entry.Principal.Attributes["name"]
	r.Answers, r.AnswersAt = append(slices.Clip(r.Answers), answer), append(slices.Clip(r.AnswersAt), entry.Seq)
	v.requests.put(model.RequestKey(r.ID), &r)
	v.answers.insert(AnswersOf(answer.Reviewer)+sortableID(^entry.Seq), &answerRef{Request: r.ID, At: entry.Seq})
	switch {
	case !answer.Approved:
		v.closeGroup(&r, model.Superseded)
		v.setStatus(r.ID, model.Rejected)
		v.enactRejection(entry, &r)
	case len(r.Answers) >= r.Requirement.Quorum:
		v.setStatus(r.ID, model.Approved)
	}
}

func (v *View) enactRejection(entry *model.Entry, r *request) {
	// A proposal has no payload, and goes by its fingerprint.
	for _, key := range keysOf(cmp.Or(r.PayloadKey, r.Fingerprint), r.IdentityKey) {
		v.changeRejections(r.Requester.ID, key, func(old rejection) bool { return !entry.Time.Less(old.Until) },
			rejection{Request: r.Ref(), Fingerprint: r.Fingerprint, AnswerAt: entry.Seq, Until: r.ExpiresAt})
	}
	v.Head.RejectionsUntil = model.Max(v.Head.RejectionsUntil, r.ExpiresAt)
}

// changeRejections keeps each rejection of an effect apart, so that taking one back lifts no other.
func (v *View) changeRejections(requester, key string, drop func(rejection) bool, added ...rejection) {
	id := Digest(requester, key)
	if kept := append(slices.DeleteFunc(slices.Clone(v.rejections.value(id)), drop), added...); len(kept) > 0 {
		v.rejections.put(id, &kept)
	} else {
		v.rejections.put(id, nil)
	}
}

func (v *View) enactClosure(entry *model.Entry) {
	r := v.request(entry.RequestID)
	switch {
	case r == nil || !slices.Contains(v.groups.value(groupID(&r.Request)).IDs, r.ID):
		v.Fail("it does not close an open request")
	case entry.Closed == model.Expired:
		v.closeGroup(r, model.Expired)
	case entry.Closed == model.Superseded || entry.Closed == model.Covered:
		v.setStatus(r.ID, entry.Closed)
		others := slices.DeleteFunc(slices.Clone(v.groups.value(groupID(&r.Request)).IDs), func(id string) bool { return id == r.ID })
		v.groups.put(groupID(&r.Request), &idList{IDs: others})
	default:
		v.Fail("a request cannot be closed as %.40q", entry.Closed)
	}
}

// enactFulfilment ends a group whose approval, or proposed command, has been applied.
func (v *View) enactFulfilment(entry *model.Entry, granted *finite.ApprovalRecord) {
	r := v.request(entry.RequestID)
	if r == nil || !quorumsMet(v.group(&r.Request)) || !sameCommand(entry.Parsed, v.OutcomeOf(r.ID)) {
		v.Fail("it does not follow from an approved request")
		return
	}
	if granted != nil {
		given := &approval{PayloadAt: r.PayloadAt, PayloadKey: r.PayloadKey, Restores: v.Head.Restores, MemoryRules: slices.Clone(r.MemoryRules)}
		given.ApprovalRecord, given.Requester, given.Amount = *granted, r.Requester.ID, r.Amount
		var answers []model.Answer
		for _, member := range v.group(&r.Request) {
			given.Requirements, answers = append(given.Requirements, member.Requirement), append(answers, member.Answers...)
			given.MemoryRules = slices.DeleteFunc(given.MemoryRules, func(rule string) bool { return !slices.Contains(member.MemoryRules, rule) })
			for _, answer := range member.Answers {
				if !slices.Contains(given.Approvers, answer.Reviewer) {
					given.Approvers = append(given.Approvers, answer.Reviewer)
				}
			}
			fulfilled := *member
			fulfilled.ApprovalID = granted.ID
			v.requests.put(model.RequestKey(member.ID), &fulfilled)
		}
		if uses := standingUses(answers); uses > 1 {
			v.enactStanding(entry, r, given, uses)
		}
		v.approvals.put(granted.ID, given)
		id := callApprovalsID(r.Requester.ID, r.RunID, r.Fingerprint)
		usable := slices.DeleteFunc(slices.Clone(v.callApprovals.value(id).IDs), func(id string) bool {
			earlier := v.approval(id)
			return earlier == nil || !earlier.Usable(entry.Time)
		})
		v.callApprovals.put(id, &idList{IDs: append(usable, granted.ID)})
	}
	v.groups.put(groupID(&r.Request), nil)
}

func sameCommand(a, b finite.Command) bool {
	first, firstErr := finite.MarshalCommand(a)
	second, secondErr := finite.MarshalCommand(b)
	return firstErr == nil && secondErr == nil && slices.Equal(first, second)
}

// closeGroup ends every request of a group, since none is of use without the others.
func (v *View) closeGroup(r *request, status model.RequestStatus) {
	for _, member := range v.group(&r.Request) {
		v.setStatus(member.ID, status)
	}
	v.groups.put(groupID(&r.Request), nil)
}

func (v *View) setStatus(id string, status model.RequestStatus) {
	key := model.RequestKey(id)
	r := v.requests.value(key)
	if r.Status == model.Pending {
		v.pending.put(key, nil)
		waiting := slices.Clone(v.backlogs.value(r.Requester.ID).Requests)
		v.backlogs.put(r.Requester.ID, &backlog{Requests: slices.DeleteFunc(waiting, func(item backlogItem) bool { return item.ID == id })})
	}
	r.Status = status
	v.requests.put(key, &r)
}
