package simulation

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"
)

var (
	onlySeed = flag.Uint64("seed", 0, "play only this seed")
	steps    = flag.Int("steps", 1100, "steps in each seed")
	duration = flag.Duration("for", 0, "go on with fresh seeds for this long")
	narrate  = flag.Bool("narrate", false, "print every step and journal entry")
)

const fixedSeeds = 6

func TestGuaranteesHoldAfterEveryStep(t *testing.T) {
	if *onlySeed != 0 {
		play(t, *onlySeed, *steps)
		return
	}
	seen, played := map[string]int{}, 0
	for end := time.Now().Add(*duration); played < fixedSeeds || time.Now().Before(end); played++ {
		seed := uint64(played + 1)
		if played >= fixedSeeds {
			seed = rand.Uint64()
		}
		for event, count := range play(t, seed, *steps).seen {
			seen[event] += count
		}
	}
	t.Logf("%d seeds of %d steps", played, *steps)
	for _, event := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[event], event)
	}
	for _, event := range landmarks {
		if seen[event] == 0 {
			t.Errorf("never happened: %s", event)
		}
	}
}

func TestASeedAlwaysGivesTheSameJournals(t *testing.T) {
	if *onlySeed != 0 {
		t.Skip("-seed plays one seed")
	}
	heads := func(seed uint64) (hashes []string) {
		for _, m := range play(t, seed, 400).missions {
			hashes = append(hashes, m.head())
		}
		return hashes
	}
	if first, second := heads(99), heads(99); len(first) == 0 || !slices.Equal(first, second) {
		t.Errorf("the journals end in\n%q\nand then in\n%q", first, second)
	}
}

func play(t *testing.T, seed uint64, steps int) (w *world) {
	passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		synctest.Test(t, func(t *testing.T) {
			w = newWorld(t, seed)
			defer w.shutDown()
			for w.stepCount < steps && w.violation == "" {
				w.stepCount++
				w.step(w.activeMission())
				if w.stepCount%100 == 0 || w.stepCount == steps {
					w.audit()
				}
			}
			if w.violation == "" {
				w.verifyErased()
				w.replay()
			}
			if w.violation != "" {
				t.Fatalf("seed %d, step %d: %s\n\nreplay with: go test ./test/simulation -seed %[1]d -steps %[2]d -narrate", seed, w.stepCount, w.violation)
			}
		})
	})
	if !passed {
		t.FailNow()
	}
	if w == nil {
		t.SkipNow()
	}
	return w
}
