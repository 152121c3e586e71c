package audit_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/internal/testkit"
)

var (
	owner = engine.Principal{ID: "ann", Kind: engine.Human}
	host  = engine.Principal{ID: "host", Kind: engine.Host}
)

// A shop is an engine on one mission, whose policy allows everything, on the approvals in needs.
type shop struct {
	*engine.Engine
	ctx       context.Context
	approvers *approvers.Approvers[approvers.Reviewer]
	needs     []approvers.Requirement
}

func newShop(t testing.TB, store engine.Store) *shop {
	s := &shop{ctx: t.Context(), approvers: approverstest.Trusting()}
	s.Engine = testkit.Must(engine.New(engine.Config{Store: store, Approvers: s.approvers, Authorizer: engine.AuthorizerFunc(s.authorize)}))
	contract := finite.NewContract("shop", finite.Q(1e9), finite.Q(1<<50), []string{"refund"}, []string{"orders"})
	testkit.Must(s.CreateMission(s.ctx, owner, contract))
	testkit.Must(s.Apply(s.ctx, owner, "shop", &finite.IssueGrant{Grant: contract.NewGrant("g", bot.ID, contract.Budget)}))
	testkit.Must(s.Apply(s.ctx, bot, "shop", &finite.StartRun{RunID: "r"}))
	return s
}

func (s *shop) authorize(_ context.Context, query *engine.Query) (engine.Decision, error) {
	return engine.Decision{
		Allowed: true, Policy: finite.Allow, MandatoryChecksOK: true, Approvals: s.needs,
		Context: finite.Context{Actor: query.Principal.ID, PolicyRevision: "test", DecisionClass: finite.Deterministic},
	}, nil
}

func refund(order string, amount uint64) engine.Call {
	action := testkit.Must(finite.NewAction("refund", "orders", map[string]any{"order": order}))
	return engine.Call{Mission: "shop", RunID: "r", GrantID: "g", Action: action, Amount: finite.Q(amount)}
}

func (s *shop) begin(order string, amount uint64) engine.Dispatch {
	return testkit.Must(s.Begin(s.ctx, bot, refund(order, amount)))
}

func (s *shop) finish(call engine.Dispatch, report engine.Report) {
	report.Ticket, report.Effect = call.Ticket, finite.Applied
	testkit.Must(s.Finish(s.ctx, host, "shop", call.OperationID, report))
}

// ask makes the policy want an approval, and returns a call's request and the owner's proof for it.
func (s *shop) ask(call engine.Call) (string, approvers.Proof) {
	s.needs = []approvers.Requirement{{Name: "refund", Version: 1, Quorum: 1}}
	_, err := s.Begin(s.ctx, bot, call)
	request := err.(*engine.Refusal).Requests[0].ID //nolint:errorlint // Anything else fails the test.
	return request, testkit.Must(engine.Prove(s.ctx, s.Engine, s.approvers, approvers.Reviewer{Subject: owner.ID}, request))
}

func admit(call engine.Call) *finite.Admit {
	return &finite.Admit{RunID: "r", OperationID: "o", AttemptID: "o", GrantID: "g", Subject: bot.ID, Action: call.Action, Amount: call.Amount}
}

// forge edits a journal's last entry, and gives it the hashes that a forger would.
func forge(lines []string, edit func(*engine.Entry)) []string {
	entry := testkit.Must(engine.ParseEntry([]byte(lines[len(lines)-1])))
	edit(entry)
	entry.Command, entry.Hash, entry.ContentHash = nil, "", ""
	testkit.Must(0, entry.Seal())
	return append(slices.Clone(lines[:len(lines)-1]), string(entry.Line()))
}

// accepted turns the refusal of a bare command into its acceptance.
func accepted(entry *engine.Entry) {
	entry.Kind, entry.Refusal = engine.CommandEntry, nil
	entry.Revision++
}

// withoutContent is a line as it is once its content has been removed.
func withoutContent(line string) string {
	if chained, _, found := strings.Cut(line, `,"content":{"salt"`); found {
		return chained + "}"
	}
	return line
}

