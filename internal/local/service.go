package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/devdir"
)

const (
	// effectTimeout leaves a call as long as a build or a test run may take.
	effectTimeout = 10 * time.Minute
	// stopGrace is how long requests in progress get when the service ends.
	stopGrace = time.Second
	// idleCheckInterval is how often the service asks whether it is still needed.
	idleCheckInterval = 500 * time.Millisecond
)

// A server is the service in its own process.
type server struct {
	*service.Service
	dir, address, binary string
	tokens               devdir.Tokens
	policies             *policyRouter
	lock                 *os.File
	closeInfoKeeper      func() error
	logger               zerolog.Logger
	activity             *activity
	// ready is closed once Service is set, and owners has an *Owner for each mission and policy.
	ready  chan struct{}
	owners sync.Map
}

// start closes nothing if it fails, since the process then exits.
func start(ctx context.Context, dir, listen string) (s *server, err error) {
	s = &server{dir: dir, binary: binaryID(), activity: newActivity(), ready: make(chan struct{})}
	if s.tokens, err = devdir.Prepare(dir); err != nil {
		return nil, err
	}
	if s.lock, err = takeLock(ctx, dir); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err == nil {
		err = debug.SetCrashOutput(log, debug.CrashOptions{})
	}
	if err != nil {
		return nil, err
	}
	s.logger = zerolog.New(log).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	last, err := readState(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; delete it", err)
	}
	s.policies = &policyRouter{logger: s.logger, byMission: last.Policies, byName: map[string]*loading{}}
	listener, err := s.listen(listen, last.Address)
	if err != nil {
		return nil, err
	}
	s.address = listener.Addr().String()
	if err := s.save(last.Policies); err != nil {
		return nil, err
	}
	return s, s.assemble(ctx, listener)
}

// listen takes the address that is asked for, or else the last one, or else a new one.
func (s *server) listen(asked, last string) (listener net.Listener, err error) {
	if asked != "" {
		return net.Listen("tcp", asked)
	}
	if devdir.CheckListen(last) == nil {
		if listener, err = net.Listen("tcp", last); err == nil {
			return listener, nil
		}
		s.logger.Warn().Err(err).Msg("another program has the last address, so earlier links are dead")
	}
	for range 100 {
		// Systems give out higher ports for outgoing connections, so one of those may be taken at the next start.
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))); err == nil {
			break
		}
	}
	return listener, err
}

func (s *server) save(policies map[string]string) error {
	return devdir.WriteJSON(filepath.Join(s.dir, stateFile), state{Address: s.address, PID: os.Getpid(), Policies: policies})
}

func (s *server) assemble(ctx context.Context, listener net.Listener) error {
	config := s.tokens.Identities(s.policies.rolesFor)
	config.MoreTokens = func(token string) (identity.StaticToken, bool) { return holderOf(s.tokens, token) }
	identities, err := identity.New(config)
	if err != nil {
		return err
	}
	store, err := devdir.OpenStore(ctx, s.dir)
	if err != nil {
		return err
	}
	url := "http://" + s.address
	keeper := devdir.NewInfoKeeper(s.dir, devdir.Info{URL: url, Tokens: s.tokens}, s.logger)
	if err := keeper.Start(); err != nil {
		return err
	}
	s.closeInfoKeeper = keeper.Close
	s.Service, err = service.Assemble(service.Parts{
		Store: store, Authorizer: s.policies, Identities: identities, Listener: listener, PublicURL: url,
		Dev: true, PublicMetrics: true, EffectTimeout: effectTimeout, Logger: s.logger, Closers: []io.Closer{s.policies, store},
		Wrap: func(next http.Handler) http.Handler { return s.tokens.Proving(s.withControl(next)) },
	})
	if err != nil {
		return errors.Join(err, keeper.Close())
	}
	close(s.ready)
	return nil
}

// run returns when the process should exit, which is what frees the lock.
func (s *server) run(ctx context.Context) {
	go func() {
		for sleep(ctx, idleCheckInterval) && !s.abandoned() && !s.activity.endIfIdle(func() bool { return s.pending(ctx) }) {
		}
		s.activity.end()
	}()
	select {
	case <-s.activity.ended:
	case <-s.Done():
	case <-ctx.Done():
	}
	s.activity.end()
	// The sign-in file and dev.json name this address, which another program may get next.
	_ = os.Remove(filepath.Join(s.dir, signInFile)) // It is seldom there.
	closed := make(chan error, 1)
	err := s.closeInfoKeeper()
	go func() { closed <- s.Close() }()
	select {
	case failure := <-closed:
		err = errors.Join(err, failure)
	case <-time.After(stopGrace):
	}
	if err != nil {
		s.logger.Warn().Err(err).Msg("the service did not end cleanly")
	}
}

// abandoned reports whether the directory was deleted, or its tokens replaced.
func (s *server) abandoned() bool {
	held, _ := s.lock.Stat()
	named, err := os.Stat(s.lock.Name())
	var tokens devdir.Tokens
	return err != nil || !os.SameFile(held, named) || devdir.ReadJSON(filepath.Join(s.dir, devdir.TokensFile), &tokens) != nil || tokens != s.tokens
}

func (s *server) pending(ctx context.Context) bool {
	owner, _ := s.Identities.Authenticate(ctx, s.tokens.Owner) // The token is listed.
	for _, err := range engine.All(func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		return s.Engine.Requests(ctx, owner, "", engine.Page{After: page.After, Limit: 1})
	}) {
		// A store that fails can show no request either.
		return err == nil
	}
	return false
}
