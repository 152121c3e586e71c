package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/sqlite"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "writ")
	check(err)
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "writ.db"))
	check(err)
	defer store.Close()

	// A host hands the store to an engine, which makes the commits.
	check(store.Commit(ctx, engine.Batch{Mission: "support", Entries: [][]byte{[]byte("created")}}))
	check(store.Backup(ctx, filepath.Join(dir, "backup.db")))

	backup, err := sqlite.OpenReadOnly(ctx, filepath.Join(dir, "backup.db"))
	check(err)
	defer backup.Close()
	fmt.Println(backup.Journals(ctx, "", 10))
	// Output: [support] <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
