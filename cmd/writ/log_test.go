package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/internal/testkit"
)

// twoMissions is a development server with missions a and b, which its owner reaches unless a path is down.
type twoMissions struct {
	remoteCall
	agent *client.Client
	down  string
}

func (w *twoMissions) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == w.down {
		return nil, errors.New("down")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func newTwoMissions(t *testing.T) *twoMissions {
	service := testkit.Must(dev.Start(t.Context(), dev.Config{Dir: t.TempDir()}))
	t.Cleanup(func() { service.Close() })
	w := &twoMissions{agent: testkit.Must(client.New(service.URL, service.Tokens.Agent, nil))}
	w.remoteCall = remoteCall{Command: &cobra.Command{}, service: testkit.Must(client.New(service.URL, service.Tokens.Owner, w))}
	w.SetContext(t.Context())
	for _, id := range []string{"a", "b"} {
		contract := finite.NewContract(id, finite.Q(1000), finite.Q(99999999999999), []string{"read"}, []string{"orders"})
		testkit.Must(w.service.CreateMission(t.Context(), testkit.Must(json.Marshal(contract))))
		grant := &finite.IssueGrant{Grant: contract.NewGrant("g", "agent", finite.Q(1000))}
		testkit.Must(w.service.Apply(t.Context(), id, testkit.Must(finite.MarshalCommand(grant)), client.ApplyOptions{}))
	}
	return w
}

// begin makes a call in the mission that its id begins with.
func (w *twoMissions) begin(id string) {
	testkit.Must(w.agent.Begin(w.Context(), id[:1], client.Call{ID: id, Capability: "read", Resource: "orders", Payload: finite.MustObject(map[string]string{"order": id})}))
}

func TestTheLogMergesMissionsAcrossPages(t *testing.T) {
	w := newTwoMissions(t)
	for i := range 160 {
		w.begin(fmt.Sprintf("%c%d", "aab"[i%3], i))
	}
	calls, seen := testkit.Must(collect(newestFirst(w.remoteCall, []string{"a", "b"}, engine.CallFilter{}))), map[string]bool{}
	for i, call := range calls {
		if seen[call.ID] = true; call.Mission != call.ID[:1] || i > 0 && calls[i-1].Time.Less(call.Time) {
			t.Errorf("row %d is call %s of mission %s at %s", i, call.ID, call.Mission, call.Time)
		}
	}
	testkit.Equal(t, "calls, and different ones", fmt.Sprint(len(calls), len(seen)), "160 160")
	w.down = "/v1/missions/b/calls"
	if _, err := collect(newestFirst(w.remoteCall, []string{"a", "b"}, engine.CallFilter{})); err == nil {
		t.Error("a mission that could not be read was left out")
	}
}

func TestAFollowerMissesAndRepeatsNothingWhenAPollFails(t *testing.T) {
	w := newTwoMissions(t)
	f := &follower{remoteCall: w.remoteCall, cursors: map[string]cursor{}}
	poll := func(most uint) string {
		var seen []string
		for _, call := range testkit.Must(f.poll(most)) {
			seen = append(seen, call.ID+" "+string(call.Outcome))
		}
		return strings.Join(seen, ", ")
	}
	w.begin("a1")
	w.begin("a2")
	testkit.Equal(t, "the backlog", poll(1), "a2 open")

	testkit.Must(w.service.Finish(t.Context(), "a", "a2", client.Report{Outcome: engine.CallApplied}))
	w.begin("a3")
	w.begin("b1")
	w.down = "/v1/missions/b/calls"
	if _, err := f.poll(10); err == nil {
		t.Fatal("the poll did not fail")
	}
	w.down = ""
	testkit.Equal(t, "the next poll", poll(10), "a2 applied, a3 open, b1 open")
	testkit.Equal(t, "the one after", poll(10), "")
}
