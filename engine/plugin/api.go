package plugin

import (
	"net/http"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/server/types"
	"github.com/open-policy-agent/opa/v1/server/writer"
)

const authorizationFlags = "--authentication=token --authorization=basic"

// closeAPI leaves only the health checks of an OPA that has no authorization. Through
// the rest, anyone could drop or forge decision logs, and read the database's password.
// It has an effect only before OPA builds its server.
func closeAPI(manager *plugins.Manager) {
	if hasAuthorization(manager) {
		return
	}
	manager.ExtraMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Pattern == "GET /health" || strings.HasPrefix(r.Pattern, "GET /health/") {
				next.ServeHTTP(w, r)
				return
			}
			writer.Error(w, http.StatusForbidden, types.NewErrorV1(types.CodeUnauthorized,
				"OPA's API is closed while Writ runs in it; to open it, start OPA with %s and a system.authz policy", authorizationFlags))
		})
	})
}

func hasAuthorization(manager *plugins.Manager) bool {
	return runtimeValue(manager, "authorization_enabled") == ast.Boolean(true)
}

// runtimeValue returns a part of opa.runtime(), which discovery cannot change, or nil.
func runtimeValue(manager *plugins.Manager, path ...string) ast.Value {
	if manager.Info == nil {
		return nil
	}
	var ref ast.Ref
	for _, key := range path {
		ref = append(ref, ast.StringTerm(key))
	}
	value, _ := manager.Info.Value.Find(ref)
	return value
}
