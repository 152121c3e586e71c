package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/sqlite"
)

// A missionFile is a SQLite store that holds one mission.
type missionFile struct {
	path  string
	rules engine.Authorizer
}

// with opens the store for as long as use takes, and stops cleanly.
func (f missionFile) with(ctx context.Context, use func(*host) error) error {
	store, err := sqlite.Open(ctx, f.path)
	if err != nil {
		return err
	}
	h, err := resumeHost(store, f.rules, 1, 1)
	if err == nil {
		err = use(h)
	}
	return errors.Join(err, store.Close())
}

// fill starts the mission, makes calls until it has about that many entries,
// and then hands it on while it is still open.
func (f missionFile) fill(ctx context.Context, entries int, then func(*host) error) error {
	store, err := sqlite.Open(ctx, f.path)
	if err != nil {
		return err
	}
	h, err := f.grow(ctx, store, entries)
	if err == nil {
		err = then(h)
	}
	return errors.Join(err, store.Close())
}

// grow writes the last entries one by one, which leaves the log and the caches as
// a running host has them.
func (f missionFile) grow(ctx context.Context, store engine.Store, entries int) (*host, error) {
	bulk, singly := &bulkStore{Store: store}, min(entries, 1000)
	h, err := newHost(ctx, bulk, f.rules, 1, 1)
	if err != nil {
		return nil, err
	}
	call := func(int) error { return h.call(ctx, h.agents[0]) }
	if _, err := timedTogether(manyCallers, (entries-singly)/entriesPerCall, call); err != nil {
		return nil, err
	}
	if err := bulk.flush(ctx); err != nil {
		return nil, err
	}
	if h, err = resumeHost(store, f.rules, 1, 1); err == nil {
		_, err = timed(singly/entriesPerCall, call)
	}
	return h, err
}

func measureScale(ctx context.Context, p plan, r *report) error {
	rules, err := loadPolicy(p.fewResources, fullChecks)
	if err != nil {
		return err
	}
	small, large := missionFile{filepath.Join(p.dir, "small.db"), rules}, missionFile{filepath.Join(p.dir, "large.db"), rules}
	sizes := fmt.Sprintf("time at %d entries against %d", p.manyEntries, p.fewEntries)

	// The small mission is made anew for each round, or it would not stay small.
	callFew := &candidate{name: fmt.Sprintf("a call after %d entries", p.fewEntries), calls: p.fewEntries / entriesPerCall}
	callFew.round = func(ctx context.Context, calls int) (took time.Duration, err error) {
		err = small.fill(ctx, p.fewEntries, func(h *host) (err error) {
			took, err = h.callInTurn(ctx, calls)
			return err
		})
		return took, errors.Join(err, os.Remove(small.path))
	}
	callMany := &candidate{name: fmt.Sprintf("a call after %d entries", p.manyEntries), calls: p.fewEntries / entriesPerCall}
	started := time.Now()
	err = large.fill(ctx, p.manyEntries, func(h *host) error {
		file, err := os.Stat(large.path)
		if err != nil {
			return err
		}
		r.printf("        wrote %d entries, %d MB, in %.0f s\n", p.manyEntries, file.Size()/1e6, time.Since(started).Seconds())
		callMany.round = h.callInTurn
		return interleave(ctx, p, callFew, callMany)
	})
	if err != nil {
		return err
	}
	r.figures(callFew, callMany)
	r.judge(target{"a call: " + sizes, atMost, 1.5, "×"}, callFew.timesFaster(callMany))

	if err := small.fill(ctx, p.fewEntries, func(*host) error { return nil }); err != nil {
		return err
	}
	openFew, openMany := small.reopening(p.fewEntries), large.reopening(p.manyEntries)
	if err := interleave(ctx, p, openFew, openMany); err != nil {
		return err
	}
	r.figures(openFew, openMany)
	r.judge(target{"open and first call: " + sizes, under, 2, "×"}, openFew.timesFaster(openMany))
	return measureProcesses(ctx, large.path, p, r)
}

// reopening leaves out loading the policy, which would hide the store's share.
func (f missionFile) reopening(entries int) *candidate {
	name := fmt.Sprintf("open and first call after %d entries", entries)
	return &candidate{name: name, calls: 5, round: func(ctx context.Context, calls int) (total time.Duration, err error) {
		for i := 0; i < calls && err == nil; i++ {
			started := time.Now()
			err = f.with(ctx, func(h *host) error {
				_, err := h.callInTurn(ctx, 1)
				total += time.Since(started)
				return err
			})
		}
		return total, err
	}}
}
