package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/stores"
)

var errStoreInUse = errors.New("--db names a store that a host uses, where real agents could spend a scenario's grants and real reviewers would get its requests; " +
	"name a new store, or try the policy on this one's history with writ replay")

// openForScenarios refuses a store that a host uses. It checks read-only first, since opening
// to write would migrate that store.
func openForScenarios(ctx context.Context, name string) (stores.Store, error) {
	if existing, err := stores.OpenReadOnly(ctx, name); err == nil {
		names, err := existing.Journals(ctx, "", 1)
		if err == nil && len(names) == 0 {
			err = errStoreInUse // A host has just made it.
		}
		if err := cmp.Or(err, checkOnlyScenarios(ctx, existing), existing.Close()); err != nil {
			return nil, err
		}
	}
	store, err := stores.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := checkOnlyScenarios(ctx, store); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// checkOnlyScenarios refuses a store that holds a release, or a mission that no scenario opened.
func checkOnlyScenarios(ctx context.Context, store engine.Store) error {
	for after := ""; ; {
		names, err := store.Journals(ctx, after, engine.MaxPageSize)
		if err != nil || len(names) == 0 {
			return err
		}
		for _, after = range names {
			lines, err := store.Journal(ctx, after, 0, 1)
			if err != nil {
				return err
			}
			if len(lines) == 0 || !opensScenario(lines[0]) {
				return errStoreInUse
			}
		}
	}
}

func opensScenario(line []byte) bool {
	entry, err := engine.ParseEntry(line)
	return err == nil && entry.Decision == nil && entry.Principal.ID == "scenario"
}
