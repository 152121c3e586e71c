package server_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/policies"
)

func Example() {
	token := identity.NewToken()
	identities, err := identity.New(identity.Config{Tokens: []identity.StaticToken{{Hash: identity.Hash(token), Subject: "support-bot"}}})
	if err != nil {
		log.Fatal(err)
	}
	authorizer, err := policy.Load(policies.FS)
	if err != nil {
		log.Fatal(err)
	}
	writ, err := engine.New(engine.Config{Store: memstore.New(), Authorizer: authorizer, Approvers: identities.Approvers()})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := server.New(server.Config{Engine: writ, Identities: identities, PublicURL: "https://writ.example.com"})
	if err != nil {
		log.Fatal(err)
	}

	request, reply := httptest.NewRequest(http.MethodGet, "/v1/me", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	handler.ServeHTTP(reply, request)
	fmt.Print(reply.Body)
	// Output: {"id":"support-bot","kind":"agent","roles":[]}
}
