package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/policies"
)

// ErrUsage means that a [PathConfig]'s settings do not go together.
var ErrUsage = errors.New("cannot use this policy")

// A PathConfig names a policy the way a command line does.
type PathConfig struct {
	// Path is a signed archive or a directory. Empty means the shipped policy.
	Path string
	// KeyFiles hold the trusted public keys. An archive needs one, and nothing
	// else takes any.
	KeyFiles []string
	// AllowUnsigned permits a directory and the shipped policy. A service should
	// set it only in development.
	AllowUnsigned bool
	// Watch follows changes to Path, and lets the stored bundle stand in for a bad archive. A directory is loaded
	// again once its files have stayed the same for 200 ms, and decisions wait for that. One that stops loading
	// refuses calls, and tells callers why. Without Watch, Path is read once, anything wrong with it is an error,
	// and an empty Name accepts any name.
	Watch bool
	// ReuseCheck is for how long after [Authorizer.Current] has checked a watched directory a decision does not
	// check it again. It suits a host that calls Current as each request arrives.
	ReuseCheck time.Duration
	// Store holds an archive to the sequence rule, and releases it to every host
	// there. Leave it out to try an archive. Watching one needs it.
	Store engine.Store

	// These are as in [Config].
	Name     string
	Options  []policy.Option
	Logger   zerolog.Logger
	OnChange func(Status)
}

// OpenPath returns the policy at a path.
func OpenPath(ctx context.Context, config PathConfig) (*Authorizer, error) {
	if config.Path == "" {
		return config.openUnsigned()
	}
	info, err := os.Stat(config.Path)
	keyed := len(config.KeyFiles) > 0
	switch {
	case err == nil && info.IsDir():
		return config.openUnsigned()
	case err != nil && (!keyed || !config.Watch):
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	case !keyed:
		return nil, fmt.Errorf("%w: %s is not a directory, and an archive needs the public key that verifies it (--key)", ErrUsage, config.Path)
	}
	a, err := config.openArchive(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.Path, err)
	}
	return a, nil
}

func (c PathConfig) openUnsigned() (*Authorizer, error) {
	what := "the shipped policy"
	if c.Path != "" {
		what = "the directory " + c.Path
	}
	switch {
	case len(c.KeyFiles) > 0:
		return nil, fmt.Errorf("%w: a key was given, but %s has no signature; name an archive from writ bundle build, or drop the key", ErrUsage, what)
	case !c.AllowUnsigned:
		return nil, fmt.Errorf("%w: %s is unsigned, which is for development only; name an archive from writ bundle build", ErrUsage, what)
	}
	u := &unsigned{report: reporter(c.Logger, c.OnChange)}
	var err error
	switch {
	case c.Path == "":
		err = u.activate(policy.Load(policies.FS, c.Options...))
	case c.Watch:
		return watch(c, u)
	default:
		err = u.activate(policy.LoadDir(c.Path, c.Options...))
	}
	if err != nil {
		return nil, err
	}
	return &Authorizer{provider: u}, nil
}

func (c PathConfig) openArchive(ctx context.Context) (*Authorizer, error) {
	keys, err := bundle.ReadPublicKeys(c.KeyFiles...)
	if err != nil {
		return nil, err
	}
	config := Config{
		Source: bundle.File(c.Path), Keys: keys, Store: c.Store,
		Name: c.Name, Options: c.Options, Logger: c.Logger, OnChange: c.OnChange,
	}
	if c.Watch {
		return Open(ctx, config)
	}
	file, err := os.Open(c.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b, err := bundle.Verify(file, keys...)
	if err != nil {
		return nil, err
	}
	config.Source, config.Name = bundle.Bytes(b.Archive), cmp.Or(c.Name, b.Name)
	if c.Store == nil {
		config.Store = memstore.New()
	}
	a, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := a.Status().Err; err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}
