package service_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/postgrestest"
)

const largeRefundsAsk = `"rules": [{"name": "small", "require": "payload.amount <= 100", "else": {"name": "refund"}}]`

func (a api) answer(request, verb, token, body string) reply {
	return a.post("/v1/requests/"+request+"/"+verb, token, body)
}

// ask makes a call that needs approval, and returns its request.
func (a api) ask(id, order string, amount int) string {
	a.t.Helper()
	return a.refund(id, order, amount).want(403, "APPROVAL_REQUIRED").Requests[0].ID
}

func (a api) listed(path, token string) (ids []string) {
	a.t.Helper()
	for _, request := range a.get(path, token).want(200, "").Requests {
		ids = append(ids, request.ID)
	}
	return ids
}

func (a api) awaitPending(n int) (ids []string) {
	a.t.Helper()
	testkit.Eventually(a.t, fmt.Sprint(n, " requests are pending"), func() bool { ids = a.listed("/v1/requests", reviewer); return len(ids) == n })
	return ids
}

func TestGuarantee4AStandingApprovalCoversItsKindOnEveryReplicaUntilItEnds(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		one, other := replicasWith(t, database, largeRefundsAsk+`, "standing": {"uses": 3, "for": "1h", "same": "payload.order"}`)
		request := one.ask("a", "A", 200)
		other.answer(request, "approve", reviewer, `{"standing": true, "uses": 4}`).want(400, "INVALID_RECORD")
		other.answer(request, "approve", reviewer, `{"standing": true}`).want(200, "")
		testkit.Equal(t, "what stands", fmt.Sprint(one.listed("/v1/standing", owner)), "["+request+"]")

		one.refund("a", "A", 200).want(200, "")
		one.ask("larger", "A", 201)
		one.ask("another order", "B", 150)
		other.refund("b", "A", 150).want(200, "")
		one.refund("c", "A", 151).want(200, "")
		owners := testkit.Must(client.New(one.url, owner, nil))
		for call, err := range owners.Calls(t.Context(), "m", engine.CallFilter{Outcome: engine.CallOpen}) {
			given := testkit.Must(owners.Call(t.Context(), "m", testkit.Must(call, err).Entry)).ApprovedIn
			testkit.Equal(t, "the request behind "+call.ID, given.ID, request)
		}
		request = other.ask("d", "A", 152)
		testkit.Equal(t, "what stands once used up", len(one.listed("/v1/standing", owner)), 0)

		one.answer(request, "approve", reviewer, `{"standing": true}`).want(200, "")
		other.refund("e", "A", 140).want(200, "")
		one.answer(request, "retract", reviewer, "").want(200, "")
		other.ask("f", "A", 141)
		other.ask("d", "A", 152)
		testkit.Equal(t, "what stands once taken back", len(other.listed("/v1/standing?mission=m", owner)), 0)
	})
}

func TestOnlyWhoeverGaveAnAnswerTakesItBack(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		one, other := replicasWith(t, database, largeRefundsAsk)
		approved, rejected := one.ask("a", "A", 200), one.ask("b", "B", 200)
		one.answer(approved, "approve", reviewer, `{"standing": true}`).want(400, "INVALID_RECORD")
		one.answer(approved, "approve", reviewer, "").want(200, "")
		one.answer(rejected, "reject", reviewer, `{"reason": "no"}`).want(200, "")
		testkit.Equal(t, "her answers", fmt.Sprint(other.listed("/v1/answered", reviewer)), fmt.Sprint([]string{rejected, approved}))
		testkit.Equal(t, "another's answers", len(other.listed("/v1/answered", owner)), 0)

		other.answer(rejected, "retract", agent, "").want(403, "NOT_AUTHORIZED")
		other.answer(rejected, "retract", owner, "").want(404, "NOT_FOUND")
		one.refund("b", "B", 200).want(403, "APPROVAL_REJECTED")
		other.answer(rejected, "retract", reviewer, "").want(200, "")
		other.answer(approved, "retract", reviewer, "").want(200, "")
		if one.ask("a", "A", 200) == approved || one.ask("b", "B", 200) == rejected {
			t.Error("the agent did not have to ask again")
		}
	})
}

