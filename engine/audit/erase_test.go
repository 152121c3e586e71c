package audit_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/internal/testkit"
)

const erasable = "quintessa@example.com"

// A mailroom makes calls that have the erasable text. Those of "pay" need an approval, which may stand,
// and any that a host finishes sets a fact.
type mailroom struct {
	*testkit.Engine
	t     *testing.T
	store *memstore.Store
}

func newMailroom(t *testing.T, age time.Duration) mailroom {
	store, clock := memstore.New(), &testkit.Clock{}
	clock.Set(time.Now().Add(-age))
	e := testkit.NewEngine(engine.Config{Store: store, Clock: clock.Now, Authorizer: engine.AuthorizerFunc(func(_ context.Context, query *engine.Query) (engine.Decision, error) {
		decision := testkit.Permit(query)
		if query.Type == "admit" && query.Action.Capability == "pay" {
			decision.Approvals, decision.Standing = []approvers.Requirement{{Name: "lead", Version: 1, Quorum: 1}}, &engine.Offer{Uses: 9, For: 3_600_000}
		}
		if query.Result != nil {
			decision.Facts = []engine.Fact{soundFact("sent")}
		}
		return decision, nil
	})})
	contract := finite.NewContract("m", finite.Q(100), finite.Q(1<<50), []string{"mail", "pay"}, []string{"crm"})
	testkit.Check(t, e.Seed(t.Context(), contract, contract.NewGrant("g", testkit.Agent.ID, contract.Budget)))
	return mailroom{e, t, store}
}

func (m mailroom) begin(capability string) (engine.Dispatch, error) {
	action := testkit.Must(finite.NewAction(capability, "crm", map[string]any{"to": erasable}))
	return m.Begin(m.t.Context(), testkit.Agent, engine.Call{Mission: "m", Action: action})
}

func (m mailroom) run(capability string) {
	begun := testkit.Must(m.begin(capability))
	testkit.Must(m.Finish(m.t.Context(), testkit.Host, "m", begun.OperationID, engine.Report{Ticket: begun.Ticket, Effect: finite.Applied}))
}

func (m mailroom) ask() string {
	refusal, _ := errors.AsType[*engine.Refusal](testkit.ErrorOf(m.begin("pay")))
	return refusal.Requests[0].ID
}

func (m mailroom) approve(terms engine.Terms) {
	request := m.ask()
	testkit.Must(m.Approve(m.t.Context(), request, testkit.Must(m.Prove(m.t.Context(), testkit.ReviewerOf(testkit.Owner), request)), terms))
}

func (m mailroom) holds(text string) bool {
	return slices.ContainsFunc(testkit.Journal(m.store, "m"), func(entry *engine.Entry) bool { return bytes.Contains(entry.Line(), []byte(text)) })
}

// misanswer leaves a refusal that names a request which does not exist.
func (m mailroom) misanswer() {
	request := m.ask()
	proof := testkit.Must(m.Prove(m.t.Context(), testkit.ReviewerOf(testkit.Owner), request))
	testkit.Equal(m.t, "the refusal", engine.CodeOf(testkit.ErrorOf(m.Reject(m.t.Context(), request+"0", proof, erasable))), finite.ErrNotFound)
}

func TestGuarantee9AnErasureSparesExactlyWhatMayYetBeNeeded(t *testing.T) {
	for name, row := range map[string]struct {
		age     time.Duration
		history func(mailroom)
		// spared is why the text stays, if it does.
		spared string
	}{
		"an open call":            {0, func(m mailroom) { testkit.Must(m.begin("mail")) }, "is not settled"},
		"a finished call":         {0, func(m mailroom) { m.run("mail") }, ""},
		"a pending request":       {0, func(m mailroom) { m.ask() }, "waits for answers"},
		"an answer to no request": {0, mailroom.misanswer, "waits for answers"},
		"an overdue request":      {48 * time.Hour, func(m mailroom) { m.ask() }, ""},
		"an unused approval":      {0, func(m mailroom) { m.approve(engine.Terms{}) }, "can still be used"},
		"a used approval":         {0, func(m mailroom) { m.approve(engine.Terms{}); m.run("pay") }, ""},
		"a standing approval":     {0, func(m mailroom) { m.approve(engine.Terms{Standing: true}); m.run("pay") }, "can still be used"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMailroom(t, row.age)
			row.history(m)
			var findings []audit.Finding
			totals := testkit.Must(audit.Erasure{Containing: []string{erasable}, OnFinding: func(f audit.Finding) { findings = append(findings, f) }}.Run(t.Context(), m.store))
			stays := m.holds(erasable)
			testkit.Equal(t, "the text stays", stays, row.spared != "")
			testkit.Equal(t, "something is called open", totals.StillOpen > 0, stays)
			testkit.Contains(t, findings[0].What, row.spared)
			testkit.Equal(t, "the entries that verify as erased", testkit.Must(audit.Verifier{}.Store(t.Context(), m.store)).Erased, totals.Erased)
		})
	}
}

