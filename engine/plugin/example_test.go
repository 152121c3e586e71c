package plugin_test

import (
	"fmt"

	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/plugins/discovery"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/writ/writ/engine/plugin"
)

// A program with a plugin manager of its own passes the factory to it. One that
// runs OPA's CLI calls runtime.RegisterPlugin(plugin.Name, plugin.Factory{}).
func Example() {
	manager, err := plugins.New([]byte(`
plugins:
  writ:
    database: writ.db
    bundle: {file: bundle.tar.gz}
    oidc: {issuer: "https://id.example.com", audience: writ}
`), "example", inmem.New())
	if err == nil {
		_, err = discovery.New(manager, discovery.Factories(map[string]plugins.Factory{plugin.Name: plugin.Factory{}}))
	}
	fmt.Println(err)
	// Output: plugins.writ: there is no trusted key: set bundle.key_files to the public key from `writ keygen`, or use --dev for an unsigned policy
}
