package live_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/sqlite"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee8SwapsUnderLoadGiveNoWrongOrFailedDecision(t *testing.T) {
	var offered atomic.Pointer[bundle.Bundle]
	offered.Store(numbered(1))
	changed := make(chan struct{}, 1)
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	waitUntil := func(holds func() bool) {
		for !holds() && !t.Failed() {
			<-changed
		}
	}
	config := live.Config{
		OnChange: func(live.Status) { notify() },
		Keys:     []bundle.PublicKey{key.Public()}, Store: memstore.New(), Options: []policy.Option{policy.WithTimeLimit(time.Minute)},
		Source: bundle.Fetcher(time.Millisecond, func(context.Context, string) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(offered.Load().Archive))}, nil
		}),
	}
	a := closing(t)(live.Open(t.Context(), config))

	const callers = 8
	var (
		reached [callers]atomic.Uint64
		load    sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	for i := range callers {
		load.Go(func() {
			for ; ctx.Err() == nil; runtime.Gosched() {
				least := max(a.Status().Sequence, reached[i].Load())
				decision, err := a.Authorize(context.Background(), queryAt(time.Now()))
				label, _, _ := strings.Cut(decision.Context.PolicyRevision, "@")
				sequence, _ := strconv.ParseUint(label, 10, 64)
				if err != nil || !decision.Allowed || decision.Reasons[0] != label || sequence < least {
					t.Errorf("at sequence %d: %+v, %v", least, decision, err)
					stop()
				}
				if reached[i].Swap(sequence) != sequence || t.Failed() {
					notify()
				}
			}
		})
	}
	undecided := testkit.Must(bundle.Build(fstest.MapFS{"a.rego": {Data: []byte("package writ")}}, key, bundle.Release{}))
	for sequence := uint64(2); sequence <= 25; sequence++ {
		offered.Store(numbered(sequence))
		for i := range callers {
			waitUntil(func() bool { return reached[i].Load() == sequence })
		}
		offered.Store([]*bundle.Bundle{undecided, numbered(sequence - 1)}[sequence%2])
		waitUntil(func() bool { return a.Status().Err != nil })
	}
}

func TestGuarantee8HostsOnOneDatabaseMoveUpTogetherAndNeverBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "writ.db")
		host := func(s site) *live.Authorizer {
			store := testkit.Must(sqlite.Open(t.Context(), path))
			t.Cleanup(func() { testkit.Check(t, store.Close()) })
			return closing(t)(live.Open(t.Context(), s.config(store)))
		}
		fed, stale := newSite(t, numbered(1)), newSite(t, numbered(1))
		first, second := host(fed), host(stale)
		testkit.Check(t, numbered(2).WriteFile(fed.archive))
		time.Sleep(time.Minute)
		wantDeciding(t, first, "2")
		wantDeciding(t, second, "2")
		testkit.Check(t, first.Close())
		testkit.Check(t, second.Close())

		restarted := host(stale)
		wantDeciding(t, restarted, "2")
		wantError(t, restarted.Status().Err, bundle.ErrRollback, "")
		wantDeciding(t, host(newSite(t, nil)), "2")
	})
}

func TestGuarantee1NoBundleRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, nil)
		_, err := live.Open(t.Context(), s.config(memstore.New()))
		wantError(t, err, os.ErrNotExist, "bundle.tar.gz")

		a := testkit.Must(live.Start(s.config(memstore.New())))
		wantRefusal := func() {
			t.Helper()
			decision, err := a.Authorize(t.Context(), queryAt(time.Now()))
			wantError(t, err, bundle.ErrNoBundle, "")
			if decision.Allowed || a.Current() != nil || a.Status().Ready {
				t.Errorf("decision %+v, status %+v", decision, a.Status())
			}
		}
		wantRefusal()
		testkit.Check(t, numbered(1).WriteFile(s.archive))
		time.Sleep(time.Second)
		wantDeciding(t, a, "1")
		testkit.Check(t, a.Close())
		wantRefusal()
	})
}

