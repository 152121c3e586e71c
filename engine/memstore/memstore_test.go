package memstore_test

import (
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Database {
		store := memstore.New()
		return func() (engine.Store, error) { return store, nil }
	})
}
