package service_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestACallWaitsOnOneReplicaAndIsApprovedAndFinishedOnAnother(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		site := newSite(t, database, fromFile, "")
		first, second := site.serve(), site.serve()
		first.post("/v1/missions", owner, contract).want(201, "")
		first.command(owner, grant("g", 1000)).want(200, "")

		const calls = "/v1/missions/m/calls"
		call := func(id string) string {
			return fmt.Sprintf(`{"id": %q, "capability": "refund", "resource": "orders", "payload": {"order": %[1]q, "amount": 250}, "waitSeconds": 300}`, id)
		}
		replies := make(chan reply, 1)
		ask := func(id string) (request string) {
			go func() { replies <- first.post(calls, agent, call(id)) }()
			testkit.Eventually(t, "the request is listed", func() bool { return len(second.get("/v1/requests", reviewer).Requests) == 1 })
			return second.get("/v1/requests", reviewer).Requests[0].ID
		}
		second.post("/v1/requests/"+ask("a")+"/approve", reviewer, "").want(200, "")
		permit := (<-replies).want(200, "")

		ask("b")
		first.terminate()
		(<-replies).want(403, "APPROVAL_REQUIRED")
		first.wantCleanExit()

		second.post(calls+"/a/finish", agent, fmt.Sprintf(`{"ticket": %q, "outcome": "applied", "result": {"refund": "R-1"}}`, permit.Ticket)).want(200, "")
		if repeat := second.post(calls, agent, call("a")).want(409, "ALREADY_APPLIED"); !strings.Contains(repeat.text, `"result":{"refund":"R-1"}`) || second.committed() != 250 {
			t.Errorf("a repeat gets %s, and %d is committed", repeat.text, second.committed())
		}
	})
}
