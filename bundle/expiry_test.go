package bundle

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func forAnHour(key *PrivateKey, sequence uint64) []byte {
	return built(key, Release{Sequence: sequence, Revision: fmt.Sprint(sequence), Expires: time.Now().Add(time.Hour)})
}

func TestGuarantee1ABundleExpiresByTheWallClockWhateverTheCallerSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		source := shelfWith(built(trustedKey, Release{Sequence: 1, Revision: "1", Expires: start.Add(50 * time.Millisecond)}))
		l := open(t, configFor(newStore(), source.source()))
		time.Sleep(50*time.Millisecond - 1)
		wantInForce(t, l, "1")
		time.Sleep(time.Nanosecond)
		_, err := l.Current(start)
		wantError(t, err, ErrExpired, "")
		source.put(numbered(2))
		aSecondPasses()
		wantInForce(t, l, "2")
		check(t, l.State().Err)
	})
}

func TestGuarantee5AnExpiryOnceSeenStands(t *testing.T) {
	for name, stepForwardAndBack := range map[string]func(*Loader[string], *testStore){
		"seen by a decision": func(l *Loader[string], _ *testStore) { _, _ = l.Current(time.Now().Add(time.Hour)) },
		"seen by the database's clock": func(_ *Loader[string], store *testStore) {
			store.ahead.Store(int64(time.Hour))
			aSecondPasses()
			store.ahead.Store(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				resigned := forAnHour(otherKey, 1)
				store, source := newStore(), shelfWith(forAnHour(trustedKey, 1))
				config := configFor(store, source.source())
				config.Keys = append(config.Keys, otherKey.Public())
				l, peer := open(t, config), open(t, config)

				stepForwardAndBack(l, store)
				wantRefusing(t, l, ErrExpired)
				aSecondPasses()
				wantRefusing(t, peer, ErrExpired)
				openFails(t, config, ErrExpired, "")

				source.put(resigned)
				aSecondPasses()
				wantRefusing(t, l, ErrExpired)

				// A new release may end at the same time.
				source.put(forAnHour(trustedKey, 2))
				aSecondPasses()
				wantInForce(t, l, "2")
				wantInForce(t, peer, "2")
			})
		})
	}
}

func TestCloseRecordsAnExpiryJustSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore()
		config := configFor(store, shelfWith(forAnHour(trustedKey, 1)).source())
		l := open(t, config)
		_, _ = l.Current(time.Now().Add(time.Hour))
		store.failCommits.Store(true)
		wantError(t, l.Close(), errDown, "")
		store.failCommits.Store(false)
		check(t, l.Close())
		openFails(t, config, ErrExpired, "")
	})
}

func TestABundleThatArrivedExpiredStaysExpired(t *testing.T) {
	store := newStore()
	config := configFor(store, shelfWith(forAnHour(trustedKey, 5)).source())
	store.ahead.Store(int64(2 * time.Hour))
	openFails(t, config, ErrExpired, "")
	store.ahead.Store(0)
	openFails(t, config, ErrExpired, "")
	// It was never used, so it binds no sequence; nor does a lower one make the store forget it.
	wantInForce(t, open(t, configFor(store, shelfWith(numbered(4)).source())), "4")
	l := open(t, config)
	wantInForce(t, l, "4")
	wantError(t, l.State().Err, ErrExpired, "sequence 5")
}

func TestABundleIsTakenOnceItsNbfClaimComesDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		due := float64(time.Now().Add(2 * time.Second).Unix())
		archive := sampleTree().signed(trustedKey, func(c *claims) { c.NotBefore = &due }).archive()
		l := must(Start(configFor(newStore(), shelfWith(archive).source())))
		defer l.Close()
		aSecondPasses()
		wantRefusing(t, l, ErrNoBundle)
		time.Sleep(retryRefused)
		wantInForce(t, l, "r1")
	})
}
