package storetest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/engine"
)

// race runs n goroutines at once, spread over two handles.
func (f *fixture) race(n int, run func(i int, store engine.Store) error) {
	f.Helper()
	handles := []engine.Store{f.store, f.open()}
	start := make(chan struct{})
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = run(i, handles[i%2])
		})
	}
	close(start)
	wg.Wait()
	f.must(errors.Join(errs...))
}

// increment decides the next batch of a mission whose record counts its entries.
func increment(ctx context.Context, r engine.Reader, mission string) (engine.Batch, error) {
	reading, err := r.Read(ctx, mission, []engine.Key{key("count")})
	if err != nil {
		return engine.Batch{}, err
	}
	var count uint64
	if value := reading.Values[0]; value != nil {
		count, err = strconv.ParseUint(string(value), 10, 64)
	}
	next := strconv.FormatUint(count+1, 10)
	return batch(mission, count, next, put("count", next)), err
}

func countTo(n int) (entries []string) {
	for i := range n {
		entries = append(entries, strconv.Itoa(i+1))
	}
	return entries
}

func oneOfRacingCommitsWins(f *fixture) {
	const racers = 16
	var winners []string
	for after := range uint64(3) {
		won := make(chan string, racers)
		id := func(i int) string { return fmt.Sprint(after, "/", i) }
		f.race(racers, func(i int, store engine.Store) error {
			err := store.Commit(f.Context(), batch("m", after, id(i), put(id(i), "won")))
			if err == nil {
				won <- id(i)
			} else if !errors.Is(err, engine.ErrConflict) {
				return err
			}
			return nil
		})
		if len(won) != 1 {
			f.Fatalf("%d commits won after entry %d", len(won), after)
		}
		winners = append(winners, <-won)
	}
	f.wantJournal("m", winners...)
	var rows []engine.Row
	for _, id := range winners {
		rows = append(rows, engine.Row{Mission: "m", ID: id, Value: []byte("won")})
	}
	f.wantRows(engine.Range{Kind: "kind", Limit: 100}, rows)
}

func conflictsSpareOtherMissions(f *fixture) {
	const missions, rounds = 32, 6
	f.race(missions, func(i int, store engine.Store) error {
		mission := strconv.Itoa(i)
		for after, entry := range countTo(rounds) {
			if i%3 == 0 {
				if err := store.Commit(f.Context(), batch(mission, 99, "x", put("stale", "x"))); !errors.Is(err, engine.ErrConflict) {
					return errors.Join(errors.New("a stale batch did not conflict"), err)
				}
			}
			if err := store.Commit(f.Context(), batch(mission, uint64(after), entry, put("a", mission+entry))); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range missions {
		mission := strconv.Itoa(i)
		f.wantJournal(mission, countTo(rounds)...)
		f.wantRecords(mission, put("a", mission+strconv.Itoa(rounds)), absent("stale"))
	}
}

// losesNoUpdate does as the engine does: after a conflict, an exclusive turn,
// which must not lose.
func losesNoUpdate(f *fixture) {
	const writers, rounds, missions = 12, 10, 3
	ctx := f.Context()
	f.race(writers, func(i int, store engine.Store) error {
		mission := strconv.Itoa(i % missions)
		decide := func(r engine.Reader) (engine.Batch, error) { return increment(ctx, r, mission) }
		for range rounds {
			next, err := decide(store)
			if err != nil {
				return err
			}
			if err = store.Commit(ctx, next); errors.Is(err, engine.ErrConflict) {
				err = store.Exclusive(ctx, mission, decide)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	for i := range missions {
		f.wantJournal(strconv.Itoa(i), countTo(writers*rounds/missions)...)
	}
}

func readsOneMoment(f *fixture) {
	const rounds = 40
	keys := make([]engine.Key, 100)
	for i := range keys {
		keys[i] = key(strconv.Itoa(i))
	}
	var acknowledged atomic.Int64
	var finished atomic.Bool
	write := func(store engine.Store) error {
		defer finished.Store(true)
		for round := range uint64(rounds) {
			b := batch("m", round, "entry")
			for _, k := range keys {
				b.Writes = append(b.Writes, engine.Write{Key: k, Value: make([]byte, round+1)})
			}
			if err := store.Commit(f.Context(), b); err != nil {
				return err
			}
			acknowledged.Add(1)
		}
		return nil
	}
	f.race(3, func(i int, store engine.Store) error {
		if i == 0 {
			return write(store)
		}
		for !finished.Load() {
			atLeast := int(acknowledged.Load())
			reading, err := store.Read(f.Context(), "m", keys)
			if err != nil {
				return err
			}
			for _, value := range reading.Values {
				if first := len(reading.Values[0]); len(value) != first || first < atLeast {
					return fmt.Errorf("one read saw rounds %d and %d, after %d were acknowledged", first, len(value), atLeast)
				}
			}
		}
		return nil
	})
}

func exclusiveHoldsOffWriters(f *fixture) {
	ctx := f.Context()
	handles := []engine.Store{f.store, f.open()}
	for after := range uint64(2) { // for a new mission, then for one that exists
		rivals := make(chan error, len(handles))
		f.must(f.store.Exclusive(ctx, "m", func(r engine.Reader) (engine.Batch, error) {
			for _, store := range handles {
				go func() { rivals <- store.Commit(ctx, batch("m", after, "rival")) }()
			}
			for _, store := range handles {
				if _, err := increment(ctx, store, "m"); err != nil {
					return engine.Batch{}, fmt.Errorf("reading is held off too: %w", err)
				}
				impatient, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				f.wantError(store.Commit(impatient, batch("m", after, "impatient")), context.DeadlineExceeded)
				cancel()
			}
			return increment(ctx, r, "m")
		}))
		for range handles {
			f.wantError(<-rivals, engine.ErrConflict)
		}
	}
	f.wantJournal("m", "1", "2")
}

func exclusiveAlwaysReleases(f *fixture) {
	other := f.open()
	var after uint64
	turn := func(decide func() (engine.Batch, error)) (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = p.(error)
			}
			after++
			f.must(other.Commit(f.Context(), batch("m", after-1, strconv.FormatUint(after, 10))))
		}()
		return f.store.Exclusive(f.Context(), "m", func(engine.Reader) (engine.Batch, error) { return decide() })
	}
	failure := errors.New("cannot decide")
	f.must(turn(func() (engine.Batch, error) {
		return engine.Batch{Mission: "m", Writes: []engine.Write{put("a", "x")}}, nil
	}))
	f.wantError(turn(func() (engine.Batch, error) { return batch("m", after, "x", put("a", "x")), failure }), failure)
	f.wantError(turn(func() (engine.Batch, error) { panic(failure) }), failure)
	f.wantError(turn(func() (engine.Batch, error) { return batch("m", 0, "x", put("a", "x")), nil }), engine.ErrConflict)
	if turn(func() (engine.Batch, error) { return batch("other", 0, "x"), nil }) == nil {
		f.Error("committed to a mission that was not locked")
	}
	f.commit(batch("m", after, "6"))
	f.wantJournal("m", countTo(6)...)
	f.wantJournals(10, "m")
	f.wantRecords("m", absent("a"))
}