func TestGuarantee1AnExpiredBundleRefusesByEitherClock(t *testing.T) {
	for name, expire := range map[string]func(*engine.Query){
		"the query's":        func(q *engine.Query) { q.Now = finite.Millis(time.Now().Add(time.Minute)) },
		"beyond 64 bits":     func(q *engine.Query) { q.Now = testkit.Must(finite.ParseQuantity(strings.Repeat("9", 30))) },
		"the machine's only": func(*engine.Query) { time.Sleep(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				s := newSite(t, testkit.Must(bundle.Build(source(1), key, bundle.Release{Expires: start.Add(time.Minute)})))
				a := closing(t)(live.Open(t.Context(), s.config(memstore.New())))
				wantDeciding(t, a, "1")
				late := queryAt(start)
				expire(late)
				_, err := a.Authorize(t.Context(), late)
				wantError(t, err, bundle.ErrExpired, "")
				if time.Since(start) < time.Minute {
					wantDeciding(t, a, "1")
					time.Sleep(time.Minute)
				}
				_, err = a.Authorize(t.Context(), queryAt(start))
				wantError(t, err, bundle.ErrExpired, "")
			})
		})
	}
}

func TestStatusAndLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			log  bytes.Buffer
			last atomic.Pointer[live.Status]
		)
		s := newSite(t, numbered(3))
		config := s.config(memstore.New())
		config.Logger = zerolog.New(&log).Level(zerolog.InfoLevel)
		config.OnChange = func(status live.Status) { last.Store(&status) }
		a := testkit.Must(live.Open(t.Context(), config))
		synctest.Wait()
		revision := a.Current().Revision()
		want := live.Status{Ready: true, Revision: revision, Sequence: 3, KeyID: key.Public().ID(), Activated: time.Now()}
		if got := a.Status(); got != want || *last.Load() != want {
			t.Errorf("got %+v\nwant %+v", got, want)
		}

		broken := source(4)
		broken["writ/more.rego"] = &fstest.MapFile{Data: []byte("package writ\n\ndenny := input.principle\n")}
		testkit.Check(t, testkit.Must(bundle.Build(broken, key, bundle.Release{})).WriteFile(s.archive))
		time.Sleep(time.Second)
		wantError(t, last.Load().Err, nil, "writ/more.rego:3")
		wantDeciding(t, a, "3")
		testkit.Check(t, a.Close())
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != 2 || lines[0] != fmt.Sprintf(`{"level":"info","revision":%q,"sequence":3,"message":"policy in force"}`, revision) ||
			!strings.HasPrefix(lines[1], `{"level":"warn"`) {
			t.Errorf("log:\n%s", &log)
		}
	})
}

func BenchmarkAuthorize(b *testing.B) {
	follow := func(release bundle.Release) *live.Authorizer {
		s := newSite(b, testkit.Must(bundle.Build(source(1), key, release)))
		return closing(b)(live.Open(b.Context(), s.config(memstore.New())))
	}
	lasting := follow(bundle.Release{})
	for _, c := range []struct {
		name string
		engine.Authorizer
	}{
		{"direct", lasting.Current()},
		{"live", lasting},
		{"live with expiry", follow(bundle.Release{Expires: time.Now().Add(time.Hour)})},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			query := queryAt(time.Now())
			for b.Loop() {
				testkit.Must(c.Authorize(context.Background(), query))
			}
		})
	}
}

func TestAListenerThatHangsDelaysNoRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hang := newSite(t, numbered(1)), make(chan struct{})
		config := s.config(memstore.New())
		config.OnChange = func(live.Status) { <-hang }
		a := closing(t)(live.Start(config))
		defer close(hang)
		for _, number := range []uint64{2, 3} {
			testkit.Check(t, numbered(number).WriteFile(s.archive))
			time.Sleep(time.Second)
			wantDeciding(t, a, fmt.Sprint(number))
		}
	})
}
