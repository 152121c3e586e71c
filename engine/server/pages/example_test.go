package pages_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/pages"
	"github.com/writ/writ/policies"
)

func Example() {
	identities, err := identity.New(identity.Config{OIDC: &identity.OIDC{
		Issuer: "https://login.example.com", Audience: "writ", PersonClients: []string{"writ-pages"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	authorizer, err := policy.Load(policies.FS)
	if err != nil {
		log.Fatal(err)
	}
	e, err := engine.New(engine.Config{Store: memstore.New(), Authorizer: authorizer, Approvers: identities.Approvers()})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := pages.New(pages.Config{
		Engine: e, Identities: identities, PublicURL: "https://writ.example.com",
		SignIn: &pages.SignIn{ClientID: "writ-pages", Scopes: []string{"approve:refund"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	// A visitor who is not signed in gets the sign-in page.
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "https://writ.example.com/", nil))
	fmt.Println(response.Code, response.Header().Get("Content-Type"))
	// Output: 401 text/html; charset=utf-8
}
