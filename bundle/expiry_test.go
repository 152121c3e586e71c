package bundle

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/internal/testkit"
)

func forAnHour(key *PrivateKey, sequence uint64) []byte {
	return built(key, Release{Sequence: sequence, Revision: fmt.Sprint(sequence), Expires: time.Now().Add(time.Hour)})
}

// A machineClock can be stepped.
type machineClock struct{ ahead atomic.Int64 }

func (c *machineClock) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// decideAnHourAhead steps the clock forward for one decision, and back.
func (c *machineClock) decideAnHourAhead(l *Loader[string]) {
	c.ahead.Store(int64(time.Hour))
	_, _ = l.Current(time.Now())
	c.ahead.Store(0)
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
		testkit.Check(t, l.State().Err)
	})
}

func TestGuarantee5AnExpiryOnceSeenStands(t *testing.T) {
	for name, stepForwardAndBack := range map[string]func(*Loader[string], *machineClock, *testStore){
		"seen by a decision": func(l *Loader[string], clock *machineClock, _ *testStore) { clock.decideAnHourAhead(l) },
		"seen by the database's clock": func(_ *Loader[string], _ *machineClock, store *testStore) {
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
				var clock machineClock
				stepping := config
				stepping.clock = clock.now
				l, peer := open(t, stepping), open(t, config)

				stepForwardAndBack(l, &clock, store)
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

func TestAnExpiryIsRecordedWithoutWaitingForAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock machineClock
		config := configFor(newStore(), shelfWith(forAnHour(trustedKey, 1)).source())
		config.clock = clock.now
		clock.decideAnHourAhead(open(t, config))
		synctest.Wait() // No time passes.
		openFails(t, config, ErrExpired, "")
	})
}

func TestOneDecisionsTimeEndsABundleForThatDecisionOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := configFor(newStore(), shelfWith(forAnHour(trustedKey, 1)).source())
		l, peer := open(t, config), open(t, config)
		got, err := l.Current(time.Now().Add(time.Hour))
		if wantError(t, err, ErrExpired, "this decision's time"); got != "" {
			t.Errorf("%q came with the error", got)
		}
		aSecondPasses()
		wantInForce(t, l, "1")
		testkit.Check(t, l.Close())
		wantInForce(t, peer, "1")
		wantInForce(t, open(t, config), "1")
	})
}

func TestCloseRecordsAnExpiryJustSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore()
		config := configFor(store, shelfWith(forAnHour(trustedKey, 1)).source())
		var clock machineClock
		config.clock = clock.now
		l := open(t, config)
		store.failCommits.Store(true)
		clock.decideAnHourAhead(l)
		wantError(t, l.Close(), errDown, "")
		store.failCommits.Store(false)
		testkit.Check(t, l.Close())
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
		l := testkit.Must(Start(configFor(newStore(), shelfWith(archive).source())))
		defer l.Close()
		aSecondPasses()
		wantRefusing(t, l, ErrNoBundle)
		time.Sleep(failureLifetime)
		wantInForce(t, l, "r1")
	})
}

func TestAnExpiryThatIsNotOnRecordYetBarsTheSameRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		archive, store := forAnHour(trustedKey, 1), newStore()
		config := configFor(store, shelfWith(archive).source())
		var clock machineClock
		config.clock = clock.now
		l := open(t, config)

		// With the lock held, the loader's own loop can neither note nor record the expiry.
		l.mu.Lock()
		defer l.mu.Unlock()
		clock.decideAnHourAhead(l)
		wantError(t, l.judge(testkit.Must(l.ledger.head(t.Context())), testkit.Must(verify(archive))), ErrExpired, "")
	})
}
