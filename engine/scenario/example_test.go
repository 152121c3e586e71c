package scenario_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/engine/scenario"
)

func Example() {
	cases, err := scenario.Parse("runs.yaml", []byte(`
- name: a run is started once
  contract: {id: c, missionId: m, aiwsEdition: "0.4", profile: finite-v1, budget: "100", deadline: "1000",
             criteria: [done], actions: [], resources: [], requiresApproval: false,
             maxAttempts: "1", maxAuthorizationAgeMs: "10", features: []}
  steps:
    - {command: {type: startRun, runId: r}, expect: {/runs/r/state: READY}}
    - {command: {type: startRun, runId: r}}
`))
	if err != nil {
		log.Fatal(err)
	}
	err = scenario.Player{}.Play(context.Background(), cases[0], func(result scenario.Result) error {
		for _, mismatch := range result.Mismatches {
			fmt.Println(mismatch)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: runs.yaml:8:7: expected it to be accepted, but got DUPLICATE_ID
}
