//go:build unix

package crash

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/rpc"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/stores"
	"github.com/writ/writ/internal/testkit"
)

const (
	storeVariable   = "WRIT_TEST_WORKER_STORE"
	effectsVariable = "WRIT_TEST_WORKER_EFFECTS"
	effectTimeout   = 500 * time.Millisecond
)

var owner, agent, host = testkit.Owner, testkit.Agent, testkit.Host

func TestMain(m *testing.M) {
	if location := os.Getenv(storeVariable); location != "" {
		serve(location, outside(os.Getenv(effectsVariable)))
		return
	}
	m.Run()
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// serve answers calls until the test closes the pipe, or dies.
func serve(location string, effects outside) {
	w := &Worker{ctx: context.Background(), effects: effects}
	store := testkit.Must(stores.Open(w.ctx, location))
	defer store.Close()
	files := testkit.PolicyFiles(map[string]string{"writ/checks/data.json": checks})
	w.engine = testkit.NewEngine(engine.Config{
		Store: store, Authorizer: testkit.Must(policy.Load(files, policy.WithTimeLimit(time.Minute))), EffectTimeout: effectTimeout,
	})
	server := rpc.NewServer()
	testkit.Must(0, server.Register(w))
	server.ServeConn(pipes{os.Stdin, os.Stdout})
}

// A Worker is the engine of one process.
type Worker struct {
	ctx     context.Context
	engine  *testkit.Engine
	effects outside
}

// A Reply holds whichever of these a call returned.
type Reply struct {
	Code                      finite.Code
	Error                     string
	Effect                    finite.Effect
	Revision, Spent, Reserved uint64
	Requests                  []string
	Ticket, Result            string
}

func (r *Reply) set(err error) error {
	if err != nil {
		r.Code, r.Error = engine.CodeOf(err), err.Error()
	}
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		for _, request := range refusal.Requests {
			r.Requests = append(r.Requests, request.ID)
		}
		if earlier := refusal.Recorded; earlier != nil {
			r.Effect, r.Result = earlier.Effect, string(earlier.Result)
		}
	}
	return nil
}

func number(q finite.Quantity) uint64 { return q.Big().Uint64() }

// Open makes a mission with the run "run" and the grants "team", "left" and
// "right", of which the first is the parent of the others.
func (w *Worker) Open(m Opening, reply *Reply) error {
	contract := finite.NewContract(m.Mission, finite.Q(2*m.Limit), finite.Millis(time.Now().Add(24*time.Hour)), []string{"refund"}, []string{"orders"})
	contract.MaxAttempts, contract.MaxAuthorizationAgeMs = finite.Q(1000), finite.Q(600_000)
	team := contract.NewGrant("team", agent.ID, finite.Q(m.Limit))
	team.CanDelegate, team.Depth = true, finite.Q(1)
	left, right := team.NewChild("left", agent.ID, finite.Q(m.ChildLimit)), team.NewChild("right", agent.ID, finite.Q(m.ChildLimit))
	// A call that names no grant gets the first to expire that has room.
	left.ExpiresAt, right.ExpiresAt = team.ExpiresAt.Sub(finite.Q(2)), team.ExpiresAt.Sub(finite.Q(1))
	return reply.set(w.engine.Seed(w.ctx, contract, team, left, right))
}

type Opening struct {
	Mission           string
	Limit, ChildLimit uint64
}

type Command struct {
	Mission string
	Who     engine.Principal
	JSON    []byte
}

func (w *Worker) Apply(c Command, reply *Reply) error {
	receipt, err := w.engine.ApplyJSON(w.ctx, c.Who, c.Mission, c.JSON)
	reply.Revision, reply.Spent, reply.Reserved = receipt.Revision, number(receipt.Spent), number(receipt.Reserved)
	return reply.set(err)
}

func (w *Worker) Read(mission string, reply *Reply) error {
	m, err := w.engine.Mission(w.ctx, host, mission)
	reply.Revision, reply.Spent, reply.Reserved = m.Revision, number(m.Spent), number(m.Reserved)
	return reply.set(err)
}

// Begin takes a call's JSON.
func (w *Worker) Begin(c Command, reply *Reply) error {
	dispatch, err := w.engine.BeginJSON(w.ctx, c.Who, c.Mission, c.JSON)
	reply.Ticket = dispatch.Ticket
	return reply.set(err)
}

// A Report has its cost as a number, since a quantity does not travel by gob.
type Report struct {
	Mission, ID, Ticket string
	Who                 engine.Principal
	Effect              finite.Effect
	Cost                uint64
}

func (w *Worker) Finish(r Report, reply *Reply) error {
	outcome, err := w.engine.Finish(w.ctx, r.Who, r.Mission, r.ID, engine.Report{Ticket: r.Ticket, Effect: r.Effect, Cost: new(finite.Q(r.Cost))})
	reply.Effect = outcome.Effect
	return reply.set(err)
}

// A way is how a worker carries out a refund.
type way int

