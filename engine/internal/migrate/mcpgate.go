package migrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// In format 1 the MCP gate kept results, and a development gate its budget, outside missions.
const (
	resultsLedger = "mcp:results"
	plansLedger   = "mcp:allowances"
)

// gateDigest is how the gate made ids.
func gateDigest(parts ...string) string {
	var joined []byte
	for _, part := range parts {
		joined = fmt.Appendf(joined, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(joined))
}

// keptResults are the results of identical calls, by the server that gave each.
type keptResults map[string]struct {
	OperationID string `json:"operationId"`
	Result      []byte `json:"result"`
}

// keptCalls has the operations whose results were kept. Their records do not name a
// mission, so it is noted when the admit comes by.
type keptCalls map[string]*keptCall

type keptCall struct{ record, mission string }

func findKept(ctx context.Context, tx Transaction) (keptCalls, error) {
	calls := keptCalls{}
	for row, err := range store.Rows(ctx, tx, kindGate, ledger.Journal(resultsLedger)) {
		var results keptResults
		if err == nil {
			err = json.Unmarshal(row.Value, &results)
		}
		if err != nil {
			return nil, fmt.Errorf("ledger %q: record %q: %w", resultsLedger, row.ID, err)
		}
		for _, result := range results {
			calls[result.OperationID] = &keptCall{record: row.ID}
		}
	}
	return calls, nil
}

func (k keptCalls) noteMission(entry *model.Entry) {
	admit, ok := entry.Parsed.(*finite.Admit)
	if !ok || entry.Kind != model.CommandEntry || k[admit.OperationID] == nil {
		return
	}
	call, action := k[admit.OperationID], &admit.Action
	// A development gate's caller had no mission.
	for _, mission := range []string{entry.Mission, ""} {
		if call.record == gateDigest(entry.Principal.ID, mission, action.Resource, action.Capability, action.Payload.String()) {
			call.mission = entry.Mission
		}
	}
}

// move puts a record's results into their missions. If a gate died before it settled a
// call, that call's unknown outcome stops a repeat, and the record stays where it is.
func (k keptCalls) move(ctx context.Context, tx Transaction, row store.Row) error {
	var results keptResults
	if err := json.Unmarshal(row.Value, &results); err != nil {
		return err
	}
	moved := 0
	for _, server := range slices.Sorted(maps.Keys(results)) {
		result := results[server]
		mission := k[result.OperationID].mission
		if mission == "" {
			continue
		}
		err := changeMission(ctx, tx, mission, func(v *state.View, entry *model.Entry) error {
			if v.LastAttempt(result.OperationID).Status != finite.AttemptSucceeded {
				return nil
			}
			if entry.OperationID = result.OperationID; len(result.Result) <= engine.MaxKeptBytes {
				entry.Result = result.Result
				moved++
			}
			return v.Keep(entry)
		})
		if err != nil {
			return err
		}
	}
	if moved < len(results) {
		return nil
	}
	return tx.Write(ctx, row.Mission, []store.Write{{Key: store.Key{Kind: kindGate, ID: row.ID}}})
}

// moveSharedBudget gives each of a development gate's missions the budget that they shared.
func moveSharedBudget(ctx context.Context, tx Transaction, row store.Row) error {
	var plan struct {
		Budget finite.Quantity `json:"budget"`
		// Tools has an element for each mission.
		Tools [][]string `json:"tools"`
	}
	if err := json.Unmarshal(row.Value, &plan); err != nil {
		return err
	}
	name := row.ID
	if len(name) > 200 {
		name = gateDigest(name)
	}
	for index := range plan.Tools {
		mission := "mcp:" + name
		if index > 0 {
			mission = fmt.Sprintf("mcp.%d:%s", index+1, name)
		}
		if err := lowerBudget(ctx, tx, mission, plan.Budget); err != nil {
			return err
		}
	}
	return nil
}

func lowerBudget(ctx context.Context, tx Transaction, mission string, to finite.Quantity) error {
	return changeMission(ctx, tx, mission, func(v *state.View, entry *model.Entry) error {
		budget := model.Max(to, v.Head.Spent.Add(v.Head.Reserved))
		if v.Head.State == finite.Closed || !budget.Less(v.Contract.Budget) {
			return nil
		}
		entry.Parsed = &finite.AmendMission{Budget: &budget}
		changes, err := v.Check(entry)
		if err == nil {
			v.Accept(entry, changes)
		}
		return err
	})
}

// changeMission commits what record does to a mission, if there is one. The entry that it is
// given has the mission's own time, so that this machine's clock moves nothing.
func changeMission(ctx context.Context, tx Transaction, mission string, record func(*state.View, *model.Entry) error) error {
	v := state.New(mission)
	if err := v.Begin(ctx, tx, nil, nil); err != nil || v.Contract == nil {
		return err
	}
	entry := &model.Entry{Format: model.Format, Time: v.Head.Time, Principal: model.Principal{ID: "migration", Kind: model.Host}, Via: model.ViaMigration}
	if err := record(v, entry); err != nil {
		return err
	}
	batch, err := v.Batch()
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	return tx.Commit(ctx, batch)
}