func TestGuarantee9ContentThatIsGoneWithoutAnErasureIsAFault(t *testing.T) {
	m := newMailroom(t, 0)
	m.run("mail")
	var export bytes.Buffer
	for _, entry := range testkit.Journal(m.store, "m") {
		export.Write(append(slices.Clone(entry.WithoutContent()), '\n'))
	}
	_, err := audit.Verifier{}.Export(t.Context(), strings.NewReader(export.String()))
	if _, isFault := errors.AsType[*audit.Fault](err); !isFault || !strings.Contains(err.Error(), "no erasure is on record") {
		t.Errorf("got %v", err)
	}
	testkit.Equal(t, "missing from a redacted export", testkit.Must(audit.Verifier{Redacted: true}.Export(t.Context(), &export)).Missing, 2)
}

func TestAReportOnAnErasedCallMakesOnlyItsFactsUnreadable(t *testing.T) {
	for erased, want := range map[bool]string{true: "the call's payload is erased", false: ""} {
		m := newMailroom(t, 0)
		begun := testkit.Must(m.begin("mail"))
		testkit.Must(m.Finish(t.Context(), testkit.Agent, "m", begun.OperationID, engine.Report{Ticket: begun.Ticket, Effect: finite.Applied}))
		testkit.Must(audit.Erasure{Containing: []string{erasable}}.Run(t.Context(), m.store))
		if erased {
			testkit.Must(m.Finish(t.Context(), testkit.Host, "m", begun.OperationID, engine.Report{Effect: finite.Applied}))
		} else {
			m.run("mail")
		}
		testkit.Equal(t, "why the fact is unreadable", testkit.Must(m.Facts(t.Context(), testkit.Owner, "m", engine.Page{})).Items[0].Unreadable, want)
	}
}

// busyStore lets the mission go on just before an erasure takes its lock.
type busyStore struct {
	engine.Remover
	meanwhile func()
}

func (s busyStore) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	s.meanwhile()
	return s.Remover.Exclusive(ctx, mission, decide)
}

func TestGuarantee9ACallThatIsFinishedDuringAnErasureLosesItsResultToo(t *testing.T) {
	m := newMailroom(t, 0)
	begun := testkit.Must(m.begin("mail"))
	finish := func() {
		testkit.Must(m.Finish(t.Context(), testkit.Host, "m", begun.OperationID, engine.Report{Effect: finite.Applied, Result: []byte(`"her home address"`)}))
	}
	totals := testkit.Must(audit.Erasure{Containing: []string{erasable}}.Run(t.Context(), busyStore{m.store, finish}))
	testkit.Equal(t, "the totals", totals, audit.ErasureTotals{Erased: 2})
	testkit.Equal(t, "the result stays", m.holds("her home address"), false)
}

func TestGuarantee9ACallThatBeginsDuringAnErasureKeepsThePayloadOfItsRequest(t *testing.T) {
	m := newMailroom(t, 0)
	m.approve(engine.Terms{})
	totals := testkit.Must(audit.Erasure{Containing: []string{erasable}}.Run(t.Context(), busyStore{m.store, func() { testkit.Must(m.begin("pay")) }}))
	testkit.Equal(t, "the erased entries", totals.Erased, 0)
	testkit.Equal(t, "the payload stays", m.holds(erasable), true)
}
