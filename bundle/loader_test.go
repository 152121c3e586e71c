package bundle

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee8ABadBundleLeavesTheLastGoodOneInForce(t *testing.T) {
	cases := []refusalCase{
		{"lower sequence", numbered(4), ErrRollback, "its sequence is 4 and 5 has been used"},
		{"same sequence", built(trustedKey, Release{Sequence: 5, Revision: "other"}), ErrReused, "other content"},
		{"renamed", built(trustedKey, Release{Sequence: 9, Name: "eu"}), ErrWrongName, `named "eu"`},
		{"does not compile", built(trustedKey, Release{Sequence: 9, Revision: "broken"}), nil, "undefined function"},
		{"compiler panics", built(trustedKey, Release{Sequence: 9, Revision: "panics"}), nil, "panic"},
		{"source down", nil, errDown, ""},
		{"empty file", []byte{}, ErrMalformed, ""},
		{"unsigned", sampleTree().archive(), ErrUnsigned, ""},
		{"wrong key", built(otherKey, Release{Sequence: 9}), ErrUntrustedKey, ""},
		{"expired", sampleTree().withWrit(`{"sequence":9,"expires":"1999-01-01T00:00:00Z"}`).signed(trustedKey).archive(), ErrExpired, ""},
		{"too early", sampleTree().signed(trustedKey, func(c *claims) { c.NotBefore = new(1e10) }).archive(), ErrNotYetValid, ""},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source := shelfWith(numbered(5))
				l := open(t, configFor(newStore(), source.source()))
				source.put(c.archive)
				for range 12 {
					aSecondPasses()
					wantInForce(t, l, "5")
					wantError(t, l.State().Err, c.kind, c.mention)
				}
				// A refused sequence does not bind, and either way of mending clears the status.
				for _, sequence := range []uint64{5, 6} {
					source.put(numbered(sequence))
					aSecondPasses()
					wantInForce(t, l, fmt.Sprint(sequence))
					testkit.Check(t, l.State().Err)
				}
			})
		})
	}
}

func TestGuarantee8TheSequenceHoldsAcrossRestarts(t *testing.T) {
	store := newStore()
	testkit.Check(t, open(t, configFor(store, shelfWith(numbered(5)).source())).Close())
	for kind, archive := range map[error][]byte{ErrRollback: numbered(4), errDown: nil} {
		l := open(t, configFor(store, shelfWith(archive).source()))
		wantInForce(t, l, "5")
		wantError(t, l.State().Err, kind, "")
	}
	testkit.Check(t, open(t, configFor(store, shelfWith(numbered(5)).source())).State().Err)
	if entries := store.journal(""); len(entries) != 1 {
		t.Errorf("journal: %s", entries)
	}
}

func TestASilentSourceNeitherStopsABootNorHoldsAProcessBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, source := newStore(), shelfWith(numbered(1))
		open(t, configFor(store, source.source()))
		silent := Source{interval: pollInterval, fetch: func(ctx context.Context, _ version) ([]byte, version, error) {
			<-ctx.Done()
			return nil, version{}, ctx.Err()
		}}
		start := time.Now()
		follower := open(t, configFor(store, silent))
		if waited := time.Since(start); waited > firstLoadTimeout {
			t.Errorf("the boot took %v", waited)
		}
		wantInForce(t, follower, "1")
		aSecondPasses()
		source.put(numbered(2))
		aSecondPasses()
		wantInForce(t, follower, "2")

		reads := store.archiveReads.Load()
		aSecondPasses()
		if store.archiveReads.Load() != reads {
			t.Error("an idle poll reads the archive")
		}
	})
}

func TestNamesHaveSequencesOfTheirOwn(t *testing.T) {
	store := newStore()
	open(t, configFor(store, shelfWith(numbered(5)).source()))
	config := configFor(store, shelfWith(built(trustedKey, Release{Sequence: 1, Name: "eu", Revision: "eu1"})).source())
	config.Name = "eu"
	wantInForce(t, open(t, config), "eu1")
	if len(store.journal("eu")) != 1 || len(store.journal("")) != 1 {
		t.Error("each name should have one entry")
	}
}

func TestGuarantee8AProcessThatCannotMoveUpStopsPermitting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, behindSource := newStore(), shelfWith(numbered(1))
		behind := open(t, configFor(store, behindSource.source()))
		ahead := configFor(store, shelfWith(built(otherKey, Release{Sequence: 3, Revision: "3"})).source())
		ahead.Keys = []PublicKey{otherKey.Public()}
		testkit.Check(t, open(t, ahead).Close())
		aSecondPasses()
		wantRefusing(t, behind, ErrSuperseded)
		wantError(t, behind.State().Err, ErrUntrustedKey, "sequence 3")

		// Not even a store that forgets lets it go back.
		store.inner.Store(newStore().inner.Load())
		behindSource.put(numbered(2))
		aSecondPasses()
		wantRefusing(t, behind, ErrSuperseded)

		behindSource.put(numbered(3))
		aSecondPasses()
		wantInForce(t, behind, "3")
		testkit.Check(t, behind.State().Err)
	})
}

