package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// rememberingChecks are fullChecks with two limits, and a fact that each call reads and sets.
var rememberingChecks = strings.Replace(fullChecks, `"rules": [`, `
	"limits": [{"name": "calls", "max": 1e12, "within": "24h"},
	           {"name": "spending", "sum": "amount", "per": "payload.customer", "max": 1e15, "within": "24h"}],
	"remember": [{"fact": "refunded", "key": "payload.customer", "on": "applied", "scope": "mission"}],
	"rules": [{"name": "once", "require": "!seen('refunded', payload.customer) || payload.amount > 0"},`, 1)

const (
	// historySpan is nearly all of the limits' span, so that a count is as large as it ever gets.
	historySpan = 23 * time.Hour
	// fewRemembered is the small number of calls or of keys.
	fewRemembered = 100
)

// A history is the calls that a mission has behind it, dealt out among customers.
type history struct {
	rules            engine.Authorizer
	calls, customers int
}

// host returns a host with this history in a new SQLite file. Its further calls are for the same customers.
func (past history) host(ctx context.Context, p plan, undo *closer) (*host, error) {
	store, err := sqliteDatabase.open(ctx, p, undo)
	if err != nil {
		return nil, err
	}
	h, err := newHost(ctx, store, past.rules, 1, 1)
	if err != nil {
		return nil, err
	}
	var made atomic.Int64
	h.customer = func() int { return int(made.Add(1)) % past.customers }
	var ahead time.Duration
	advance := func(store engine.Store, callers, calls int) (err error) {
		clock := func() finite.Quantity { return finite.Millis(time.Now().Add(ahead)) }
		h.Engine, err = engine.New(engine.Config{Store: store, Authorizer: past.rules, Clock: clock})
		for step := max(past.calls/fewRemembered, 1); calls > 0 && err == nil; calls -= step {
			ahead += historySpan / time.Duration(past.calls) * time.Duration(min(step, calls))
			_, err = timedTogether(callers, min(step, calls), func(int) error { return h.call(ctx, h.agents[0]) })
		}
		return err
	}
	// The last calls are made one by one, which leaves the log and the caches as a running host has them.
	bulk, singly := &bulkStore{Store: store}, min(past.calls, 500)
	err = cmp.Or(advance(bulk, manyCallers, past.calls-singly), bulk.flush(ctx), advance(store, 1, singly))
	h.customer = func() int { return rand.IntN(past.customers) }
	return h, err
}

// growing measures one host, which goes on growing.
func (past history) growing(ctx context.Context, name string, p plan, undo *closer) (*candidate, error) {
	h, err := past.host(ctx, p, undo)
	return &candidate{name: name, round: h.callInTurn}, err
}

// fresh makes the mission again for each round, or it would not stay small.
func (past history) fresh(name string, p plan) *candidate {
	return &candidate{name: name, calls: past.calls, round: func(ctx context.Context, calls int) (_ time.Duration, err error) {
		var undo closer
		defer undo.close(&err)
		h, err := past.host(ctx, p, &undo)
		if err != nil {
			return 0, err
		}
		return h.callInTurn(ctx, calls)
	}}
}

func measureRemembering(ctx context.Context, p plan, r *report) (err error) {
	var undo closer
	defer undo.close(&err)
	plainRules, err := loadPolicy(p.fewResources, fullChecks)
	if err != nil {
		return err
	}
	rules, err := loadPolicy(p.fewResources, rememberingChecks)
	if err != nil {
		return err
	}
	compare := func(t target, base *candidate, name string, other history) error {
		c, err := other.growing(ctx, name, p, &undo)
		if err == nil {
			err = interleave(ctx, p, base, c)
		}
		if err == nil {
			r.figures(base, c)
			r.judge(t, base.timesFaster(c))
		}
		return err
	}

	plain, err := history{plainRules, p.fewEntries, fewRemembered}.growing(ctx, "a plain call", p, &undo)
	if err != nil {
		return err
	}
	err = compare(target{"a call: time with two limits and a fact against none", atMost, 1.3, "×"},
		plain, "a call with two limits and a fact", history{rules, p.fewEntries, fewRemembered})
	if err != nil {
		return err
	}
	many := p.manyRemembered
	for _, size := range []struct {
		of        string
		few, many history
	}{
		{"calls in the span", history{rules, fewRemembered, 1}, history{rules, many, 1}},
		{"keys", history{rules, fewRemembered, fewRemembered}, history{rules, many, many}},
	} {
		name := func(n int) string { return fmt.Sprintf("a call with %d %s", n, size.of) }
		t := target{fmt.Sprintf("a call: time at %d %s against %d", many, size.of, fewRemembered), atMost, 1.25, "×"}
		if err := compare(t, size.few.fresh(name(fewRemembered), p), name(many), size.many); err != nil {
			return err
		}
	}
	return nil
}
