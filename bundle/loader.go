package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/internal/store"
)

// firstLoadTimeout is how long a silent source may delay [Open] when the store has a bundle.
const firstLoadTimeout = 3 * time.Second

var (
	// ErrNoBundle means that there is nothing to decide with.
	ErrNoBundle = errors.New("no bundle is in force")
	// ErrSuperseded means that the store holds a release which this process
	// cannot load. It then uses no older one.
	ErrSuperseded = errors.New("the store's bundle cannot be loaded here")
	// ErrClosed is the [ErrNoBundle] that follows Close.
	ErrClosed = fmt.Errorf("%w: the loader is closed", ErrNoBundle)
)

// Config says what a [Loader] follows. T is what a bundle is compiled to.
type Config[T any] struct {
	Source Source
	// Keys are trusted alike. To rotate a key, give every host both before you release with the new one.
	Keys []PublicKey
	// Store keeps the archive in force and the highest sequence. It is an engine.Store.
	Store store.Store
	// Name is the metadata.writ.name that bundles must have. Each name has a sequence of its own.
	Name string
	// Compile turns a verified bundle into what the host uses, or refuses it. Its
	// result may yet be discarded, and two calls may overlap.
	Compile func(context.Context, *Bundle) (T, error)
	// OnChange, if set, is told each new state, in order, on a goroutine of its own.
	// If it falls far behind it misses the oldest. Close waits for it, so it must
	// not call Close.
	OnChange func(State[T])

	// clock is the machine's. Tests step it.
	clock func() time.Time
}

// A State is what a [Loader] holds at one moment.
type State[T any] struct {
	// Ready reports whether Bundle is in force.
	Ready bool
	// Bundle is the last one activated, or nil. Value is its compiled form.
	Bundle    *Bundle
	Value     T
	Activated time.Time
	// Err is everything that is wrong now, and nil once it is mended. With Ready,
	// it means that the last good bundle is standing in.
	Err error
}

// A Loader keeps the newest acceptable bundle in force. It is safe for concurrent use.
//
// Each archive is verified, compiled, recorded in the store and then swapped in, so a decision
// sees one bundle and never waits. While the source is down or offers a bad bundle, the last good one stays.
// The loader also reads the store five times a second. It moves up to a release that another process
// has activated, and refuses every decision while it cannot verify or compile that one. If the store is
// restored from a backup, it writes its own newer bundle back.
//
// A bundle has expired once the machine's clock or the database's reaches its expiry. That is written
// to the store, so it holds for every process and when a clock steps back. Without an expiry, whoever
// can block the source can keep a host on its current bundle.
type Loader[T any] struct {
	config Config[T]
	ledger history
	view   atomic.Pointer[view[T]]

	stop  context.CancelFunc
	loops sync.WaitGroup
	// pollStoreNow cuts short the pause before the next look at the store.
	pollStoreNow chan struct{}

	// mu orders changes to the ledger and the view. Decisions never take it.
	mu sync.Mutex
	// next is the view that publish will swap in.
	next          view[T]
	reported      string
	notifier      *notifier[State[T]]
	storedFailure lastFailure // of the stored archive
	// highest is the highest release this process has heard of, which a store
	// restored from a backup may have forgotten.
	highest releaseID
	// expired are the releases seen to have expired, until the store knows it too.
	expired map[releaseID]*Bundle
}

// A view is what decisions read. It is swapped whole, so that each sees one bundle.
type view[T any] struct {
	active *release[T]
	// blocked is why active may not be used, apart from its expiry.
	blocked             error
	sourceErr, storeErr error
}

// A release is a compiled bundle.
type release[T any] struct {
	bundle    *Bundle
	value     T
	activated time.Time
	expired   *atomic.Bool
}

// Open starts a loader and returns once a bundle is in force: the source's, or the stored one if
// the source is down, offers a bad one or takes over 3 seconds. If there is neither it fails with the
// reason. The context bounds only that wait.
func Open[T any](ctx context.Context, config Config[T]) (*Loader[T], error) {
	l, err := newLoader(config)
	if err != nil {
		return nil, err
	}
	watch := l.firstLoad(ctx)
	if state := l.State(); !state.Ready {
		l.notifier.close()
		return nil, state.Err
	}
	l.run(func(context.Context) *watcher[T] { return watch })
	return l, nil
}

