package gate

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/approvers/approverstest"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/testkit"
)

const testTimeout = 30 * time.Second

var (
	agent = engine.Principal{ID: "agent", Kind: engine.Agent, Roles: []string{"agent"}}
	owner = engine.Principal{ID: "owner", Kind: engine.Human, Roles: []string{"owner"}}
	host  = engine.Principal{ID: "host", Kind: engine.Host}
)

const (
	permissions = `{"files": {"owners": ["owner"], "capabilities": {
		"run": {"roles": ["agent"]}, "later": {"roles": ["agent"]}, "read": {"roles": ["agent"]}, "pay": {"roles": ["agent"]},
		"ungranted": {"roles": ["agent"]}, "look": {"roles": ["agent"], "approval": {"name": "look"}}, "admin": {"roles": ["operator"]},
		"write": {"roles": ["agent"], "approval": {"name": "write"}}}},
		"mail": {"owners": ["owner"], "capabilities": {"run": {"roles": ["agent"]}, "later": {"roles": ["agent"]}}}}`
	checks = `{"read": {"repeatable": true, "remember": [{"fact": "result", "value": "result", "on": "applied", "scope": "mission"}]},
		"later": {"rules": [{"name": "after-a-read", "require": "fact('result') == payload.expected"}]},
		"look": {"standing": {"uses": 2}},
		"pay": {"cost": "payload.amount", "rules": [{"name": "cap", "require": "payload.amount <= 500", "message": "Too much."}]}}`
)

var testPolicy = sync.OnceValue(func() *policy.Policy {
	files := testkit.PolicyFiles(map[string]string{"writ/permissions/data.json": permissions, "writ/checks/data.json": checks})
	return testkit.Must(policy.Load(files, policy.WithTimeLimit(testTimeout)))
})

// A world is an engine under the shipped Rego, with the mission "m" and its grant "g" of 100.
type world struct {
	testing.TB
	config    Config
	engine    *engine.Engine
	store     *watchedStore
	approvers *approvers.Approvers[approvers.Reviewer]
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{TB: t, store: &watchedStore{Store: memstore.New()}, approvers: approverstest.Trusting()}
	w.config = Config{
		Caller:     as(Caller{Principal: agent, Mission: "m", Grant: "g"}),
		RequestURL: func(id string) string { return "http://writ.test/requests/" + id },
	}
	w.useEngine(func(*engine.Config) {})
	contract := finite.NewContract("m", finite.Q(10_000), finite.Millis(time.Now().Add(time.Hour)),
		[]string{"run", "read", "pay", "write", "admin"}, []string{"files"})
	testkit.Must(w.engine.CreateMission(t.Context(), owner, contract))
	w.apply(owner, "m", &finite.IssueGrant{Grant: contract.NewGrant("g", agent.ID, finite.Q(100))})
	return w
}

func as(caller Caller) func(context.Context, mcp.Request) (Caller, error) {
	return func(context.Context, mcp.Request) (Caller, error) { return caller, nil }
}

// widen adds tools and resources to the mission, gives the agent all of it, and lets later gates draw on that.
func (w *world) widen(amendment finite.AmendMission) {
	w.apply(owner, "m", &amendment)
	w.grantAmply(agent.ID)
	if _, embedded := w.config.Calls.(*Embedded); embedded {
		w.config.Caller = as(Caller{Principal: agent, Mission: "m"})
	}
}

// grantAmply gives an agent a second grant, of everything in the mission.
func (w *world) grantAmply(agentID string) {
	contract := testkit.Must(w.engine.Mission(w.Context(), host, "m")).Contract
	w.apply(owner, "m", &finite.IssueGrant{Grant: contract.NewGrant("ample:"+agentID, agentID, contract.Budget)})
}

// useEngine replaces the engine by one on the same store.
func (w *world) useEngine(change func(*engine.Config)) {
	config := engine.Config{Store: w.store, Authorizer: testPolicy(), Approvers: w.approvers}
	change(&config)
	w.engine = testkit.Must(engine.New(config))
	w.config.Calls = &Embedded{Engine: w.engine, Policy: testPolicy()}
}

