// Package testkit holds what Writ's test suites share: assertions, a way to poll, principals, a
// clock, the shipped policy's files, and an engine with a mission that is ready for calls.
package testkit

import (
	"encoding/json"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/policies"
)

// Under the shipped policy, Owner owns the resource "orders", and both she and Agent may refund.
var (
	Owner = engine.Principal{ID: "ann", Kind: engine.Human, Roles: []string{"finance", "support"}}
	Agent = engine.Principal{ID: "bot", Kind: engine.Agent, Roles: []string{"support"}}
	Host  = engine.Principal{ID: "host", Kind: engine.Host}
)

// Must panics on an error. It is for setting up, also where there is no test at hand.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless a value is the one wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// Contains ends the test unless a text has all the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// ErrorOf drops a call's value.
func ErrorOf[T any](_ T, err error) error { return err }

// A Clock moves only when it is told to. It is safe for concurrent use.
type Clock struct{ millis atomic.Int64 }

// Now suits [engine.Config.Clock].
func (c *Clock) Now() finite.Quantity { return finite.Millis(c.Time()) }

// Time returns what the clock shows.
func (c *Clock) Time() time.Time { return time.UnixMilli(c.millis.Load()) }

// Set moves the clock to a time.
func (c *Clock) Set(to time.Time) { c.millis.Store(to.UnixMilli()) }

// Advance moves the clock, backwards too.
func (c *Clock) Advance(by time.Duration) { c.millis.Add(by.Milliseconds()) }

// Refund is an action that the shipped policy allows up to 100, asks a person about up to 5000, and denies above that.
func Refund(order string, amount uint64) finite.Action {
	return Must(finite.NewAction("refund", "orders", map[string]any{"order": order, "amount": amount}))
}

// PolicyFiles returns the shipped policy with some files added or replaced.
func PolicyFiles(changed map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	Must(0, fs.WalkDir(policies.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = &fstest.MapFile{Data: Must(fs.ReadFile(policies.FS, path))}
		}
		return err
	}))
	for path, content := range changed {
		files[path] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

// OpenPolicyFiles returns the shipped policy for tests that send odd payloads: a refund
// needs only an amount, may have any other field, and has no identity.
func OpenPolicyFiles() fstest.MapFS {
	const name = "writ/checks/data.json"
	var checks map[string]map[string]any
	Must(0, json.Unmarshal(Must(fs.ReadFile(policies.FS, name)), &checks))
	delete(checks["refund"], "identity")
	checks["refund"]["schema"] = json.RawMessage(`{"required": ["amount"], "properties": {"amount": {"type": "number"}}}`)
	return PolicyFiles(map[string]string{name: string(Must(json.Marshal(checks)))})
}

// Permit is the decision of an authorizer that allows everything.
func Permit(query *engine.Query) engine.Decision {
	return engine.Decision{
		Allowed: true, Policy: finite.Allow, MandatoryChecksOK: true,
		Context: finite.Context{Actor: query.Principal.ID, PolicyRevision: "test", DecisionClass: finite.Deterministic},
	}
}
