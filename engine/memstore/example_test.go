package memstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
)

func Example() {
	ctx := context.Background()
	store := memstore.New()

	batch := engine.Batch{Mission: "support", Entries: [][]byte{[]byte("created")}}
	if err := store.Commit(ctx, batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Commit(ctx, batch))
	// Output: another writer changed the mission first
}