// useService makes later gates clients of a service on the same store.
func (w *world) useService() *Remote {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	running := testkit.Must(service.Assemble(service.Parts{
		Store: w.store, Authorizer: testPolicy(), Listener: listener, PublicURL: "http://writ.test",
		Identities: testkit.Must(identity.New(identity.Config{Tokens: []identity.StaticToken{
			{Hash: identity.Hash("agent's"), Subject: agent.ID, Roles: agent.Roles}, {Hash: identity.Hash("host's"), Subject: host.ID, Kind: engine.Host},
		}})),
	}))
	w.Cleanup(func() { testkit.Check(w, running.Close()) })
	remote := &Remote{URL: "http://" + listener.Addr().String(), HostToken: "host's"}
	w.config.Calls, w.config.RequestURL = remote, remote.RequestURL
	w.config.Caller = as(Caller{Principal: agent, Mission: "m", Token: "agent's"})
	return remote
}

// eitherWay runs a test with an engine in the gate's process, and with a service. No grant is named.
func eitherWay(t *testing.T, test func(*testing.T, *world)) {
	for _, way := range []string{"embedded", "remote"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if w.config.Caller = as(Caller{Principal: agent, Mission: "m"}); way == "remote" {
				w.useService()
			}
			test(t, w)
		})
	}
}

// A signal lets a test wait for a condition, which it checks again after each change.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	timeout := time.After(testTimeout)
	for changed := s.next(); !holds(); changed = s.next() {
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A watchedStore signals each commit.
type watchedStore struct {
	*memstore.Store
	commits signal
}

func (s *watchedStore) Commit(ctx context.Context, batch engine.Batch) error {
	defer s.commits.fire()
	return s.Store.Commit(ctx, batch)
}

func (s *watchedStore) Exclusive(ctx context.Context, mission string, decide func(engine.Reader) (engine.Batch, error)) error {
	defer s.commits.fire()
	return s.Store.Exclusive(ctx, mission, decide)
}

// await waits for a condition on what the store holds.
func (w *world) await(what string, holds func() bool) {
	w.Helper()
	w.store.commits.await(w, what, holds)
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		t.Fatal("nothing came")
	}
	return value
}

func (w *world) apply(who engine.Principal, mission string, command finite.Command) {
	w.Helper()
	_, err := w.engine.Apply(w.Context(), who, mission, command)
	testkit.Check(w, err)
}

func (w *world) pending() []engine.RequestDetails {
	return testkit.Must(w.engine.Requests(w.Context(), owner, "", engine.Page{})).Items
}

func (w *world) onlyRequest() (string, approvers.Proof) {
	w.Helper()
	pending := w.pending()
	testkit.Equal(w, "pending requests", len(pending), 1)
	reviewer := approvers.Reviewer{Subject: owner.ID, Roles: owner.Roles}
	return pending[0].ID, testkit.Must(w.approvers.Check(w.Context(), reviewer, pending[0].Requirement))
}

func (w *world) approve() { w.approveOn(engine.Terms{}) }

func (w *world) approveOn(terms engine.Terms) {
	w.Helper()
	id, proof := w.onlyRequest()
	testkit.Must(w.engine.Approve(w.Context(), id, proof, terms))
}

func (w *world) reject(reason string) {
	w.Helper()
	id, proof := w.onlyRequest()
	testkit.Must(w.engine.Reject(w.Context(), id, proof, reason))
}

// books returns what mission "m" has spent and reserved.
func (w *world) books() string {
	mission := testkit.Must(w.engine.Mission(context.Background(), host, "m"))
	return "spent " + mission.Spent.String() + ", reserved " + mission.Reserved.String()
}

func (w *world) unresolved() []engine.OperationDetails {
	return testkit.Must(w.engine.Unresolved(w.Context(), host, "m", engine.Page{})).Items
}
