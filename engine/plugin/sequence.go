package plugin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/stores"
)

// OPA accepts any discovery bundle that was ever signed, and an old one may list a
// token that has been withdrawn. So discovered sections are numbered, as policies are.

// A usedSection is the store's record of the highest section that has been started.
type usedSection struct {
	Sequence uint64 `json:"sequence"`
	// Trusted is a digest of the callers and keys, in which replicas may not differ.
	Trusted string `json:"trusted"`
}

func (s section) checkNotOlder(used uint64) error {
	if s.Sequence < used {
		return fmt.Errorf("its sequence is %d and %d has been used; to go back, publish the old section with a higher sequence", s.Sequence, used)
	}
	return nil
}

// recordSequence refuses a section that is older than the last one started on its store, and otherwise stores its sequence.
func (s section) recordSequence(ctx context.Context, opa opaConfig) (err error) {
	keys := slices.Clone(s.Bundle.KeyFiles)
	for _, id := range s.Bundle.KeyIDs {
		key, err := opa.Key(id)
		if err != nil {
			return err
		}
		keys = append(keys, string(key))
	}
	trusted, err := json.Marshal([]any{s.Tokens, s.OIDC, s.Workloads, keys}, json.Deterministic(true))
	if err != nil {
		return err
	}
	store, err := stores.Open(ctx, s.Database)
	if err != nil {
		return fmt.Errorf("database: %w", err)
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	next := usedSection{Sequence: s.Sequence, Trusted: fmt.Sprintf("%x", sha256.Sum256(trusted))}
	record := ledger.Record[usedSection]{Store: store, Ledger: "discovery:" + s.Bundle.Name}
	return record.Update(ctx, func(latest ledger.Latest[usedSection]) (*ledger.Change[usedSection], error) {
		switch used := latest.Value; {
		case next.Sequence == used.Sequence && next != used:
			return nil, fmt.Errorf("sequence %d has been used with other callers or keys; publish the section with a higher one", s.Sequence)
		case next.Sequence <= used.Sequence:
			return nil, s.checkNotOlder(used.Sequence)
		}
		return &ledger.Change[usedSection]{Type: "sectionStarted", Value: next}, nil
	})
}
