package main

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var (
	owner    = engine.Principal{ID: "ann", Kind: engine.Human, Roles: []string{"finance"}}
	finisher = engine.Principal{ID: "host", Kind: engine.Host}
)

func contractOf(mission string, resources []string) finite.Contract {
	const endOfCentury = 4_102_444_800_000
	return finite.NewContract(mission, finite.Q(1e15), finite.Q(endOfCentury), []string{"refund"}, resources)
}

// A host is a whole engine and its agents, each of whom has a grant.
type host struct {
	*engine.Engine
	agents []engine.Principal
	// noteBytes makes each payload that much longer.
	noteBytes int
	// customer, if set, says whom the next call is for.
	customer func() int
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
	}
	return h, nil
}

// randomID is as long and as scattered as a UUID.
func randomID() string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

// entriesPerCall is what a call adds to a journal: its begin and its finish.
const entriesPerCall = 2

// newPayload returns a payload that no other call has, with a note of about that many bytes.
func newPayload(noteBytes int) []byte {
	payload := fmt.Appendf(nil, `{"order":"A-%d","amount":%d`, rand.Uint64(), 1+rand.IntN(refundCap))
	if noteBytes > 0 {
		payload = append(payload, `,"note":"`...)
		// Random, so that no database can compress it much.
		for start := len(payload); len(payload)-start < noteBytes; {
			payload = append(payload, cryptorand.Text()...)
		}
		payload = append(payload, '"')
	}
	return append(payload, '}')
}

// call begins a call from its payload's bytes, and finishes it as the host.
func (h *host) call(ctx context.Context, agent engine.Principal) error {
	text := newPayload(h.noteBytes)
	if h.customer != nil {
		text = fmt.Appendf(text[:len(text)-1], `,"customer":"C-%d"}`, h.customer())
	}
	payload, err := finite.ParseObject(text)
	if err != nil {
		return err
	}
	action := finite.Action{Capability: "refund", Resource: resourceName(0), Payload: payload}
	begun, err := h.Begin(ctx, agent, engine.Call{Mission: agent.Missions[0], Action: action})
	if err == nil {
		_, err = h.Finish(ctx, finisher, begun.Mission, begun.OperationID, engine.Report{Ticket: begun.Ticket, Effect: finite.Applied})
	}
	return err
}

// callInTurn times one caller, who makes calls for each agent in turn.
func (h *host) callInTurn(ctx context.Context, calls int) (time.Duration, error) {
	return timed(calls, func(i int) error { return h.call(ctx, h.agents[i%len(h.agents)]) })
}

// callTogether times all the agents making calls at once.
func (h *host) callTogether(ctx context.Context, calls int) (time.Duration, error) {
	return timedTogether(len(h.agents), calls, func(caller int) error { return h.call(ctx, h.agents[caller]) })
}
