package evidence

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

// spread puts the address in every kind of content, between calls that lack it.
func (s *site) spread() {
	for i, c := range []func(){
		func() { s.end(call("done", "plain", address), finite.Applied, `"a receipt"`) },
		func() { s.end(call("failed", "plain", "Quintessa@Example.com"), finite.NotApplied, "") },
		func() {
			s.end(call("escaped", "plain", "a"), finite.Applied, `"{\"to\":\"quintessa\\u0040example.com\"}"`)
		},
		func() { s.end(call("binary", "plain", "b"), finite.Applied, "\xff"+address) },
		func() {
			s.end(call("long", "plain", "c"), finite.Applied, `"`+strings.Repeat("quintessa%40example.com ", 900)+`"`)
		},
		func() { s.do(call("mailed", "mail", address)) },
		func() { s.do(call("looked", "look", address)) },
		func() { s.refused(finite.ErrAuthorityDenied, call("", "never", address)) },
		func() { s.refused(finite.ErrAuthorityDenied, call("", "never", address+strings.Repeat(".", 9000))) },
		func() { _, _ = s.BeginJSON(s.ctx, bot, "m", []byte(strings.Repeat("!", 1012)+address)) },
		func() { testkit.Check(s.t, s.Answer(s.ctx, lead, s.ask(call("", "pay", address)), false)) },
		func() {
			testkit.Must(s.approve(lead, s.ask(call("", "pay", "d")), engine.Terms{Note: "asked " + address}))
			s.do(call("noted", "pay", "d"))
		},
		func() {
			standing := testkit.Must(s.approve(lead, s.ask(call("", "write", address)), engine.Terms{Standing: true}))
			s.do(call("", "write", address))
			s.do(call("", "write", address))
			s.apply("m", &finite.WithdrawApproval{ApprovalID: standing.ApprovalID})
		},
		func() {
			document := finite.MustObject(map[string]any{address: true})
			proposed := testkit.Must(s.Propose(s.ctx, bot, "m", engine.Proposal{Command: &finite.AmendMission{Budget: new(finite.Q(2e6))}, Document: document}))
			testkit.Check(s.t, s.Answer(s.ctx, lead, proposed.ID, true))
		},
		func() {
			begun := testkit.Must(s.Begin(s.ctx, bot, call("kept", "plain", "e")))
			testkit.Must(s.Finish(s.ctx, testkit.Host, "m", "kept", engine.Report{Ticket: begun.Ticket, Effect: finite.Applied, Result: []byte(address), Unreceived: true}))
		},
		func() {
			begun := testkit.Must(s.Begin(s.ctx, bot, call("unconfirmed", "test", address)))
			testkit.Must(s.Finish(s.ctx, bot, "m", "unconfirmed", engine.Report{Ticket: begun.Ticket, Effect: finite.Applied}))
		},
	} {
		s.do(call(fmt.Sprint("other", i), "plain", fmt.Sprint("other", i)))
		c()
	}
}

func TestGuarantee9NoByteOfAnErasedAddressIsLeftAndNothingIsPermittedAnew(t *testing.T) {
	onBothStores(t, func(t *testing.T, newPlace func() string) {
		s := open(t, newPlace()).create("m")
		s.spread()
		private, public := newKey(t)
		writ(t, 0, "audit", "checkpoint", "--db", s.place, "--key", private)
		before, found := s.mission("m"), traces(t, s.place)
		spending := fmt.Sprint(testkit.Must(s.Grants(s.ctx, owner, "m", engine.Page{})))

		testkit.Contains(t, writ(t, 0, "audit", "erase", "--db", s.place, "--containing", address), `the call "done" of plain on crm`, `the fact "last" loses`, "pass --yes")
		if testkit.Equal(t, "the head after a look", s.mission("m").Head, before.Head); found < 900 || traces(t, s.place) != found {
			t.Fatalf("the search finds %d traces before the look, and %d after it", found, traces(t, s.place))
		}
		// The host keeps running, with all of it in its cache.
		if output := writ(t, 0, "audit", "erase", "--db", s.place, "--containing", address, "--yes"); strings.Contains(output, secret) {
			t.Errorf("the command quotes the text:\n%s", output)
		}
		testkit.Equal(t, "the traces", traces(t, s.place), 0)
		repeat := s.refused(engine.ErrAlreadyApplied, call("escaped", "plain", "a"))
		testkit.Equal(t, "the result that a repeat gets", string(repeat.Recorded.Result), "")

		totals := s.verify(audit.Verifier{Heads: []string{before.Head}, Keys: []audit.PublicKey{testkit.Must(audit.ReadPublicKey(public))}})
		testkit.Equal(t, "the summary", s.mission("m").Summary, before.Summary)
		testkit.Equal(t, "the grants", fmt.Sprint(testkit.Must(s.Grants(s.ctx, owner, "m", engine.Page{}))), spending)
		testkit.Contains(t, writ(t, 0, "audit", "verify", "--db", s.place), fmt.Sprintf("the content of %d entries is erased", totals.Erased))
		testkit.Contains(t, writ(t, 0, "audit", "erase", "--db", s.place, "--containing", address, "--yes"), "nothing to erase")
		for _, c := range testkit.Must(s.Calls(s.ctx, owner, "m", engine.CallFilter{}, engine.Page{})).Items {
			testkit.Equal(t, c.ID+" has its payload", c.Payload != nil, strings.HasPrefix(c.ID, "other"))
		}
		tally := testkit.Must(audit.Replay{Candidate: engine.AuthorizerFunc(func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
			if query.Action != nil && query.Action.Payload.Value()["to"] == nil {
				t.Errorf("a replay asks about a %s without its payload", query.Type)
			}
			return decide(ctx, query)
		})}.Run(s.ctx, s.store))
		testkit.Equal(t, "the decisions that a replay changes", tally.Changed, 0)
		testkit.Must(s.Finish(s.ctx, testkit.Host, "m", "unconfirmed", engine.Report{Effect: finite.Applied}))
		facts := testkit.Must(s.Facts(s.ctx, owner, "m", engine.Page{})).Items
		testkit.Equal(t, "why the last fact is unreadable", facts[len(facts)-1].Unreadable, "the call's payload is erased")

		s.refused(engine.ErrAlreadyApplied, call("done", "plain", address))
		s.refused(engine.ErrAlreadyApplied, call("noted", "pay", "d"))
		s.refused(engine.ErrAlreadyApplied, call("", "plain", "e"))
		s.refused(finite.ErrDuplicateID, call("done", "plain", "somebody else"))
		s.refused(finite.ErrUnsafeRetry, call("failed", "plain", "Quintessa@Example.com"))
		s.refused(engine.ErrApprovalRejected, call("", "pay", address))
		s.refused(engine.ErrLimitReached, call("", "mail", address))
		s.refused(finite.ErrAuthorityDenied, call("", "post", address))
		s.refused(engine.ErrAuthorization, call("", "follow", "f"))
		s.do(call("", "post", "somebody else"))
		s.verify(audit.Verifier{})
	})
}

