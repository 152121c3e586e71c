package guarantees

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/writ/writ/builtins"
	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/testkit"
	_ "modernc.org/sqlite" // for the test that makes the database refuse writes
)

// A trial is a call that passes while nothing is broken.
type trial struct {
	name string
	who  engine.Principal
	// hasChecks calls are the ones that the mandatory checks judge.
	hasChecks bool
	call      func() error
}

// trials prepares one call for each way into the engine. Effects counts the runs of an adapter.
func (s *site) trials(effects *int) []trial {
	s.accept(agent, admit(agent, "grant", "prepared", 10))
	s.accept(agent, admit(agent, "grant", "failed", 10))
	s.accept(owner, &finite.Settle{AttemptID: "failed", Effect: finite.NotApplied})
	request := s.ask(agent, "grant", "large")
	s.finish(host, s.begin(refundCall("undone", 10)), finite.NotApplied)
	open := s.begin(refundCall("open", 10))
	wider := s.contract.NewGrant("wider", agent.ID, finite.Q(2000))
	return []trial{
		{"do", agent, true, func() error {
			call := engine.Call{Mission: mission, RunID: "run", GrantID: "grant", Action: testkit.Refund("done", 10), Amount: finite.Q(10)}
			_, err := s.Do(s.t.Context(), agent, call, func(_ context.Context, d engine.Dispatch) (engine.Outcome, error) {
				*effects++
				return engine.Applied(d.Amount), nil
			})
			return err
		}},
		{"begin", agent, true, s.beginning(agent, refundCall("begun", 10))},
		{"begin again", agent, true, s.beginning(agent, refundCall("undone", 10))},
		{"finish", host, false, s.finishing(host, "open", engine.Report{Ticket: open.Ticket, Effect: finite.Unknown})},
		{"finish one's own", agent, false, s.finishing(agent, "open", engine.Report{Ticket: open.Ticket, Effect: finite.Applied})},
		{"amend", owner, false, s.sending(owner, &finite.AmendMission{Budget: new(finite.Q(20_000))})},
		{"admit", agent, true, s.sending(agent, admit(agent, "grant", "admitted", 10))},
		{"dispatch", agent, true, s.sending(agent, &finite.Dispatch{AttemptID: "prepared", Verdict: finite.Allowed(s.clock.Now())})},
		{"retry", agent, true, s.sending(agent, &finite.Retry{OperationID: "failed", AttemptID: "again", Amount: finite.Q(10)})},
		{"approve", owner, false, s.approving(owner, request)},
		{"propose", agent, false, func() error {
			_, err := s.Propose(s.t.Context(), agent, mission, engine.Proposal{Command: &finite.IssueGrant{Grant: wider}})
			return err
		}},
		{"grant", owner, false, s.sending(owner, &finite.IssueGrant{Grant: wider})},
		{"read", owner, false, func() error {
			_, err := s.Mission(s.t.Context(), owner, mission)
			return err
		}},
	}
}

// wantRecovered shows that only the fault stood in the way of the trials.
func (s *site) wantRecovered(trials []trial, effects *int) {
	s.t.Helper()
	if *effects != 0 {
		s.t.Fatal("the adapter ran")
	}
	for _, trial := range trials {
		if err := trial.call(); err != nil {
			s.t.Errorf("%s is refused even without the fault: %v", trial.name, err)
		}
	}
	s.verify()
}

// deciding replaces the shipped decision.
func deciding(rules string) func(*site) {
	return func(s *site) {
		s.deploy(map[string]string{decisionFile: "package writ\n\n" + rules + "\n"}, time.Time{})
	}
}

// denyingIf adds a rule that would vanish if its failure were taken for "undefined".
func denyingIf(condition string, options ...policy.Option) func(*site) {
	return func(s *site) {
		s.deploy(map[string]string{"writ/own.rego": "package writ\n\ndeny contains \"no\" if " + condition + "\n"}, time.Time{}, options...)
	}
}

func requiring(cel string) func(*site) {
	return func(s *site) {
		checks := fmt.Sprintf(`{"refund": {"rules": [{"name": "broken", "require": %q, "else": {"name": "refund"}}]}}`, cel)
		s.deploy(map[string]string{"writ/checks/data.json": checks}, time.Time{})
	}
}

func hostFunction(call func(context.Context)) policy.Option {
	return policy.WithBuiltins(builtins.Function{
		Name: "acme.blocked", Type: types.NewFunction(types.Args(types.S), types.B),
		Call: func(ctx rego.BuiltinContext, _ []*ast.Term) (*ast.Term, error) {
			call(ctx.Context)
			return ast.BooleanTerm(false), nil
		},
	})
}