// Start is [Open] for a service that reports its readiness: it returns at once,
// and keeps trying until a bundle is in force.
func Start[T any](config Config[T]) (*Loader[T], error) {
	l, err := newLoader(config)
	if err != nil {
		return nil, err
	}
	l.run(l.firstLoad)
	return l, nil
}

func newLoader[T any](config Config[T]) (*Loader[T], error) {
	switch {
	case config.Source.fetch == nil:
		return nil, errors.New("a bundle loader needs a Source")
	case len(config.Keys) == 0:
		return nil, errNoKeys
	case config.Store == nil:
		return nil, errors.New("a bundle loader needs a Store, to remember the highest sequence")
	case config.Compile == nil:
		return nil, errors.New("a bundle loader needs a Compile function")
	}
	config.Keys = slices.Clone(config.Keys)
	if config.clock == nil {
		config.clock = time.Now
	}
	l := &Loader[T]{
		config:       config,
		ledger:       newHistory(config.Store, config.Name, config.clock),
		notifier:     startNotifier(config.OnChange),
		pollStoreNow: make(chan struct{}, 1),
		expired:      map[releaseID]*Bundle{},
	}
	l.view.Store(&view[T]{})
	return l, nil
}

// firstLoad looks once at the store and then once at the source.
func (l *Loader[T]) firstLoad(ctx context.Context) *watcher[T] {
	l.followStore(ctx)
	timeout := downloadTimeout
	if l.State().Ready {
		timeout = firstLoadTimeout
	}
	watch := &watcher[T]{loader: l}
	watch.poll(ctx, timeout)
	return watch
}

// run polls the source and the store apart, so that a stalled download cannot
// keep this process on a bundle that the others have left.
func (l *Loader[T]) run(firstLoad func(context.Context) *watcher[T]) {
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.loops.Go(func() {
		for watch := firstLoad(ctx); sleep(ctx, l.config.Source.delay(watch.failures), nil); {
			watch.poll(ctx, downloadTimeout)
		}
	})
	l.loops.Go(func() {
		for sleep(ctx, pollInterval, l.pollStoreNow) {
			l.followStore(ctx)
		}
	})
}

func sleep(ctx context.Context, pause time.Duration, alarm <-chan struct{}) (awake bool) {
	select {
	case <-ctx.Done():
		return false
	case <-alarm:
		return true
	case <-time.After(pause):
		return true
	}
}

// State returns what is in force and what is wrong.
func (l *Loader[T]) State() State[T] {
	v := l.view.Load()
	refusal := l.refusal(v)
	state := State[T]{Ready: refusal == nil}
	if v.active != nil {
		state.Bundle, state.Value, state.Activated = v.active.bundle, v.active.value, v.active.activated
	}
	for _, err := range []error{refusal, v.sourceErr, v.storeErr} {
		switch {
		case state.Err == nil:
			state.Err = err
		case err != nil && err.Error() != state.Err.Error():
			state.Err = fmt.Errorf("%w; %w", state.Err, err)
		}
	}
	return state
}

// publish swaps the view. The caller holds mu.
func (l *Loader[T]) publish() {
	v := l.next
	l.view.Store(&v)
	if l.config.OnChange == nil {
		return
	}
	state := l.State()
	summary := fmt.Sprint(state.Ready, state.Err)
	if state.Bundle != nil {
		summary += state.Bundle.Digest + state.Bundle.KeyID
	}
	if summary != l.reported {
		l.reported = summary
		l.notifier.add(state)
	}
}

// Close stops the loader, after which no bundle is in force. Call it before
// closing the store: it fails if an expiry that was seen cannot be recorded.
func (l *Loader[T]) Close() error {
	l.stop()
	l.loops.Wait()
	defer l.notifier.close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = view[T]{active: l.next.active, blocked: ErrClosed}
	l.publish()
	l.noteExpiry(time.Time{})
	return l.recordExpiries(context.Background())
}
