package identity_test

import (
	"context"
	"fmt"
	"log"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/server/identity"
)

func Example() {
	token := identity.NewToken()
	identities, err := identity.New(identity.Config{Tokens: []identity.StaticToken{{
		Hash: identity.Hash(token), Issuer: "https://id.example.com", Subject: "ann",
		Kind: engine.Human, Scopes: []string{"approve:refund"},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	caller, err := identities.Identify(context.Background(), token)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(caller.Principal.ID, caller.MayAnswer(approvers.Requirement{Name: "refund"}), caller.MayAnswer(approvers.Requirement{Name: "delete"}))
	// Output: https://id.example.com#ann true false
}