func TestGuarantee1EachFailureOfThePolicyRefusesOnRecord(t *testing.T) {
	const blocked = "acme.blocked(input.principal.id)"
	for _, failure := range []struct {
		name  string
		cause func(*site)
		code  finite.Code
		// record is part of the refusal's journal entry.
		record         string
		onlyWithChecks bool
	}{
		{name: "undefined decision", cause: deciding(`decision := {"policy": "ALLOW"} if input.principal.id == "nobody"`),
			code: finite.ErrAuthorityDenied, record: `"policy":"INDETERMINATE"`},
		{name: "INDETERMINATE", cause: deciding(`decision := {"policy": "INDETERMINATE"}`),
			code: finite.ErrAuthorityDenied, record: `"policy":"INDETERMINATE"`},
		{name: "decision that is no object", cause: deciding(`decision := json.unmarshal("true") if input.principal.id`),
			code: engine.ErrAuthorization, record: "decision"},
		{name: "decision with an unknown key", cause: deciding(`decision := {"policy": "ALLOW", input.principal.kind: true}`),
			code: engine.ErrAuthorization, record: "decision"},
		{name: "decision with ill-typed approvals", cause: deciding(`decision := {"policy": "ALLOW", "approvals": input.principal.id}`),
			code: engine.ErrAuthorization, record: "approvals"},
		{name: "built-in error", cause: denyingIf("to_number(input.principal.id) > 0"),
			code: engine.ErrAuthorization, record: "to_number"},
		{name: "panic in a host built-in", cause: denyingIf(blocked, hostFunction(func(context.Context) { panic("broken") })),
			code: engine.ErrAuthorization, record: "acme.blocked failed"},
		{name: "time-out", cause: denyingIf(blocked, policy.WithTimeLimit(20*time.Millisecond), hostFunction(func(ctx context.Context) { <-ctx.Done() })),
			code: engine.ErrAuthorization, record: "20ms"},
		{name: "CEL error", cause: requiring("payload.missing <= 100"),
			code: finite.ErrAuthorityDenied, record: `"mandatoryChecksOk":false`, onlyWithChecks: true},
		{name: "CEL result that is no boolean", cause: requiring("payload.amount"),
			code: finite.ErrAuthorityDenied, record: `"mandatoryChecksOk":false`, onlyWithChecks: true},
		{name: "no bundle", code: engine.ErrAuthorization, record: bundle.ErrNoBundle.Error(), cause: func(s *site) {
			s.restart(testkit.Must(live.Start(live.Config{
				Source: bundle.File(filepath.Join(s.t.TempDir(), "absent.tar.gz")), Keys: []bundle.PublicKey{key.Public()}, Store: s.store, Name: "unreleased",
			})))
		}},
		{name: "expired bundle", code: engine.ErrAuthorization, record: "expired", cause: func(s *site) {
			expires := s.clock.Time().Add(engine.DispatchWindow / 2).Truncate(time.Second)
			s.deploy(nil, expires)
			s.accept(agent, &finite.StartRun{RunID: "in time"})
			s.clock.Set(expires)
		}},
	} {
		t.Run(failure.name, func(t *testing.T) {
			s, effects := newSite(t), 0
			trials := s.trials(&effects)
			failure.cause(s)
			for _, trial := range trials {
				if failure.onlyWithChecks && !trial.hasChecks {
					continue
				}
				if entry := s.wantRefusal(trial.name, trial.who, failure.code, trial.call); !strings.Contains(string(entry.Line()), failure.record) {
					t.Errorf("the record of %s does not mention %s: %s", trial.name, failure.record, entry.Line())
				}
			}
			s.deploy(nil, time.Time{})
			s.wantRecovered(trials, &effects)
		})
	}
}

func TestGuarantee1AFailedWriteRefusesAndIsLogged(t *testing.T) {
	s, effects := newSite(t), 0
	trials := s.trials(&effects)
	alter := func(statement string) {
		db := testkit.Must(sql.Open("sqlite", s.path+"?_pragma=busy_timeout(30000)"))
		defer db.Close()
		testkit.Must(db.ExecContext(t.Context(), statement))
	}
	for _, table := range []string{"entries", "state"} {
		alter("CREATE TRIGGER failing BEFORE INSERT ON " + table + " BEGIN SELECT RAISE(ABORT, 'worn out'); END")
		for _, trial := range trials {
			if trial.name == "read" {
				testkit.Check(t, trial.call())
				continue
			}
			before, last := s.state(), s.lastEntry()
			s.log.Reset()
			if err := trial.call(); engine.CodeOf(err) != engine.ErrStoreUnavailable {
				t.Fatalf("%s: got %v", trial.name, err)
			}
			if s.state() != before || s.lastEntry().Hash != last.Hash {
				t.Fatalf("%s was partly written", trial.name)
			}
			for _, mention := range []string{string(engine.ErrStoreUnavailable), "worn out", mission, trial.who.ID} {
				if !strings.Contains(s.log.String(), mention) {
					t.Errorf("the log of %s does not mention %q: %s", trial.name, mention, &s.log)
				}
			}
		}
		alter("DROP TRIGGER failing")
	}
	s.wantRecovered(trials, &effects)
}
