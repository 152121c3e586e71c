package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/writ/writ/engine/postgres"
)

func Example() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// A host hands the store to an engine. It can also list the missions.
	fmt.Println(store.Journals(ctx, "", 100))
}

func ExampleOpen_badURL() {
	_, err := postgres.Open(context.Background(), "postgres://writ:p@ss@127.0.0.1/writ")
	fmt.Println(err)
	// Output: open PostgreSQL store: the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE; check its parameters, and percent-encode any of @ / ? # & % or a space in the password
}
