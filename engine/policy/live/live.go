// Package live keeps a policy up to date while it decides.
//
// [Open] follows a source of signed bundles and returns an engine.Authorizer.
// Each release is verified, compiled and recorded in the store before one atomic
// swap puts it in force, so a decision sees one bundle and never waits for a load.
// [OpenPath] takes a path, as a command line does, and can also watch a directory in
// development. [Build] signs a release.
package live

import (
	"context"
	"math"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
)

// Config says where policy comes from. Source, Keys and Store are required.
type Config struct {
	Source bundle.Source
	// Keys are trusted alike. List the old and the new one during a rotation.
	Keys []bundle.PublicKey
	// Store keeps the archive in force and the highest sequence. Use the engine's.
	Store engine.Store
	// Name is the metadata.writ.name that bundles must have.
	Name string
	// Options apply to every compile.
	Options []policy.Option
	// Logger is told of each change of status. The zero value is silent.
	Logger zerolog.Logger
	// OnChange, if set, is told each new status, as [bundle.Config.OnChange] is.
	OnChange func(Status)
}

// An Authorizer decides with the policy in force, and fails when there is none.
// It is safe for concurrent use.
type Authorizer struct {
	provider provider
	// directory is the provider too, if that is a watched directory.
	directory *directory
}

var (
	_ engine.QuickAuthorizer = (*Authorizer)(nil)
	_ engine.Pricer          = (*Authorizer)(nil)
)

// A provider holds the policy in force.
type provider interface {
	Current(now time.Time) (*policy.Policy, error)
	status() Status
	Close() error
}

// signed provides verified bundles.
type signed struct {
	*bundle.Loader[*policy.Policy]
}

func (s signed) status() Status { return statusOf(s.State()) }

// Open returns once a bundle is in force: the source's, or the stored one if the
// source is down or offers a bad one. If there is neither it fails with the
// reason. The context bounds only that wait.
func Open(ctx context.Context, config Config) (*Authorizer, error) {
	return newSigned(bundle.Open(ctx, config.loader()))
}

// Start is [Open] for a service that reports its readiness: it returns at once,
// and refuses everything until a bundle is in force.
func Start(config Config) (*Authorizer, error) {
	return newSigned(bundle.Start(config.loader()))
}

func newSigned(loader *bundle.Loader[*policy.Policy], err error) (*Authorizer, error) {
	if err != nil {
		return nil, err
	}
	return &Authorizer{provider: signed{loader}}, nil
}

func (c Config) loader() bundle.Config[*policy.Policy] {
	report := reporter(c.Logger, c.OnChange)
	return bundle.Config[*policy.Policy]{
		Source: c.Source,
		Keys:   c.Keys,
		Store:  c.Store,
		Name:   c.Name,
		Compile: func(_ context.Context, b *bundle.Bundle) (*policy.Policy, error) {
			return policy.Load(b.Files, c.Options...)
		},
		OnChange: func(state bundle.State[*policy.Policy]) { report(statusOf(state)) },
	}
}

// Authorize implements [engine.Authorizer]. A bundle has expired for good once this
// machine's clock or the database's has reached its expiry. A query whose own time
// has reached it is refused, and affects no other.
func (a *Authorizer) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	if a.directory != nil {
		return a.directory.authorize(ctx, query)
	}
	current, err := a.provider.Current(timeOf(query.Now))
	if err != nil {
		return engine.Decision{}, noPolicyError{err}
	}
	return current.Authorize(ctx, query)
}

// Cost implements [engine.Pricer].
func (a *Authorizer) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	if a.directory != nil {
		if err := a.directory.catchUpToDecide(ctx); err != nil {
			return finite.Quantity{}, noPolicyError{err}
		}
	}
	current, err := a.provider.Current(timeOf(query.Now))
	if err != nil {
		return finite.Quantity{}, noPolicyError{err}
	}
	return current.Cost(ctx, query)
}

// A noPolicyError says that no policy is in force. It is temporary: the query is worth sending again.
type noPolicyError struct{ error }

func (e noPolicyError) Unwrap() error { return e.error }
func (noPolicyError) Temporary() bool { return true }

// AuthorizeQuickly implements [engine.QuickAuthorizer].
func (a *Authorizer) AuthorizeQuickly(asked engine.Authorizer, query *engine.Query) (engine.Decision, bool) {
	if asked != a || a.directory != nil {
		return engine.Decision{}, false
	}
	current, err := a.provider.Current(timeOf(query.Now))
	if err != nil {
		return engine.Decision{}, false
	}
	return current.AuthorizeQuickly(current, query)
}

func timeOf(now finite.Quantity) time.Time {
	millis, fits := now.Uint64()
	if !fits || millis > math.MaxInt64 {
		millis = math.MaxInt64
	}
	return time.UnixMilli(int64(millis))
}

// Current returns the policy in force, or nil if there is none. It is for
// inspection: a policy that is kept is neither replaced nor expired. While a
// watched directory does not load, it is the last one that did.
func (a *Authorizer) Current() *policy.Policy {
	if a.directory != nil {
		return a.directory.lastLoaded()
	}
	current, _ := a.provider.Current(time.Time{})
	return current
}

// Listing returns what the policy in force covers, which is nothing if there is none.
func (a *Authorizer) Listing() policy.Listing {
	if current := a.Current(); current != nil {
		return current.Listing()
	}
	return policy.Listing{}
}

// Status returns what is in force and what is wrong.
func (a *Authorizer) Status() Status { return a.provider.status() }

// Close stops following, after which every decision fails. Call it before
// closing the store.
func (a *Authorizer) Close() error { return a.provider.Close() }
