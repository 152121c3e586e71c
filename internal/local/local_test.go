package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/devdir"
	"github.com/writ/writ/internal/testkit"
)

func TestMain(m *testing.M) {
	Main()
	os.Setenv("BROWSER", "none")
	os.Exit(m.Run())
}

var need = Need{Agent: "bot", Mission: "hooks", Capability: "shell", Resource: "workspace"}

func newConfig(t *testing.T) Config {
	dir := filepath.Join(t.TempDir(), "state")
	t.Cleanup(func() { testkit.Must(Stop(context.Background(), dir)) })
	return Config{Dir: dir}
}

// withPolicy returns the config with a policy that lets "shell" run freely, and has more files.
func withPolicy(t *testing.T, config Config, more map[string]string) Config {
	files := map[string]string{
		"writ/permissions/data.json": `{"workspace": {"owners": ["me"], "capabilities": {"shell": {"roles": ["coder"]}}}}`, "writ/checks/data.json": "{}",
	}
	maps.Copy(files, more)
	config.Policy = t.TempDir()
	testkit.Check(t, os.CopyFS(config.Policy, testkit.PolicyFiles(files)))
	return config
}

func connect(t *testing.T, config Config) *Connection {
	t.Helper()
	c, err := Connect(t.Context(), config, need)
	testkit.Check(t, err)
	return c
}

// call begins and finishes one, and returns the refusal if there is one.
func (c *Connection) call(ctx context.Context) *client.Problem {
	permit, err := c.Agent.Begin(ctx, need.Mission, client.Call{Capability: need.Capability, Resource: need.Resource})
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem
	}
	testkit.Must(0, err)
	testkit.Must(c.Host.Finish(ctx, need.Mission, permit.ID, client.Report{Ticket: permit.Ticket, Outcome: engine.CallApplied}))
	return nil
}

func pid(config Config) int { return testkit.Must(readState(config.Dir)).PID }

func TestARequestAndItsLinkOutlastTheService(t *testing.T) {
	config := newConfig(t)
	c := connect(t, config)
	request := c.call(t.Context()).Requests[0]
	testkit.Equal(t, "a service ran", testkit.Must(Stop(t.Context(), config.Dir)), true)
	testkit.Equal(t, "it still runs", running(config.Dir), false)
	testkit.Equal(t, "dev.json is left", testkit.ErrorOf(devdir.ReadInfo(config.Dir)) == nil, false)

	reviewer := testkit.Must(Dial(t.Context(), config.Dir, devdir.Reviewer))
	testkit.Equal(t, "the link", testkit.Must(reviewer.Approve(t.Context(), request.ID, engine.Terms{})).URL, request.URL)
	testkit.Equal(t, "the approved call", connect(t, config).call(t.Context()), nil)
	testkit.Equal(t, "the next", c.call(t.Context()).Code, engine.ErrApprovalRequired)
}

func TestClientsThatStartTogetherGetOneService(t *testing.T) {
	config := newConfig(t)
	var urls sync.Map
	var starting sync.WaitGroup
	for range 4 {
		starting.Go(func() {
			if c, err := Connect(t.Context(), config, need); err != nil {
				t.Error(err)
			} else {
				urls.Store(c.URL, true)
			}
		})
	}
	starting.Wait()
	for address := range urls.Range {
		testkit.Equal(t, "address", address.(string), testkit.Must(devdir.ReadInfo(config.Dir)).URL)
	}
}

