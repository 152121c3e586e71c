package live_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/policies"
)

func Example() {
	// A release pipeline does this, with writ keygen and writ bundle build.
	key, err := bundle.GenerateKey(bundle.ECDSA)
	if err != nil {
		log.Fatal(err)
	}
	release, _, err := live.Build(policies.FS, key, bundle.Release{Sequence: 42})
	if err != nil {
		log.Fatal(err)
	}

	// A host follows bundle.File or bundle.HTTP, and gives the authorizer to its engine.
	authorizer, err := live.Open(context.Background(), live.Config{
		Source: bundle.Bytes(release.Archive),
		Keys:   []bundle.PublicKey{key.Public()},
		Store:  memstore.New(),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer authorizer.Close()

	status := authorizer.Status()
	fmt.Println(status.Ready, status.Sequence, status.Err)
	// Output: true 42 <nil>
}

func ExampleOpen() {
	ctx, store := context.Background(), memstore.New()

	keys, err := bundle.ReadPublicKeys("signing.pub.pem")
	if err != nil {
		log.Fatal(err)
	}
	authorizer, err := live.Open(ctx, live.Config{
		Source: bundle.File("bundle.tar.gz"),
		Keys:   keys,
		Store:  store, // the engine's
	})
	if err != nil {
		log.Fatal(err)
	}
	defer authorizer.Close()
}
