package plugin

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/plugins"

	"github.com/open-policy-agent/opa/v1/logging"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/writ/writ/engine/server/service"
)

// A section is what is under "plugins.writ".
type section struct {
	service.Config `json:",inline"`
	// Sequence orders the sections that discovery supplies.
	Sequence uint64 `json:"sequence"`

	discovered bool
}

func parseSection(manager *plugins.Manager, text []byte) (s section, err error) {
	if err = service.Decode(text, &s); err == nil {
		err = errors.Join(s.Validate(), opaConfig{manager}.checkReferences(s.Bundle))
	}
	return s, inSection(err)
}

func inSection(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("plugins.%s: %w", Name, err)
}

// ReadConfig checks an OPA config file and returns what [service.Start] needs from
// it, for a program that shares a service's store and bundle. It starts no plugin.
func ReadConfig(configFile string) (service.Config, service.OPA, error) {
	raw, err := service.ReadFile(configFile)
	if err != nil {
		return service.Config{}, nil, err
	}
	silent := logging.NewNoOpLogger()
	manager, err := plugins.New(raw, rand.Text(), inmem.New(), plugins.Logger(silent), plugins.ConsoleLogger(silent), plugins.WithEnableVersionCheck(false))
	if err != nil {
		return service.Config{}, nil, fmt.Errorf("%s: %w", configFile, err)
	}
	text := manager.GetConfig().Plugins[Name]
	if text == nil {
		return service.Config{}, nil, fmt.Errorf("%s: there is no plugins.%s section", configFile, Name)
	}
	s, err := parseSection(manager, text)
	if err != nil {
		return service.Config{}, nil, fmt.Errorf("%s: %w", configFile, err)
	}
	return s.Config, opaConfig{manager}, nil
}