func TestWhatIsStillOpenOrInTheChainIsNamedAndStays(t *testing.T) {
	onBothStores(t, func(t *testing.T, newPlace func() string) {
		s := open(t, newPlace()).create("m")
		s.end(call("unknown", "plain", address), finite.Unknown, "")
		pending := s.ask(call("", "wire", address))
		unused := testkit.Must(s.approve(lead, s.ask(call("", "pay", address)), engine.Terms{})).ApprovalID
		standing := testkit.Must(s.approve(lead, s.ask(call("", "write", address)), engine.Terms{Standing: true})).ApprovalID
		s.do(call("", "write", address))
		s.do(call("for "+address, "plain", "a"))
		erase := []string{"audit", "erase", "--db", s.place, "--containing", address, "--yes"}
		testkit.Contains(t, writ(t, 1, erase...), "nothing to erase", `call "unknown" is not settled`, fmt.Sprintf("request %q waits", pending),
			fmt.Sprintf("approval %q can still be used", unused), fmt.Sprintf("approval %q can still be used", standing), "the text is in command.operationId")
		s.refused(engine.ErrOutcomeUnknown, call("", "plain", address))

		testkit.Must(s.Finish(s.ctx, owner, "m", "unknown", engine.Report{Effect: finite.Applied}))
		testkit.Check(t, s.Answer(s.ctx, lead, pending, false))
		s.apply("m", &finite.WithdrawApproval{ApprovalID: unused}, &finite.WithdrawApproval{ApprovalID: standing})
		testkit.Contains(t, writ(t, 1, erase...), "2 entries cannot be erased: 0 still open, 2 in the chain")
		s.verify(audit.Verifier{})
	})
}

func TestAnApprovalThatExpiredAndWasErasedStaysSoIfTheClockStepsBack(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "writ.db"))
	var clock testkit.Clock
	clock.Set(time.Now().Add(-48 * time.Hour))
	s.Config.Clock = clock.Now
	s.Engine = testkit.NewEngine(s.Config)
	testkit.Must(s.create("m").approve(lead, s.ask(call("", "pay", address)), engine.Terms{}))
	overdue := s.ask(call("", "wire", address))
	testkit.Equal(t, "within three days", testkit.Must(audit.Erasure{OlderThan: 72 * time.Hour}.Run(s.ctx, s.store)), audit.ErasureTotals{})
	testkit.Equal(t, "within one", testkit.Must(audit.Erasure{OlderThan: 24 * time.Hour}.Run(s.ctx, s.store)), audit.ErasureTotals{Erased: 4})
	s.want(engine.ErrRequestClosed, s.Answer(s.ctx, lead, overdue, true))
	s.ask(call("", "pay", address))
	s.verify(audit.Verifier{})
}

func TestABackupOfFormat1IsHeldBeforeAnythingServesIt(t *testing.T) {
	place := filepath.Join(t.TempDir(), "writ.db")
	testkit.Check(t, os.WriteFile(place, testkit.Must(os.ReadFile("../fixture/testdata/format1.sqlite")), 0o600))
	writ(t, 0, "audit", "restored", "--db", place, "--yes")
	testkit.Contains(t, writ(t, 0, "audit", "export", "--db", place), `"via":"restore"`, `"SUSPENDED"`)
	writ(t, 0, "audit", "verify", "--db", place)
}

