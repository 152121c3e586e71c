package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var (
	owner   = engine.Principal{ID: "ann", Kind: engine.Human, Roles: []string{"finance"}}
	settler = engine.Principal{ID: "host", Kind: engine.Host}
)

func contractOf(mission string, resources []string) finite.Contract {
	const endOfCentury = 4_102_444_800_000
	return finite.NewContract(mission, finite.Q(1e15), finite.Q(endOfCentury), []string{"refund"}, resources)
}

// A host is a whole engine and its agents, each of whom has a run and a grant.
type host struct {
	*engine.Engine
	agents []engine.Principal
}

// resumeHost returns a host whose missions are already in the store.
func resumeHost(store engine.Store, rules engine.Authorizer, missions, agents int) (h *host, err error) {
	h = new(host)
	for i := range agents {
		h.agents = append(h.agents, agentOf(i, missions))
	}
	h.Engine, err = engine.New(engine.Config{Store: store, Authorizer: rules})
	return h, err
}

func newHost(ctx context.Context, store engine.Store, rules engine.Authorizer, missions, agents int) (*host, error) {
	h, err := resumeHost(store, rules, missions, agents)
	if err != nil {
		return nil, err
	}
	for i, agent := range h.agents {
		contract := contractOf(agent.Missions[0], []string{resourceName(0)})
		if i < missions {
			if _, err := h.CreateMission(ctx, owner, contract); err != nil {
				return nil, err
			}
		}
		grant := contract.NewGrant("grant-"+agent.ID, agent.ID, contract.Budget)
		if _, err := h.Apply(ctx, owner, contract.MissionID, &finite.IssueGrant{Grant: grant}); err != nil {
			return nil, err
		}
		if _, err := h.Apply(ctx, agent, contract.MissionID, &finite.StartRun{RunID: "run-" + agent.ID}); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// randomID is as long and as scattered as a UUID.
func randomID() string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

// admitOf returns an admit with new ids and a new payload.
func admitOf(agent engine.Principal, attempt string) []byte {
	return fmt.Appendf(nil, `{"type":"admit","runId":"run-%[1]s","operationId":"%[2]s","attemptId":"%[3]s","grantId":"grant-%[1]s","subject":"%[1]s",`+
		`"amount":"%[4]d","action":{"capability":"refund","resource":"%[5]s","payload":{"order":"A-%[6]d","amount":%[4]d},"preconditions":{}}}`,
		agent.ID, randomID(), attempt, 1+rand.IntN(refundCap), resourceName(0), rand.Uint64())
}

func (h *host) send(ctx context.Context, agent engine.Principal, command []byte) error {
	_, err := h.ApplyJSON(ctx, agent, agent.Missions[0], command)
	return err
}

// admitInTurn times one caller, who sends admits for each agent in turn.
func (h *host) admitInTurn(ctx context.Context, calls int) (time.Duration, error) {
	commands := make([][]byte, calls)
	for i := range commands {
		commands[i] = admitOf(h.agents[i%len(h.agents)], randomID())
	}
	return timed(calls, func(i int) error { return h.send(ctx, h.agents[i%len(h.agents)], commands[i]) })
}

// admitTogether times all the agents sending admits at once.
func (h *host) admitTogether(ctx context.Context, calls int) (time.Duration, error) {
	return timedTogether(len(h.agents), calls, func(caller int) error {
		return h.send(ctx, h.agents[caller], admitOf(h.agents[caller], randomID()))
	})
}

// entriesPerCall is what a tool call adds to a journal: its admit, dispatch and settle.
const entriesPerCall = 3

func (h *host) callTool(ctx context.Context, agent engine.Principal) error {
	attempt := randomID()
	if err := h.send(ctx, agent, admitOf(agent, attempt)); err != nil {
		return err
	}
	if err := h.send(ctx, agent, []byte(`{"type":"dispatch","attemptId":"`+attempt+`"}`)); err != nil {
		return err
	}
	_, err := h.ApplyJSON(ctx, settler, agent.Missions[0], []byte(`{"type":"settle","attemptId":"`+attempt+`","effect":"CONFIRMED_APPLIED","actualCost":"1"}`))
	return err
}
