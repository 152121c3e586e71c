package state

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// The kinds of record that others scan.
const (
	KindAnswer   = "answer"
	KindCall     = "call"
	KindCount    = "count"
	KindFact     = "fact"
	KindGrant    = "grant"
	KindHead     = "mission"
	KindOpen     = "open"
	KindPending  = "pending"
	KindPrepared = "prepared"
	KindPruned   = "pruned"
	KindRun      = "run"
	KindSpending = "spending"
	KindStanding = "standing"
)

// onlyID is the id of a record that a mission has only one of.
const onlyID = "-"

// HeadKey names a mission's [Head].
var HeadKey = store.Key{Kind: KindHead, ID: onlyID}

// PrunedKey names the only record of a mission that was pruned, which is the last line of its chain.
var PrunedKey = store.Key{Kind: KindPruned, ID: onlyID}

type tables struct {
	contracts    table[finite.Contract]
	grants       table[finite.Grant]
	usages       table[usage] // by grant
	runs         table[model.Run]
	participants table[participant] // by principal
	spendings    table[spending]    // by day and capability

	calls         table[call]
	attempts      table[attemptRef]
	open          table[Open]     // by age
	prepared      table[Prepared] // by age
	inFlight      table[inFlight] // by payload key or identity key
	applied       table[applied]  // likewise
	kept          table[kept]     // by requester and payload key
	approvals     table[approval]
	waits         table[finite.WaitRecord]
	assessments   table[finite.Assessment]
	names         table[finite.UsedName]
	requests      table[request]
	pending       table[marker]       // requests that are pending
	backlogs      table[backlog]      // by requester
	groups        table[idList]       // the requests that together make one approval
	callApprovals table[idList]       // approvals, by requester, run and fingerprint
	rejections    table[[]rejection]  // by requester and key
	answers       table[answerRef]    // by reviewer and age
	twins         table[idList]       // the last requests, by payload key or identity key
	standings     table[standingRef]  // by standing key
	missingOffers table[missingOffer] // by capability
	counts        table[count]        // by name and digest
	facts         table[fact]         // likewise
	expiries      table[expiry]       // by time
	pruned        table[jsontext.Value]

	byKind  map[string]anyTable
	inOrder []anyTable
}

// commonTables is how many tables, from the first, hold records that every call needs. Trim keeps those.
const commonTables = 6

func (v *View) attach() {
	v.byKind, v.inOrder = make(map[string]anyTable, 32), make([]anyTable, 0, 32)
	attach(v, &v.contracts, "contract")
	attach(v, &v.grants, KindGrant)
	attach(v, &v.usages, "usage")
	attach(v, &v.runs, KindRun)
	attach(v, &v.participants, "worker")
	attach(v, &v.spendings, KindSpending)

	attach(v, &v.calls, KindCall)
	attach(v, &v.attempts, "attempt")
	attach(v, &v.open, KindOpen)
	attach(v, &v.prepared, KindPrepared)
	attach(v, &v.inFlight, "underway")
	attach(v, &v.applied, "applied")
	attach(v, &v.kept, "kept")
	attach(v, &v.approvals, "approval")
	attach(v, &v.waits, "wait")
	attach(v, &v.assessments, "assessment")
	attach(v, &v.names, "name")
	attach(v, &v.requests, "request")
	attach(v, &v.pending, KindPending)
	attach(v, &v.backlogs, "backlog")
	attach(v, &v.groups, "group")
	attach(v, &v.callApprovals, "cover")
	attach(v, &v.rejections, "rejection")
	attach(v, &v.answers, KindAnswer)
	attach(v, &v.twins, "twins")
	attach(v, &v.standings, KindStanding)
	attach(v, &v.missingOffers, "unoffered")
	attach(v, &v.counts, KindCount)
	attach(v, &v.facts, KindFact)
	attach(v, &v.expiries, "expiry")
	attach(v, &v.pruned, KindPruned)
}

func attach[T any](v *View, t *table[T], kind string) {
	t.view, t.kind = v, kind
	v.byKind[kind], v.inOrder = t, append(v.inOrder, t)
}