const (
	// byDo names the run, the grant and the amount.
	byDo way = iota
	// byHost and byAgent begin a call that names none of them, and say who finishes it.
	byHost
	byAgent
	// byAdmit leaves an admitted attempt for the call to dispatch.
	byAdmit
	ways
)

// A Refund is one operation. One over 100 needs an approval, and one over 5000 is refused.
type Refund struct {
	Mission, ID string
	Amount      uint64
	Way         way
	// Ration, if set, is shared with other refunds, of which only some may run.
	Ration string
	// DieBefore and DieAfter kill the process between begin and finish, on either side of the effect.
	DieBefore, DieAfter bool
	// FillDisk leaves no room for the settlement.
	FillDisk bool
}

func (w *Worker) Do(r Refund, reply *Reply) error {
	call := engine.Call{Mission: r.Mission, OperationID: r.ID, Action: r.action()}
	pauseOrDie := func(die bool) {
		if die {
			testkit.Must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
		time.Sleep(rand.N(2 * time.Millisecond)) // so that a kill or a repeat can fall inside the call
	}
	adapter := func(_ context.Context, dispatch engine.Dispatch) (engine.Outcome, error) {
		pauseOrDie(r.DieBefore)
		outcome := w.effects.apply(dispatch)
		pauseOrDie(r.DieAfter)
		if r.FillDisk {
			testkit.Must(0, w.LimitFiles(1, nil))
		}
		reply.Effect, reply.Result = outcome.Effect, string(outcome.Result)
		return outcome, nil
	}
	if r.Way != byDo && r.Way != byAdmit {
		return reply.set(w.beginAndFinish(call, r.Way, adapter))
	}
	call.RunID, call.GrantID, call.Amount = testkit.Run, "left", finite.Q(r.Amount)
	if r.Way == byAdmit {
		// The call meets again whatever refuses this.
		_, _ = w.engine.Apply(w.ctx, agent, r.Mission, &finite.Admit{
			RunID: call.RunID, OperationID: r.ID, AttemptID: r.ID + "/1", GrantID: call.GrantID, Subject: agent.ID, Action: call.Action, Amount: call.Amount,
		})
	}
	outcome, err := w.engine.Do(w.ctx, agent, call, adapter)
	reply.Effect, reply.Result = outcome.Effect, string(outcome.Result)
	return reply.set(err)
}

func (w *Worker) beginAndFinish(call engine.Call, how way, adapter engine.Adapter) error {
	dispatch, err := w.engine.Begin(w.ctx, agent, call)
	if err != nil {
		return err
	}
	outcome, reporter := testkit.Must(adapter(w.ctx, dispatch)), host
	if how == byAgent && outcome.Effect == finite.Applied {
		reporter = agent
	}
	_, err = w.engine.Finish(w.ctx, reporter, call.Mission, dispatch.OperationID, engine.Report{Ticket: dispatch.Ticket, Effect: outcome.Effect, Result: outcome.Result})
	return err
}

func (w *Worker) Approve(request string, reply *Reply) error {
	return reply.set(w.engine.Answer(w.ctx, owner, request, true))
}

// Recover takes over the named run, and settles what can be known by now. The calls
// of the default run it finishes as a host that has lost their tickets.
func (w *Worker) Recover(mission string, reply *Reply) error {
	unresolved, err := w.engine.Recover(w.ctx, mission, testkit.Run)
	note := func(failed error) {
		if !errors.Is(failed, engine.ErrOutcomeUnknown) {
			err = errors.Join(err, failed)
		}
	}
	for _, operation := range unresolved {
		note(testkit.ErrorOf(w.engine.Reconcile(w.ctx, mission, operation.Attempt.ID, func(_ context.Context, dispatch engine.Dispatch) (engine.Outcome, error) {
			return w.effects.lookUp(dispatch.OperationID, dispatch.Amount), nil
		})))
	}
	for open, failed := range engine.All(func(page engine.Page) (engine.List[engine.OperationDetails], error) {
		return w.engine.Unresolved(w.ctx, host, mission, page)
	}) {
		if note(failed); failed != nil || open.RunID == testkit.Run {
			continue
		}
		// Nothing found proves nothing unless the search began after the deadline.
		overdue := open.Attempt.Deadline.Less(finite.Millis(time.Now()))
		if found := w.effects.lookUp(open.ID, open.Attempt.Amount); overdue || found.Effect == finite.Applied {
			note(testkit.ErrorOf(w.engine.Finish(w.ctx, host, mission, open.ID, engine.Report{Effect: found.Effect, Result: found.Result})))
		}
	}
	return reply.set(err)
}

// LimitFiles makes this process's writes past a size fail, as on a full disk. Zero lifts the limit.
func (w *Worker) LimitFiles(size int, _ *Reply) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if limit.Cur = limit.Max; size > 0 {
		setSize(&limit.Cur, size)
	}
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// setSize exists because the field's type differs between systems.
func setSize[T int64 | uint64](field *T, size int) { *field = T(size) }
