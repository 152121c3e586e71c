package simulation

import (
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

// A mission is the oracle's account of one, kept from what became durable.
type mission struct {
	id       string
	contract finite.Contract
	state    finite.MissionState
	// suspenders are those who have suspended it since it was last open.
	suspenders []string
	account
	journal  []*engine.Entry
	audited  int
	revision uint64
	time     int64

	runs       index[run]
	grants     index[grant]
	operations index[operation]
	attempts   index[attempt]
	requests   index[request]
	approvals  index[approval]
	// defaultRuns is by principal.
	defaultRuns map[string]string

	// events has one for each entry, and places is by the engine's id of a fact.
	events []*event
	memory memory
	places map[string]place
	// covering is the approval that the next entry must use.
	covering *approval

	// Only an erasable mission is ever erased, which leaves the others whole for the replay. Erased counts entries.
	erasable  bool
	erased    int
	keptHeads []string

	// These only steer the next steps. The edge is when a fact, a count or a standing approval of late ends.
	wishes   []wish
	expiries []int64
	edge     int64
}

// An index keeps records in order too, since picking from a map would not replay.
type index[T any] struct {
	all  []*T
	byID map[string]*T
}

func (x *index[T]) add(id string, record *T) (isNew bool) {
	if x.byID == nil {
		x.byID = map[string]*T{}
	}
	isNew = x.byID[id] == nil
	x.all, x.byID[id] = append(x.all, record), record
	return isNew
}

type account struct{ limit, spent, reserved int64 }

func (a account) left() int64 { return a.limit - a.spent - a.reserved }

// fits lets a free call through even after an overrun has passed the limit.
func (a account) fits(amount int64) bool { return amount <= max(a.left(), 0) }

type run struct {
	id, startedBy, plan string
	state               finite.RunState
	epoch               int
	movedBy             engine.Principal
	byAgent             bool
}

func (r *run) openTo(who engine.Principal) bool { return !r.byAgent || r.startedBy == who.ID }

func (r *run) working() bool { return r.state == finite.RunReady || r.state == finite.RunRunning }

type grant struct {
	finite.Grant
	account
	// chain is the grant and its ancestors.
	chain   []*grant
	revoked bool
}

func (g *grant) inForce(now int64) bool {
	return !slices.ContainsFunc(g.chain, func(g *grant) bool {
		return g.revoked || now < number(g.NotBefore) || now >= number(g.ExpiresAt)
	})
}

func (g *grant) lists(action finite.Action) bool {
	return !slices.ContainsFunc(g.chain, func(g *grant) bool {
		return !slices.Contains(g.Actions, action.Capability) || !slices.Contains(g.Resources, action.Resource)
	})
}

// held reports whether an overrun that is not settled stops the grant.
func (m *mission) held(g *grant) bool {
	return slices.ContainsFunc(m.attempts.all, func(a *attempt) bool {
		return a.reported > 0 && a.status.Open() && slices.Contains(g.chain, a.operation.grant)
	})
}

func (m *mission) hasRoom(g *grant, amount int64) bool {
	return !m.held(g) && !slices.ContainsFunc(g.chain, func(g *grant) bool { return !g.fits(amount) })
}

type operation struct {
	// disputed is set once an attempt that was settled as not applied is reported as applied.
	disputed bool

	id        string
	requester engine.Principal
	run       *run
	grant     *grant
	approval  *approval
	action    finite.Action
	attempts  []*attempt
	// payload is the entry that has it.
	payload *event

	// The rest is what the outside world saw.
	key     string
	applied bool
	// reporters counts the reports on their way that name no attempt, and so must meet no newer one.
	reporters int
}

func (o *operation) last() *attempt { return o.attempts[len(o.attempts)-1] }

// isFor cannot tell the preconditions of an erased call, unless an approval keeps its fingerprint.
func (o *operation) isFor(action finite.Action) bool {
	if o.payload.erased && o.approval == nil {
		return effectOf(o.action) == effectOf(action)
	}
	return actionText(o.action) == actionText(action)
}

type attempt struct {
	id                     string
	operation              *operation
	amount, cost, deadline int64
	epoch                  int
	status                 finite.AttemptStatus
	preparedAt             int64
	// effects are the names of what it does, as the policy at its dispatch gave them.
	effects []string
	// reported is a cost above the amount. Until the settlement, cost is the excess.
	reported int64
	// byRequester is set if it was settled on its requester's word, which may be false.
	byRequester bool
	toolOutput

	// The rest is what the outside world saw. A void attempt can no longer land.
	started, applied, void bool
	charge                 int64
	adapterOn              *node
	ticket, receipt        string
}

type toolOutput struct {
	result string
	failed bool
}

// output is what the tool really gave, if it ran.
func (a *attempt) output() toolOutput {
	return toolOutput{a.receipt, a.charge%4 == 1}
}

func (a *attempt) outcome() engine.Outcome {
	return engine.Outcome{Effect: finite.Applied, Cost: quantity(a.charge), Result: []byte(a.output().result), Failed: a.output().failed}
}

func outputOf(outcome engine.Outcome) toolOutput {
	return toolOutput{string(outcome.Result), outcome.Failed}
}

func (a *attempt) inFlight() bool {
	return a.status == finite.AttemptDispatched || a.status == finite.AttemptUnknown
}

type request struct {
	engine.Request
	expires int64
	yes     map[string]engine.Terms
	closed  bool
	effects []string
	// rejecter is set while a rejection has not been taken back.
	rejecter string
	approval *approval

	// These are as the policy had them when it asked.
	openedAt uint64
	under    rules
	offer    offer
	kind     kind
	askers   []string
}

// rejected reports whether a person's rejection stands against one of the effects.
func (m *mission) rejected(requester string, effects []string) bool {
	return slices.ContainsFunc(m.requests.all, func(r *request) bool {
		return r.rejecter != "" && m.time < r.expires && r.Requester.ID == requester &&
			slices.ContainsFunc(r.effects, func(effect string) bool { return slices.Contains(effects, effect) })
	})
}

type approval struct {
	id, requester, run, action string
	amount, usesLeft, expires  int64
	met                        []approvers.Requirement
	used, withdrawn            bool
	wish                       wish
	approvers, askers          []string
	standing                   *standing
	// under is the standing approval that this one comes from, for the action with the fingerprint.
	under       *approval
	fingerprint string
}

// actionText identifies an action without relying on fingerprints.
func actionText(action finite.Action) string {
	return effectOf(action) + " if " + action.Preconditions.String()
}

func effectOf(action finite.Action) string {
	return action.Capability + " " + action.Resource + " " + action.Payload.String()
}

func (m *mission) head() string {
	if len(m.journal) == 0 {
		return ""
	}
	return m.journal[len(m.journal)-1].Hash
}

func (m *mission) accounts(o *operation) []*account {
	accounts := []*account{&m.account}
	for _, g := range o.grant.chain {
		accounts = append(accounts, &g.account)
	}
	return accounts
}

func (w *world) mission(id string) *mission {
	if at := slices.IndexFunc(w.missions, func(m *mission) bool { return m.id == id }); at >= 0 {
		return w.missions[at]
	}
	return nil
}
