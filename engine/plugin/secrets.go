package plugin

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/plugins"

	"github.com/writ/writ/engine/server/service"
)

// withheld stands for the running plugin's section.
const withheld = `{"withheld":true}`

// withholdSection replaces this plugin's section in the config that OPA serves at
// /v1/config. That route is open by default and hides only OPA's own credentials,
// and whoever has the database's password can write any grant.
func withholdSection(manager *plugins.Manager) error {
	config := manager.GetConfig()
	if config.Plugins[Name] == nil {
		return nil
	}
	config.Plugins[Name] = []byte(withheld)
	return manager.Reconfigure(config)
}

// withholdFromQueries does the same for opa.runtime(), which also gives any query
// the environment. Under discovery it is too late: queries may be reading it.
func withholdFromQueries(manager *plugins.Manager, config service.Config) {
	if manager.Info == nil || manager.GetConfig().Discovery != nil {
		return
	}
	var info map[string]any
	_ = ast.As(manager.Info.Value, &info) // OPA made it from a JSON object.
	file, _ := info["config"].(map[string]any)
	sections, _ := file["plugins"].(map[string]any)
	delete(sections, Name)
	secrets := secretsOf(config)
	environment, _ := info["env"].(map[string]any)
	maps.DeleteFunc(environment, func(name string, value any) bool {
		text, _ := value.(string)
		return name == "PGPASSWORD" || text != "" && slices.Contains(secrets, text)
	})
	manager.Info.Value = ast.MustInterfaceToValue(info)
}

func secretsOf(config service.Config) []string {
	secrets := []string{config.Database, config.Bundle.URL}
	if database, err := url.Parse(config.Database); err == nil {
		password, _ := database.User.Password()
		_, asWritten, _ := strings.Cut(database.User.String(), ":")
		secrets = append(secrets, password, asWritten, database.Query().Get("password"))
	}
	if config.SignIn != nil {
		secrets = append(secrets, config.SignIn.ClientSecret)
	}
	if config.Webhook != nil {
		secrets = append(secrets, config.Webhook.URL, config.Webhook.Secret)
	}
	return secrets
}
