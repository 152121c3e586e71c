package main

import (
	"context"
	"fmt"
	"time"
)

// A peer is a policy engine with the rules loaded.
type peer struct {
	name string
	// ready does, untimed, what can be done before the requests are decided.
	ready func([]request) (decider, error)
}

// A decider decides the request with an index.
type decider func(ctx context.Context, i int) (outcome, error)

// prebuilt makes a peer that is handed each request already in its own form.
func prebuilt[T any](name string, build func(request) (T, error), decide func(context.Context, *T) (outcome, error)) peer {
	return peer{name, func(requests []request) (_ decider, err error) {
		built := make([]T, len(requests))
		for i, r := range requests {
			if built[i], err = build(r); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context, i int) (outcome, error) { return decide(ctx, &built[i]) }, nil
	}}
}

// agrees checks that the peer gives each request the outcome that the rules call for.
func (p peer) agrees(ctx context.Context, requests []request) error {
	decide, err := p.ready(requests)
	if err != nil {
		return err
	}
	for i, r := range requests {
		if got, err := decide(ctx, i); err != nil {
			return fmt.Errorf("%s fails on %+v: %w", p.name, r, err)
		} else if got != r.want {
			return fmt.Errorf("%s answers %q to %+v", p.name, got, r)
		}
	}
	return nil
}

// candidate checks the peer's answers, and returns it ready to be timed on a number of
// different requests, over and over.
func (p peer) candidate(ctx context.Context, resources, requests int) (*candidate, error) {
	if err := p.agrees(ctx, probeRequests(resources)); err != nil {
		return nil, err
	}
	decide, err := p.ready(traffic(resources, requests))
	if err != nil {
		return nil, err
	}
	next := 0
	return &candidate{name: p.name, round: func(ctx context.Context, calls int) (time.Duration, error) {
		return timed(calls, func(int) error {
			next = (next + 1) % requests
			got, err := decide(ctx, next)
			if err == nil && got != allowed {
				err = fmt.Errorf("request %d is %s", next, got)
			}
			return err
		})
	}}, nil
}
