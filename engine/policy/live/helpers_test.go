package live_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/testkit"
)

var key = testkit.Must(bundle.GenerateKey(bundle.Ed25519))

func wantError(t testing.TB, err, kind error, mention string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error: %v\nwant kind %v, mentioning %q", err, kind, mention)
	}
}

// source is a policy that gives its number as a reason, and allows only if its
// Rego and its data are of the same release.
func source(number uint64) fstest.MapFS {
	return fstest.MapFS{
		"writ/decision.rego": {Data: fmt.Appendf(nil,
			"package writ\n\ndecision := {\"policy\": \"ALLOW\", \"reasons\": [\"%d\"]} if data.writ.release.number == %[1]d\n", number)},
		"writ/release/data.json": {Data: fmt.Appendf(nil, `{"number": %d}`, number)},
	}
}

func numbered(sequence uint64) *bundle.Bundle {
	return testkit.Must(bundle.Build(source(sequence), key, bundle.Release{Sequence: sequence, Revision: fmt.Sprint(sequence)}))
}

// A site is a directory with a public key and a place for an archive.
type site struct{ dir, archive, key string }

func newSite(t testing.TB, first *bundle.Bundle) site {
	dir := t.TempDir()
	s := site{dir, filepath.Join(dir, "bundle.tar.gz"), filepath.Join(dir, "key.pem")}
	testkit.Check(t, os.WriteFile(s.key, key.Public().PEM(), 0o600))
	if first != nil {
		testkit.Check(t, first.WriteFile(s.archive))
	}
	return s
}

func (s site) config(store engine.Store) live.Config {
	return live.Config{Source: bundle.File(s.archive), Keys: []bundle.PublicKey{key.Public()}, Store: store}
}

func closing(t testing.TB) func(*live.Authorizer, error) *live.Authorizer {
	return func(a *live.Authorizer, err error) *live.Authorizer {
		t.Helper()
		testkit.Check(t, err)
		t.Cleanup(func() { testkit.Check(t, a.Close()) })
		return a
	}
}

func queryAt(now time.Time) *engine.Query {
	return &engine.Query{Type: "startRun", Principal: engine.Principal{ID: "bot", Kind: engine.Agent}, Now: finite.Millis(now)}
}

// deciding returns the number of the policy that allows a query, or else what happened.
func deciding(a engine.Authorizer) string {
	decision, err := a.Authorize(context.Background(), queryAt(time.Now()))
	if err != nil || !decision.Allowed {
		return fmt.Sprint("refused: ", decision, err)
	}
	return strings.Join(decision.Reasons, " ")
}

func wantDeciding(t testing.TB, a engine.Authorizer, want string) {
	t.Helper()
	if got := deciding(a); got != want {
		t.Fatalf("deciding with %q, want %q", got, want)
	}
}
