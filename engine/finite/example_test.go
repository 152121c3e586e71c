package finite_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/writ/writ/engine/finite"
)

// A simulation: an agent with a grant of 100 asks for two refunds of 60.
func Example() {
	now := finite.Q(1_000)
	contract := finite.NewContract("support", finite.Q(500), finite.Q(9_000), []string{"refund"}, []string{"orders"})
	state, err := finite.NewState(contract)
	if err != nil {
		log.Fatal(err)
	}
	refund := func(id string) finite.Command {
		return &finite.Admit{
			RunID: "monday", OperationID: id, AttemptID: id + "/1", GrantID: "day", Subject: "agent",
			Action: finite.Action{Capability: "refund", Resource: "orders", Payload: finite.MustObject(map[string]any{"order": id})},
			Amount: finite.Q(60), Verdict: finite.Allowed(now),
		}
	}
	for _, command := range []finite.Command{
		&finite.StartRun{RunID: "monday"},
		&finite.IssueGrant{Grant: contract.NewGrant("day", "agent", finite.Q(100))},
		refund("A-1"),
		refund("A-2"),
	} {
		if err := state.Apply(command, now); errors.Is(err, finite.ErrGrantBudgetExhausted) {
			fmt.Println(err)
		} else if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("reserved:", state.Summary.Reserved)
	// Output:
	// GRANT_BUDGET_EXHAUSTED: grant "day" has 40 left of 100; this call needs 60. Ask an owner for a new grant.
	// reserved: 60
}

func ExampleParseCommand() {
	_, err := finite.ParseCommand([]byte(`{"type": "settle", "attemptId": "a", "effect": "UNKNOWN", "actualCost": 75}`), 0)
	fmt.Println(err)
	// Output: INVALID_RECORD: field "actualCost" is a quantity, so it is written in quotes: "75", not 75
}

func ExampleAction_Fingerprint() {
	action, err := finite.ParseAction([]byte(`{"resource": "doc", "capability": "write",
		"payload": {"value": 1.0}, "preconditions": {"revision": 1}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(action.Payload)
	fmt.Println(action.Fingerprint())
	// Output:
	// {"value":1}
	// sha256:50487a924d1b8f40e5051f0f8d278469acb1cd15d08dbef8f1010e7f54ae9ef0
}

func ExampleGrant_Contains() {
	contract := finite.NewContract("support", finite.Q(500), finite.Q(9_000), []string{"refund"}, []string{"orders"})
	parent := contract.NewGrant("team", "lead", finite.Q(100))
	parent.CanDelegate, parent.Depth = true, finite.Q(1)

	result, why := parent.Contains(parent.NewChild("intern", "agent", finite.Q(101)))
	fmt.Printf("%s: %s\n", result, why)
	// Output: NOT_CONTAINED: its limit 101 is above the parent's 100
}