func TestEachCallerAndItsAnswersGetThePolicyThatItAskedFor(t *testing.T) {
	config := newConfig(t)
	free := connect(t, withPolicy(t, config, nil))
	unanswerable := connect(t, withPolicy(t, config, map[string]string{"writ/own.rego": `package writ
approvals contains {"name": "shell"} if input.command.type in {"admit", "retry", "dispatch"}
deny contains "Nobody approves here." if input.command.type == "approve"`}))
	asking := connect(t, config)

	testkit.Equal(t, "under the free policy", free.call(t.Context()), nil)
	testkit.Equal(t, "under none", asking.call(t.Context()).Requests[0].Requirement.Name, Requirement)
	request := unanswerable.call(t.Context()).Requests[0]
	_, err := testkit.Must(Dial(t.Context(), config.Dir, devdir.Reviewer)).Approve(t.Context(), request.ID, engine.Terms{})
	testkit.Contains(t, fmt.Sprint(err), "Nobody approves here.")
}

func TestAPolicyThatDoesNotLoadPermitsNothingAndHidesNoRequest(t *testing.T) {
	config := withPolicy(t, newConfig(t), map[string]string{"writ/own.rego": `package writ
approvals contains {"name": "shell"} if input.command.type in {"admit", "retry", "dispatch"}`})
	c := connect(t, config)
	request := c.call(t.Context()).Requests[0]
	testkit.Must(Stop(t.Context(), config.Dir))
	testkit.Check(t, os.WriteFile(filepath.Join(config.Policy, "writ", "own.rego"), []byte("package writ\ndeny contains"), 0o600))

	testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(Connect(t.Context(), config, need))), "own.rego")
	testkit.Contains(t, c.call(t.Context()).Detail, "own.rego")
	reviewer := testkit.Must(Dial(t.Context(), config.Dir, devdir.Reviewer))
	testkit.Equal(t, "the request", testkit.Must(reviewer.Request(t.Context(), request.ID)).Status, engine.Pending)
	testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(reviewer.Approve(t.Context(), request.ID, engine.Terms{}))), "own.rego")
}

func TestATokenCannotBeChangedToAnotherPolicyOrAgent(t *testing.T) {
	tokens := testkit.Must(devdir.Prepare(t.TempDir()))
	given := strings.Split(agentToken(tokens, "bot", "/strict"), ".")
	for part, other := range map[int]string{1: agentToken(tokens, "other", "/strict"), 2: agentToken(tokens, "bot", "/lax"), 3: "..."} {
		changed := slices.Clone(given)
		changed[part] = strings.Split(other, ".")[part]
		if _, ok := holderOf(tokens, strings.Join(changed, ".")); ok {
			t.Errorf("a token with another part %d is accepted", part)
		}
	}
}

func TestRevokingAGrantStopsTheAgent(t *testing.T) {
	config := withPolicy(t, newConfig(t), nil)
	connect(t, config)
	revoke := testkit.Must(finite.MarshalCommand(&finite.RevokeGrant{GrantID: "tools-1"}))
	testkit.Must(testkit.Must(Dial(t.Context(), config.Dir, devdir.Owner)).Apply(t.Context(), need.Mission, revoke, client.ApplyOptions{}))
	another := need
	another.Capability = "edit"
	testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(Connect(t.Context(), config, another))), "revoked")
}

func TestAServiceFromAnotherBinaryIsReplacedAtItsAddress(t *testing.T) {
	config := newConfig(t)
	first, was := connect(t, config), pid(config)
	connect(t, config)
	testkit.Equal(t, "the process, for the same binary", pid(config), was)
	testkit.Check(t, os.Chtimes(testkit.Must(os.Executable()), time.Time{}, time.Now()))
	testkit.Equal(t, "the address", connect(t, config).URL, first.URL)
	testkit.Equal(t, "it is the same process", pid(config) == was, false)
}

