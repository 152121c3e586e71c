//go:build unix

package crash

import (
	"flag"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var rounds = flag.Int("rounds", 5, "rounds of kill -9 on each store")

// roundsPerStore keeps a long run linear, since each round verifies the whole journal.
const roundsPerStore = 25

func TestGuarantee9KillLosesNothingAndRepeatsNoEffect(t *testing.T) {
	for left := *rounds; left > 0 && !t.Failed(); left -= roundsPerStore {
		killRepeatedly(t, min(left, roundsPerStore))
	}
}

func killRepeatedly(t *testing.T, rounds int) {
	onEachStore(t, func(t *testing.T, s *site) {
		// The empty code is that of a call whose time ran out before its adapter began.
		tr := &traffic{site: s, rationed: true, passing: []finite.Code{engine.ErrOutcomeUnknown, finite.ErrStaleOwner, finite.ErrAttemptState, ""}}
		survivor := s.start()
		survivor.expect("", "Open", unlimited)
		tr.newRefund(1)
		for round := 0; round < rounds && !t.Failed(); round++ {
			// The newcomer may be killed while it opens the store and mends its log.
			if round%5 == 4 {
				starting := s.start()
				time.Sleep(rand.N(60 * time.Millisecond))
				starting.kill()
			}
			newcomer := s.start()
			newcomer.expect("", "Recover", mission)
			victim := survivor
			if survivor = newcomer; rand.N(2) == 0 {
				victim, survivor = survivor, victim
			}
			// Counting calls keeps a round as busy on a slow machine as on a fast one.
			busy, stop := tr.flood(10+rand.N[int64](40), victim, survivor)
			select {
			case <-busy:
			case <-time.After(time.Minute):
				t.Error("the workers have stopped answering")
			}
			time.Sleep(rand.N(5 * time.Millisecond)) // so that the kill falls anywhere in a commit
			victim.kill()
			// With no process left, the next one must recover the store from its files.
			if round%3 == 2 {
				survivor.kill()
				survivor = s.start()
			}
			stop()
			survivor.expect("", "Read", mission)
			tr.checkRecord()
		}
		survivor.kill()
		if tr.finish(); tr.limited.Load() == 0 && rounds >= 5 {
			t.Error("no refund met the limit")
		}
	})
}

// flood keeps workers busy until they die or stop is called. It closes busy after that many calls.
func (tr *traffic) flood(calls int64, workers ...*process) (busy <-chan struct{}, stop func()) {
	var callers sync.WaitGroup
	var sent atomic.Int64
	enough, stopped := make(chan struct{}), make(chan struct{})
	for _, p := range workers {
		for range 4 {
			callers.Go(func() {
				for alive := true; alive; {
					select {
					case <-stopped:
						return
					default:
						_, alive = tr.send(p, tr.anyRefund())
						if sent.Add(1) == calls {
							close(enough)
						}
					}
				}
			})
		}
	}
	return enough, func() {
		close(stopped)
		callers.Wait()
	}
}

func TestGuarantee6AKilledAdapterIsNeverRunAgainOnAGuess(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) {
		tr := &traffic{site: s, passing: []finite.Code{""}}
		witness := s.start()
		witness.expect("", "Open", unlimited)
		for i := range 2 * ways {
			refund := tr.newRefund(10)
			refund.DieBefore, refund.DieAfter = i < ways, i >= ways
			// On a busy machine a call may run out of time before its adapter begins.
			for p, alive := s.start(), true; alive && !t.Failed(); {
				_, alive = tr.send(p, refund)
			}
			witness.expect(engine.ErrOutcomeUnknown, "Do", refund)
		}
		if held := witness.expect("", "Read", mission); held.Reserved != 10*uint64(2*ways) || held.Spent != 0 {
			t.Errorf("unknown outcomes must keep their budget: %+v", held)
		}
		witness.kill()
		tr.finish()
	})
}