func TestKeyRotation(t *testing.T) {
	trusting := func(store engine.Store, archive []byte, keys ...PublicKey) Config[string] {
		config := configFor(store, shelfWith(archive).source())
		config.Keys = keys
		return config
	}
	old, next := trustedKey.Public(), otherKey.Public()
	t.Run("the sequence binds when the stored archive no longer verifies", func(t *testing.T) {
		store := newStore()
		testkit.Check(t, open(t, trusting(store, numbered(5), old)).Close())
		openFails(t, trusting(store, nil, next), ErrUntrustedKey, "sequence 5")
		openFails(t, trusting(store, built(otherKey, Release{Sequence: 4}), next), ErrRollback, "")
		openFails(t, trusting(store, built(otherKey, Release{Sequence: 5, Revision: "x"}), next), ErrReused, "")
		wantInForce(t, open(t, trusting(store, built(otherKey, Release{Sequence: 6, Revision: "6"}), next)), "6")
	})
	t.Run("the same release under the new key replaces the stored one", func(t *testing.T) {
		store := newStore()
		testkit.Check(t, open(t, trusting(store, numbered(5), old)).Close())
		both := open(t, trusting(store, built(otherKey, Release{Sequence: 5, Revision: "5"}), old, next))
		if got := both.State().Bundle.KeyID; got != next.ID() {
			t.Errorf("the state names key %s", got)
		}
		wantInForce(t, open(t, trusting(store, nil, next)), "5")
	})
}

func TestTheStoredArchiveIsVerifiedAgain(t *testing.T) {
	for name, stored := range map[string][]byte{
		"changed": unpack(numbered(5)).with("writ/decision.rego", "package writ").archive(),
		"older":   numbered(4),
	} {
		t.Run(name, func(t *testing.T) {
			store := newStore()
			testkit.Check(t, open(t, configFor(store, shelfWith(numbered(5)).source())).Close())
			l := newHistory(store, "", time.Now)
			testkit.Check(t, l.commit(t.Context(), testkit.Must(l.head(t.Context())), "damage", &Bundle{}, stored))
			openFails(t, configFor(store, shelfWith(nil).source()), ErrTampered, "")
			// The source's copy heals the store.
			testkit.Check(t, open(t, configFor(store, shelfWith(numbered(5)).source())).Close())
			wantInForce(t, open(t, configFor(store, shelfWith(nil).source())), "5")
		})
	}
}

func TestABundleIsStoredBeforeItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, source := newStore(), shelfWith(numbered(1))
		l := open(t, configFor(store, source.source()))
		store.failCommits.Store(true)
		source.put(numbered(2))
		aSecondPasses()
		wantInForce(t, l, "1")
		wantError(t, l.State().Err, errDown, "cannot record sequence 2")

		store.failCommits.Store(false)
		store.loseAcks.Store(true)
		aSecondPasses()
		wantInForce(t, l, "2")
		testkit.Check(t, l.State().Err)

		store.failReads.Store(true)
		aSecondPasses()
		wantInForce(t, l, "2")
		wantError(t, l.State().Err, errDown, "cannot read")
		openFails(t, configFor(store, source.source()), errDown, "")
	})
}

func TestARestoredStoreIsBroughtForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backup := newStore()
		testkit.Check(t, open(t, configFor(backup, shelfWith(numbered(1)).source())).Close())
		store := newStore()
		l := open(t, configFor(store, shelfWith(numbered(2)).source()))
		store.inner.Store(backup.inner.Load())
		aSecondPasses()
		wantInForce(t, l, "2")
		wantInForce(t, open(t, configFor(store, shelfWith(nil).source())), "2")
	})
}

func TestGuarantee8TheLoserOfARaceDoesNotLowerTheSequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore()
		store.beforeCommit.Store(new(func() { open(t, configFor(store, shelfWith(numbered(9)).source())) }))
		loser := testkit.Must(Start(configFor(store, shelfWith(numbered(8)).source())))
		defer loser.Close()
		aSecondPasses()
		wantInForce(t, loser, "9")
		if entries := store.journal(""); len(entries) != 1 {
			t.Errorf("journal: %s", entries)
		}
	})
}

func TestStartReportsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu   sync.Mutex
			seen []string
		)
		source := shelfWith(nil)
		config := configFor(newStore(), source.source())
		config.OnChange = func(s State[string]) {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, fmt.Sprintf("%t %q %v", s.Ready, s.Value, s.Err))
		}
		l := testkit.Must(Start(config))
		aSecondPasses()
		wantRefusing(t, l, ErrNoBundle)
		for _, archive := range [][]byte{numbered(1), nil, numbered(2)} {
			source.put(archive)
			aSecondPasses()
		}
		testkit.Check(t, l.Close())
		wantRefusing(t, l, ErrNoBundle)
		want := []string{
			`false "" no bundle is in force`,
			`false "" no bundle is in force; it is down`,
			`true "1" <nil>`,
			`true "1" it is down`,
			`true "2" <nil>`,
			`false "2" no bundle is in force: the loader is closed`,
		}
		if !slices.Equal(seen, want) {
			t.Errorf("got %q\nwant %q", seen, want)
		}
	})
}

func TestAnIncompleteConfigIsRefused(t *testing.T) {
	for mention, spoil := range map[string]func(*Config[string]){
		"Source":      func(c *Config[string]) { c.Source = Source{} },
		"trusted key": func(c *Config[string]) { c.Keys = nil },
		"Store":       func(c *Config[string]) { c.Store = nil },
		"Compile":     func(c *Config[string]) { c.Compile = nil },
	} {
		config := configFor(newStore(), shelfWith(sampleTree().archive()).source())
		spoil(&config)
		openFails(t, config, nil, mention)
	}
}