func TestAProgramThatTakesThePortIsSentNoToken(t *testing.T) {
	config := newConfig(t)
	old := connect(t, config)
	testkit.Check(t, kill(t.Context(), config.Dir))

	// It passes everything on to the real service, once there is one.
	var real atomic.Pointer[url.URL]
	real.Store(&url.URL{})
	squatter := httptest.NewUnstartedServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(real.Load()); r.In.Header.Get("Authorization") != "" {
			t.Errorf("it got a token with %s", r.In.URL)
		}
	}})
	squatter.Listener.Close()
	squatter.Listener = testkit.Must(net.Listen("tcp", strings.TrimPrefix(old.URL, "http://")))
	squatter.Start()
	defer squatter.Close()

	testkit.Must(testkit.Must(Dial(t.Context(), config.Dir, devdir.Owner)).Mission(t.Context(), need.Mission))
	moved := connect(t, config)
	testkit.Equal(t, "it is the old address", moved.URL == old.URL, false)
	real.Store(testkit.Must(url.Parse(moved.URL)))
	testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(old.Host.Mission(t.Context(), need.Mission))), "is not this directory's")

	config.Listen = squatter.Listener.Addr().String()
	testkit.Contains(t, fmt.Sprint(testkit.ErrorOf(Connect(t.Context(), config, need))), "cannot start the service", config.Listen)
}

func TestOnlyTheOwnerControlsTheService(t *testing.T) {
	c := connect(t, newConfig(t))
	request := testkit.Must(http.NewRequest(http.MethodPost, c.URL+controlPath, strings.NewReader(`{"stop": true}`)))
	request.Header.Set("Authorization", "Bearer "+c.control.tokens.Agent)
	response, err := c.control.http.RoundTrip(request)
	testkit.Check(t, err)
	defer response.Body.Close()
	testkit.Equal(t, "status", response.StatusCode, http.StatusUnauthorized)
}

// ask opens a request from this process, as a gate does.
func ask(t *testing.T, config Config) string {
	embedded := testkit.Must(Open(t.Context(), config, zerolog.Nop()))
	defer embedded.Close()
	agent, action := embedded.Agent("bot"), finite.Action{Capability: "shell", Resource: "workspace"}
	mission, _, err := testkit.Must(embedded.Own(t.Context(), Mission{ID: "m"})).Provide(t.Context(), agent, action, nil)
	testkit.Check(t, err)
	refusal, _ := errors.AsType[*engine.Refusal](testkit.ErrorOf(embedded.Engine.Begin(t.Context(), agent, engine.Call{Mission: mission, Action: action})))
	return refusal.Requests[0].ID
}

func TestTheServiceStaysWhileItIsNeededAndThenEnds(t *testing.T) {
	attached, pending, idle := newConfig(t), newConfig(t), newConfig(t)
	attachment := testkit.Must(Attach(t.Context(), attached, "m"))
	request := ask(t, pending)
	for _, config := range []Config{pending, idle} {
		testkit.Check(t, testkit.Must(Attach(t.Context(), config, "m")).Close())
	}
	testkit.Eventually(t, "the service that was used last ends", func() bool { return !running(idle.Dir) })
	testkit.Equal(t, "the others run", running(attached.Dir) && running(pending.Dir), true)

	testkit.Check(t, attachment.Close())
	testkit.Must(testkit.Must(Dial(t.Context(), pending.Dir, devdir.Reviewer)).Reject(t.Context(), request, "No."))
	testkit.Eventually(t, "they end", func() bool { return !running(attached.Dir) && !running(pending.Dir) })
}

func TestAnAttachmentStartsAStoppedServiceForALink(t *testing.T) {
	config := newConfig(t)
	attachment := testkit.Must(Attach(t.Context(), config, "m"))
	defer attachment.Close()
	link := attachment.RequestURL("r")
	testkit.Must(Stop(t.Context(), config.Dir))
	testkit.Equal(t, "the link", attachment.RequestURL("r"), link)
	testkit.Equal(t, "the service runs", running(config.Dir), true)
}

func TestTheServiceEndsWhenItsTokensAreReplaced(t *testing.T) {
	config := newConfig(t)
	connect(t, config)
	testkit.Check(t, os.Remove(filepath.Join(config.Dir, devdir.TokensFile)))
	testkit.Equal(t, "a call with the new ones", connect(t, config).call(t.Context()).Code, engine.ErrApprovalRequired)
}
