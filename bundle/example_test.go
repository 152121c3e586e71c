package bundle_test

import (
	"bytes"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/writ/writ/bundle"
)

func Example() {
	key, err := bundle.GenerateKey(bundle.Ed25519)
	if err != nil {
		log.Fatal(err)
	}
	source := fstest.MapFS{"writ/decision.rego": {Data: []byte(`package writ

decision := {"policy": "DENY"}`)}}
	built, err := bundle.Build(source, key, bundle.Release{Sequence: 12, Revision: "lockdown"})
	if err != nil {
		log.Fatal(err)
	}

	verified, err := bundle.Verify(bytes.NewReader(built.Archive), key.Public())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verified.Sequence, verified.Revision)
	// Output: 12 lockdown
}