func TestGuarantee9AValidChainThatBreaksTheEnginesRulesIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		// play ends with a command that the engine refuses with the code, and that the core alone would accept.
		play func(*shop) finite.Command
		code finite.Code
	}{
		"a dispatch that its approval does not cover": {func(s *shop) finite.Command {
			request, proof := s.ask(refund("A", 5))
			testkit.Must(s.Approve(s.ctx, request, proof, engine.Terms{}))
			testkit.Must(s.Apply(s.ctx, bot, "shop", admit(refund("A", 5))))
			s.needs[0].Quorum = 2
			return &finite.Dispatch{AttemptID: "o"}
		}, finite.ErrApprovalInvalid},
		"an admit past a rejection": {func(s *shop) finite.Command {
			request, proof := s.ask(refund("A", 5))
			testkit.Must(s.Reject(s.ctx, request, proof, "No."))
			s.needs = nil
			return admit(refund("A", 5))
		}, engine.ErrApprovalRejected},
		"an admit past an overrun": {func(s *shop) finite.Command {
			call := s.begin("A", 5)
			_, _ = s.Finish(s.ctx, host, "shop", call.OperationID, engine.Report{Effect: finite.Applied, Cost: new(finite.Q(9))})
			return admit(refund("B", 5))
		}, finite.ErrExposureExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			store := memstore.New()
			s := newShop(t, store)
			if _, err := s.Apply(s.ctx, bot, "shop", test.play(s)); engine.CodeOf(err) != test.code {
				t.Fatalf("the engine answered %v", err)
			}
			lines := exported(t, store)
			testkit.Must(verifyText(s.ctx, strings.Join(forge(lines, func(*engine.Entry) {}), "\n")))
			forged := forge(lines, accepted)
			want := fmt.Sprintf("entry %d: the engine refuses its command: %s", len(lines), test.code)
			_, err := verifyText(s.ctx, strings.Join(forged, "\n"))
			wantFault(t, err, want)

			for i := range forged {
				forged[i] = withoutContent(forged[i])
			}
			_, err = verifyText(s.ctx, strings.Join(forged, "\n"))
			wantFault(t, err, want)
		})
	}
}

func TestGuarantee9AnOverrunPassedOffAsASettlementIsFound(t *testing.T) {
	store := memstore.New()
	s := newShop(t, store)
	s.finish(s.begin("A", 5), engine.Report{})
	forged := forge(exported(t, store), func(entry *engine.Entry) { entry.Parsed.(*finite.Settle).ActualCost = finite.Q(9) })
	_, err := verifyText(s.ctx, strings.Join(forged, "\n"))
	wantFault(t, err, "entry 5: the core refuses its command: EXPOSURE_EXCEEDED")
}

func TestContentMayBeRemovedButNotAltered(t *testing.T) {
	store := story(t, shipped())
	s := newShop(t, store)
	s.finish(s.begin("secret", 5), engine.Report{Result: []byte(`"secret"`), Unreceived: true})
	whole := exported(t, store)
	heads := testkit.Must(verifyText(s.ctx, strings.Join(whole, "\n")))
	erased, count := slices.Clone(whole), uint64(0)
	for i, line := range whole {
		if erased[i] = withoutContent(line); erased[i] != line {
			count++
		}
	}
	text := strings.Join(erased, "\n")
	if strings.Contains(text, "secret") || strings.Contains(text, "19.99") {
		t.Fatal("a payload or a result is in the chain")
	}
	verifier := audit.Verifier{Heads: []string{heads[0].Hash, heads[1].Hash, heads[2].Hash}}
	_, err := verifier.Export(s.ctx, strings.NewReader(text))
	wantFault(t, err, `mission "shop", entry 4: its content is missing, and no erasure is on record`)
	verifier.Redacted = true
	if totals, err := verifier.Export(s.ctx, strings.NewReader(text)); err != nil || totals.Missing != count || totals.Erased != 0 {
		t.Errorf("an export: %+v, %v; want %d missing", totals, err, count)
	}
	totals, err := verifier.Store(s.ctx, alteredStore{Store: store, journal: func(_ string, _ uint64, lines [][]byte) [][]byte {
		for i, line := range lines {
			lines[i] = []byte(withoutContent(string(line)))
		}
		return lines
	}})
	if err != nil || totals.Missing != count {
		t.Errorf("a store: %+v, %v; want %d missing", totals, err, count)
	}
	_, err = verifyText(s.ctx, strings.ReplaceAll(strings.Join(whole, "\n"), `"result":"secret"`, `"result":"public"`))
	wantFault(t, err, `mission "shop", entry 6: its content does not match its hash`)
}

func TestTheLargestKeptResultFitsAnExport(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several seconds")
	}
	store := memstore.New()
	s := newShop(t, store)
	s.finish(s.begin("A", 5), engine.Report{Result: make([]byte, engine.MaxKeptBytes), Unreceived: true})
	var export bytes.Buffer
	testkit.Must(0, audit.Export(s.ctx, store, &export))
	if export.Len() < engine.MaxKeptBytes {
		t.Fatalf("the export has only %d bytes", export.Len())
	}
	testkit.Must(audit.Verifier{}.Export(s.ctx, &export))
}

func TestAChangeShowsThePayloadThatItsRequestHolds(t *testing.T) {
	store := memstore.New()
	s := newShop(t, store)
	request, proof := s.ask(refund("A", 5))
	testkit.Must(s.Approve(s.ctx, request, proof, engine.Terms{}))
	s.begin("A", 5)
	s.needs = nil
	var last audit.Change
	testkit.Must(audit.Replay{Candidate: engine.AuthorizerFunc(s.authorize), OnChange: func(c audit.Change) error { last = c; return nil }}.Run(s.ctx, store))
	if last.Code != "" || !strings.Contains(string(last.Command), `"payload":{"order":"A"}`) || last.Parsed.Type() != "admit" {
		t.Errorf("the last change is %s, refused with %q", last.Command, last.Code)
	}
}