func TestEntriesOfFormat1AreNamedAndKeepTheirBytes(t *testing.T) {
	place := filepath.Join(t.TempDir(), "writ.db")
	testkit.Check(t, os.WriteFile(place, testkit.Must(os.ReadFile("../fixture/testdata/format1.sqlite")), 0o600))
	erase := []string{"audit", "erase", "--db", place, "--containing", "19.99"}
	testkit.Contains(t, writ(t, 1, erase...), "it was written in format 1")
	testkit.Contains(t, writ(t, 2, append(erase, "--yes")...), "upgrade it first")
	open(t, place)
	before := writ(t, 0, "audit", "export", "--db", place)
	testkit.Contains(t, writ(t, 1, append(erase, "--yes")...), "it was written in format 1", "nothing to erase")
	testkit.Equal(t, "the export is the same", writ(t, 0, "audit", "export", "--db", place) == before, true)
}

// many makes calls with the address, of which only the first entry has it.
func (s *site) many(calls int) {
	var workers sync.WaitGroup
	for worker := range 50 {
		workers.Go(func() {
			for i := worker; i < calls; i += 50 {
				s.end(call(fmt.Sprint(strings.Repeat("o", 200), i), "plain", fmt.Sprint(address, i)), finite.Applied, `"QUINTESSA"`)
			}
		})
	}
	workers.Wait()
}

func TestAnErasureThatIsKilledVerifiesAndGoesOn(t *testing.T) {
	onBothStores(t, func(t *testing.T, newPlace func() string) {
		const calls = 900
		s := open(t, newPlace()).create("m")
		s.many(calls)
		erase := []string{"audit", "erase", "--db", s.place, "--containing", address}
		// Its output is more than a pipe holds, so it cannot end before it is killed.
		cmd := exec.CommandContext(t.Context(), writbin.Path(t), append(erase, "--yes")...)
		output := testkit.Must(cmd.StdoutPipe())
		testkit.Check(t, cmd.Start())
		testkit.Must(output.Read(make([]byte, 1)))
		testkit.Check(t, cmd.Process.Kill())
		_ = cmd.Wait()
		if erased := s.verify(audit.Verifier{}).Erased; erased == 0 || erased >= 2*calls || erased%2 != 0 {
			t.Fatalf("%d entries were erased when it was killed", erased)
		}
		if !isPostgres(s.place) {
			testkit.Contains(t, writ(t, 0, erase...), "An earlier run was cut short")
		}
		writ(t, 0, append(erase, "--yes")...)
		testkit.Equal(t, "the erased entries", s.verify(audit.Verifier{}).Erased, 2*calls)
		testkit.Equal(t, "the traces", traces(t, s.place), 0)
	})
}

// erasedMeanwhile runs an erasure just before the first page of a journal is read.
type erasedMeanwhile struct {
	engine.Store
	erase func()
}

func (s erasedMeanwhile) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	if limit > 1 {
		s.erase()
	}
	return s.Store.Journal(ctx, mission, after, limit)
}

func TestAnErasureDuringAnAuditIsNotTakenForMissingContent(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "writ.db")).create("m")
	meanwhile := func() engine.Store {
		s.do(call("", "plain", address))
		return erasedMeanwhile{s.store, sync.OnceFunc(func() { testkit.Must(audit.Erasure{Containing: []string{address}}.Run(s.ctx, s.store)) })}
	}
	testkit.Equal(t, "in the store", testkit.Must(audit.Verifier{}.Store(s.ctx, meanwhile())).Erased, 1)
	var export strings.Builder
	testkit.Check(t, audit.Export(s.ctx, meanwhile(), &export))
	testkit.Equal(t, "in the export", testkit.Must(audit.Verifier{}.Export(s.ctx, strings.NewReader(export.String()))).Erased, 2)
}

// changedMeanwhile makes a change just before a removal is committed, and may fail that.
type changedMeanwhile struct {
	engine.Remover
	change func() error
}

func (s changedMeanwhile) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	if err := s.change(); err != nil {
		return err
	}
	return s.Remover.Exclusive(ctx, mission, decide)
}

func (s changedMeanwhile) Commit(ctx context.Context, batch engine.Batch) error {
	if err := s.change(); err != nil {
		return err
	}
	return s.Remover.Commit(ctx, batch)
}

func TestACallThatIsTriedAgainMeanwhileIsNotErased(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "writ.db")).create("m")
	s.end(call("o", "plain", address), finite.NotApplied, "")
	retry := func() error { return testkit.ErrorOf(s.Begin(s.ctx, bot, call("o", "plain", address))) }
	totals := testkit.Must(audit.Erasure{Containing: []string{address}}.Run(s.ctx, changedMeanwhile{s.store, retry}))
	testkit.Equal(t, "the totals", totals, audit.ErasureTotals{StillOpen: 2})
}