func TestNoCallBeginsForAWaiterWhoHasGone(t *testing.T) {
	one, other := replicasWith(t, postgrestest.URL(t), largeRefundsAsk)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	call := testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, one.url+callsPath, strings.NewReader(refundCall("gone", "A", 200, 300))))
	call.Header.Set("Authorization", "Bearer "+agent)
	go func() {
		if response, err := one.client.Do(call); err == nil {
			response.Body.Close()
		}
	}()
	request := other.awaitPending(1)[0]
	leave()
	// A request is counted once its handler has returned, so nothing is left that could begin the call.
	testkit.Eventually(t, "the wait ends", func() bool {
		return strings.Contains(one.get("/metrics", host).text, `writ_http_requests_total{route="POST /v1/missions/{mission}/calls",`)
	})
	other.answer(request, "approve", reviewer, "").want(200, "")
	testkit.Equal(t, "committed", one.committed(), 0)
	// The approval's one use is still there.
	one.refund("back", "A", 200).want(200, "")
	testkit.Equal(t, "calls begun", fmt.Sprint(other.accepted("admit")), "map[back:1]")
}

func TestWaitersHoldNoConnectionAndGoOnAtAnotherReplicasAnswer(t *testing.T) {
	const waiters = 30
	one, other := replicasWith(t, postgrestest.URL(t)+"&pool_max_conns=2", largeRefundsAsk)
	replies := make(chan reply, waiters)
	for i := range waiters {
		go func() { replies <- one.post(callsPath, agent, refundCall(fmt.Sprint(i), fmt.Sprint(i), 200, 300)) }()
	}
	// Were each to hold one of the two connections, or the mission's queue, neither the rest nor this call would be decided.
	requests := other.awaitPending(waiters)
	one.refund("small", "small", 5).want(200, "")
	testkit.Equal(t, "waits that ended unanswered", len(replies), 0)

	// From here on the waiters' replica is sent nothing.
	other.answer(requests[0], "reject", reviewer, `{"reason": "not this one"}`).want(200, "")
	testkit.Contains(t, (<-replies).want(403, "APPROVAL_REJECTED").text, "not this one")
	for _, request := range requests[1:] {
		other.answer(request, "approve", reviewer, "").want(200, "")
	}
	for range requests[1:] {
		(<-replies).want(200, "")
	}
	testkit.Equal(t, "committed", other.committed(), 5+(waiters-1)*200)
}

// The clock is a false one, which moves only while everything waits, so a busy machine cannot fail this.
func TestAWaiterGoesOnWithinASecondOfAnotherEnginesAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one := testkit.NewEngine(engine.Config{})
		other := testkit.NewEngine(one.Config)
		contract := finite.NewContract("m", finite.Q(100), finite.Q(99999999999999), []string{"refund"}, []string{"orders"})
		contract.RequiresApproval = true
		testkit.Check(t, one.Seed(t.Context(), contract, contract.NewGrant("g", testkit.Agent.ID, finite.Q(100))))
		for _, delay := range []time.Duration{time.Millisecond, 7 * time.Second, 290*time.Second + time.Millisecond} {
			began := make(chan error, 1)
			go func() {
				call := engine.Call{Mission: "m", Action: testkit.Refund(delay.String(), 1), Wait: engine.MaxWait}
				began <- testkit.ErrorOf(one.Begin(t.Context(), testkit.Agent, call))
			}()
			time.Sleep(delay)
			request := testkit.Must(other.Requests(t.Context(), testkit.Owner, "m", engine.Page{})).Items[0]
			testkit.Check(t, other.Answer(t.Context(), testkit.Owner, request.ID, true))
			time.Sleep(time.Second)
			if len(began) == 0 {
				t.Errorf("a call that was answered after %s still waits a second later", delay)
			}
			testkit.Check(t, <-began)
		}
	})
}
