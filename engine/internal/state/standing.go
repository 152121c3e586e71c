package state

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A standing approval is an approval with further terms. Each later call that it covers
// gets an approval of its own, bound to its fingerprint, in the entry before its admit.

// A standingRef finds the newest standing approval for calls of one kind.
type standingRef struct {
	memoryMeta
	Approval string `json:"approval"`
}

// A missingOffer notes when a policy last asked about a capability without offering a standing approval.
type missingOffer struct {
	At uint64 `json:"at"`
}

// toolPreconditions say which tool a capability's name stands for, so no standing approval outlives a change of them.
var toolPreconditions = []string{"definition", "server"}

// SetAsks notes in an entry which rules ask for approval. It completes the
// decision's offer, or drops it where no approval is needed.
func (v *View) SetAsks(entry *model.Entry) {
	d := entry.Decision
	var rules, limits []string
	entry.MemoryRules = nil
	for _, ask := range d.Asks {
		if rules = append(rules, ask.Rule); ask.Remembers {
			entry.MemoryRules = append(entry.MemoryRules, ask.Rule)
		}
		if ask.Limit != "" {
			limits = append(limits, ask.Limit)
		}
	}
	if d.Standing == nil || !v.NeedsApproval(entry) {
		d.Standing = nil
		return
	}
	slices.Sort(rules)
	d.Standing.AskedBy, d.Standing.Limits = slices.Compact(rules), limits
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// standingKey is the same for all the admits that one standing approval may cover, and empty if none is offered.
func (v *View) standingKey(entry *model.Entry) string {
	admit, ok := entry.Parsed.(*finite.Admit)
	offer := entry.Decision.Standing
	if !ok || offer == nil {
		return ""
	}
	parts := []string{"standing", entry.Principal.ID, admit.RunID, admit.Action.Capability, admit.Action.Resource, offer.Same, offer.Value}
	for _, name := range toolPreconditions {
		parts = append(parts, fmt.Sprintf("%#v", admit.Action.Preconditions.Value()[name]))
	}
	for _, need := range entry.Decision.Approvals {
		parts = append(parts, fmt.Sprint(need))
	}
	for i := range entry.Charges {
		if slices.Contains(offer.Limits, entry.Charges[i].Limit) {
			parts = append(parts, entry.Charges[i].ID)
		}
	}
	return v.shortDigest(append(append(parts, ""), offer.AskedBy...)...)
}

// checkStands refuses a standing approval that has ended, or that the policy no longer offers on these terms.
func (v *View) checkStands(given *approval, offer *model.Offer, now finite.Quantity) error {
	asked := v.request(given.Standing.Request)
	switch {
	case given.Void:
		return voidRefusal(given.ID)
	case given.Withdrawn:
		return model.Refuse(finite.ErrApprovalInvalid, "standing approval %q was withdrawn; ask for a new one", given.ID)
	case !now.Less(given.ExpiresAt):
		return model.Refuse(finite.ErrApprovalInvalid, "standing approval %q has expired; ask for a new one", given.ID)
	case offer == nil || asked == nil || asked.Entry < v.missingOffers.value(asked.Action.Capability).At ||
		offer.Same != asked.Standing.Same || !now.Less(offer.For.After(given.Standing.Since)) ||
		!subset(offer.AskedBy, asked.Standing.AskedBy):
		return model.Refuse(finite.ErrApprovalInvalid, "the policy no longer lets approval %q stand for this call; admit the action as a new operation", given.ID)
	}
	return nil
}

// StandingFor returns the standing approval that covers an admit, or "".
func (v *View) StandingFor(entry *model.Entry) string {
	if v.Head.Standing == 0 || entry.Decision.Standing == nil {
		return ""
	}
	given, offer := v.approval(v.standings.value(v.standingKey(entry)).Approval), entry.Decision.Standing
	if given == nil || v.checkStands(given, offer, entry.Time) != nil || given.Standing.Covered+1 >= min(given.Standing.Uses, offer.Uses) ||
		given.Amount.Less(entry.Parsed.(*finite.Admit).Amount) {
		return ""
	}
	return given.ID
}

// Cover records an approval of an entry's admit under a standing one, and makes the admit name it.
func (v *View) Cover(entry *model.Entry, standingID string) error {
	admit, standing := *entry.Parsed.(*finite.Admit), v.approvals.value(standingID)
	own := finite.Approval{
		ID: approvalPrefix + v.DerivedID("covered", strconv.FormatUint(v.Head.Seq, 10)), RunID: admit.RunID, Fingerprint: admit.Action.Fingerprint(),
		Approver: standing.Approver, Uses: finite.Q(1), ExpiresAt: standing.ExpiresAt,
	}
	covering := &model.Entry{
		Format: model.Format, Time: entry.Time, Principal: entry.Principal, Via: model.ViaStanding,
		StandingID: standingID, PayloadKey: entry.PayloadKey, Parsed: &finite.Approve{Approval: own},
	}
	changes, err := v.Check(covering)
	if err != nil {
		return err
	}
	if v.Accept(covering, changes); entry.SentApprovalID == nil {
		entry.SentApprovalID = new(admit.ApprovalID)
	}
	admit.ApprovalID, entry.Parsed = own.ID, &admit
	return nil
}

// checkCover holds a covered call's approval to the standing one. Whether the call is of its kind is checked at the admit.
func (v *View) checkCover(entry *model.Entry, own *finite.Approval) error {
	given := v.approvals.value(entry.StandingID)
	if given.Standing == nil || given.Restores != v.Head.Restores || given.Standing.Covered+1 >= given.Standing.Uses || given.Requester != entry.Principal.ID ||
		own.RunID != given.RunID || own.Uses != finite.Q(1) || own.ExpiresAt != given.ExpiresAt || own.Approver != given.Approver {
		return model.Refuse(finite.ErrApprovalInvalid, "approval %q does not stand for approval %q", entry.StandingID, own.ID)
	}
	return nil
}

// checkCovered is for a command whose operation has an approval under a standing one.
func (v *View) checkCovered(entry *model.Entry, own *approval) error {
	given, offer := v.approval(own.StandingID), entry.Decision.Standing
	var asked *request
	if given != nil && given.Standing != nil {
		asked = v.request(given.Standing.Request)
	}
	if asked == nil {
		v.Fail("standing approval %q cannot be read", own.StandingID)
		return v.err
	}
	if !v.NeedsApproval(entry) {
		offer = asked.Standing
	}
	if entry.Type == "admit" && !entry.Erased && !entry.MemoryReplaced && v.standingKey(entry) != asked.StandingKey {
		return model.Refuse(finite.ErrApprovalInvalid, "standing approval %q is for calls of another kind; ask for a new one", given.ID)
	}
	return v.checkStands(given, offer, entry.Time)
}

func (v *View) enactCover(entry *model.Entry, own *finite.ApprovalRecord) {
	given := v.approvals.value(entry.StandingID)
	// The reviewers were told of every rule that asked, so all count here: a later bundle may make any of them depend
	// on memory.
	var told []string
	if asked := v.request(given.Standing.Request); asked != nil {
		told = asked.Standing.AskedBy
	}
	v.approvals.put(own.ID, &approval{PayloadKey: entry.PayloadKey, Restores: given.Restores, MemoryRules: told, Approval: model.Approval{
		ApprovalRecord: *own, Requester: given.Requester, Amount: given.Amount,
		Requirements: given.Requirements, Approvers: given.Approvers, StandingID: given.ID,
	}})
	given.Standing = new(*given.Standing)
	given.Standing.Covered++
	v.approvals.put(given.ID, &given)
}

// standingUses returns how many calls the answers let their approval stand for, or 0 unless all of them do.
func standingUses(answers []model.Answer) uint64 {
	least := model.MaxQuantity
	for _, answer := range answers {
		if least = model.Min(least, answer.Uses); !answer.Standing {
			return 0
		}
	}
	uses, _ := least.Uint64()
	return uses
}

// enactStanding makes a new approval stand, in the place of any other for calls of its kind.
func (v *View) enactStanding(entry *model.Entry, r *request, given *approval, uses uint64) {
	given.Standing = &model.Standing{Request: r.ID, Since: entry.Time, Uses: uses}
	ref := v.standings.value(r.StandingKey)
	if ref.At == 0 {
		v.Head.Standing++
	}
	ref.At, ref.Approval = entry.Seq, given.ID
	v.schedule(KindStanding, r.StandingKey, &ref.memoryMeta, given.ExpiresAt)
	v.standings.put(r.StandingKey, &ref)
}

// CheckStandingTerms holds an answer that stands to what its request offers. The answer has its defaults filled in.
func CheckStandingTerms(r *model.Request, answer *model.Answer) error {
	switch offer := r.Standing; {
	case !answer.Standing:
	case offer == nil || !answer.Approved:
		return model.Refuse(finite.ErrInvalidRecord, `this answer cannot stand for later calls; a policy offers that with "standing" in a capability's checks`)
	case answer.Uses.IsZero() || finite.Q(offer.Uses).Less(answer.Uses):
		return model.Refuse(finite.ErrInvalidRecord, "uses is %s; the policy lets an approval stand for at most %d calls", answer.Uses, offer.Uses)
	case answer.ExpiresAt.IsZero() || offer.For.After(answer.Time).Less(answer.ExpiresAt):
		return model.Refuse(finite.ErrInvalidRecord, "expiresAt is too late; the policy lets an approval stand for at most %s", offer.For)
	}
	return nil
}

// CloseCovered ends the other pending requests that a request's approval now stands for, so that their calls go on.
func (v *View) CloseCovered(id string, by model.Principal, now finite.Quantity) {
	r := v.request(id)
	given := v.approvals.value(r.ApprovalID)
	if given.Standing == nil {
		return
	}
	var groups []string
	for _, item := range v.backlogs.value(r.Requester.ID).Requests {
		other := v.request(item.ID)
		if other == nil || other.StandingKey != r.StandingKey || given.Amount.Less(other.Amount) {
			continue
		}
		if group := groupID(&other.Request); !slices.Contains(groups, group) {
			if groups = append(groups, group); uint64(len(groups)) >= given.Standing.Uses {
				return
			}
		}
		v.Record(&model.Entry{Kind: model.ClosureEntry, Time: now, Principal: by, RequestID: other.ID, Closed: model.Covered})
	}
}

// Stands reports whether an approval could cover another call, if the policy still offers that.
func (v *View) Stands(approvalID string) bool {
	given := v.approval(approvalID)
	if given == nil || given.Standing == nil || given.Standing.Covered+1 >= given.Standing.Uses {
		return false
	}
	asked := v.request(given.Standing.Request)
	return asked != nil && v.standings.value(asked.StandingKey).Approval == approvalID && v.checkStands(given, asked.Standing, v.Now()) == nil
}

// OffersAsIn reports whether the decision of an admit makes the offer that a request has.
func (v *View) OffersAsIn(entry *model.Entry, requestID string) bool {
	return entry.Decision.Standing != nil && v.standingKey(entry) == v.request(requestID).StandingKey
}

// MemoryRulesOf returns the rules that asked for a request because of what the mission remembered.
func (v *View) MemoryRulesOf(requestID string) []string { return v.request(requestID).MemoryRules }

// StandingRequest returns the request whose approval a record of kind [KindStanding] names, or "" if that has ended.
func (v *View) StandingRequest(id string) string {
	if approvalID := v.standings.value(id).Approval; v.Stands(approvalID) {
		return v.approvals.value(approvalID).Standing.Request
	}
	return ""
}
