package main

import (
	"context"
	"fmt"
	"time"

	"github.com/writ/writ/engine/memstore"
)

// inMemory trades a plan's long rounds, which a disk needs, for many short ones.
// A shared machine is slow in spells, and short rounds let all candidates meet the same ones.
func (p plan) inMemory() plan {
	p.rounds, p.roundTime = 5*p.rounds, p.roundTime/8
	return p
}

// peerSet loads peers and checks their answers, and keeps the first failure.
type peerSet struct {
	requests int
	all      []*candidate
	err      error
}

func (e *peerSet) add(ctx context.Context, load func(resources int) (peer, error), resources int) (c *candidate) {
	if e.err != nil {
		return nil
	}
	var loaded peer
	if loaded, e.err = load(resources); e.err == nil {
		c, e.err = loaded.candidate(ctx, resources, e.requests)
	}
	if e.err == nil { // Once through them all, so that whoever has a cache has it warm.
		_, e.err = c.round(ctx, e.requests)
	}
	e.all = append(e.all, c)
	return c
}

func measureDecisions(ctx context.Context, p plan, r *report) error {
	peers := peerSet{requests: p.fewResources * agentCount}
	add := func(load func(int) (peer, error)) *candidate { return peers.add(ctx, load, p.fewResources) }
	warm, cold := add(writWarm), add(writCold)
	add(writWarmWithFullChecks)
	bestCedar, documentedCedar := add(cedarBest), add(cedarDocumented)
	add(casbinPeer)
	add(opaTuned)
	opa := add(opaDocumented)
	if peers.err != nil {
		return peers.err
	}
	r.printf("        all agree on %d allowed, denied and needs-approval requests\n", len(probeRequests(p.fewResources)))
	call, err := callInMemory(p)
	if err != nil {
		return err
	}
	peers.all = append(peers.all, call)
	if err := interleave(ctx, p.inMemory(), peers.all...); err != nil {
		return err
	}
	r.figures(peers.all...)
	r.judge(target{"warm decision: speed against cedar-go's best form", atLeast, 3, "×"}, min(warm.timesFaster(bestCedar), warm.timesFaster(documentedCedar)))
	r.judge(target{"warm decision: speed against OPA as documented", atLeast, 30, "×"}, warm.timesFaster(opa))
	r.judge(target{"cold decision: speed against OPA as documented", atLeast, 1.25, "×"}, cold.timesFaster(opa))
	return nil
}

// callInMemory takes a new store for each round, so that the heap stays as the peers have it.
func callInMemory(p plan) (*candidate, error) {
	rules, err := loadPolicy(p.fewResources, fullChecks)
	return &candidate{name: "Writ, a whole call, no disk", round: func(ctx context.Context, calls int) (time.Duration, error) {
		h, err := newHost(ctx, memstore.New(), rules, missionCount, agentCount)
		if err != nil {
			return 0, err
		}
		return h.callInTurn(ctx, calls)
	}}, err
}

func measureResources(ctx context.Context, p plan, r *report) error {
	peers := peerSet{requests: p.manyResources}
	add := func(load func(int) (peer, error), resources int) *candidate {
		c := peers.add(ctx, load, resources)
		if c != nil {
			c.name += fmt.Sprintf(", %d resources", resources)
		}
		return c
	}
	warmFew, warmMany := add(writWarm, p.fewResources), add(writWarm, p.manyResources)
	coldFew, coldMany := add(writCold, p.fewResources), add(writCold, p.manyResources)
	if peers.err != nil {
		return peers.err
	}
	if err := interleave(ctx, p.inMemory(), peers.all...); err != nil {
		return err
	}
	r.figures(peers.all...)
	sizes := fmt.Sprintf("time with %d resources against %d", p.manyResources, p.fewResources)
	r.judge(target{"warm decision: " + sizes, atMost, 1.25, "×"}, warmFew.timesFaster(warmMany))
	r.judge(target{"cold decision: " + sizes, atMost, 1.25, "×"}, coldFew.timesFaster(coldMany))
	return nil
}
