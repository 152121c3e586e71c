package storetest_test

import (
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/storetest"
)

// A store's own package runs the suite from one test.
func Example() {
	testContract := func(t *testing.T) {
		storetest.Run(t, func(*testing.T) storetest.Database {
			store := memstore.New()
			return func() (engine.Store, error) { return store, nil }
		})
	}
	_ = testContract // in a test file, this is func TestContract
}
