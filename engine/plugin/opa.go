package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/config"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/plugins/rest"

	"github.com/writ/writ/engine/server/service"
)

// opaConfig implements [service.OPA].
type opaConfig struct{ manager *plugins.Manager }

func (o opaConfig) Get(ctx context.Context, name, resource, etag string) (*http.Response, error) {
	client := o.manager.Client(name)
	if client.Service() == "" {
		return nil, fmt.Errorf("services has no %q", name)
	}
	if isRegistry(client) {
		return pull(ctx, client, resource, etag)
	}
	// Otherwise a server that labels the archive as gzip-encoded gets it unpacked.
	return client.WithHeader("Accept-Encoding", "identity").WithHeader("If-None-Match", etag).Do(ctx, http.MethodGet, resource)
}

func (o opaConfig) Key(id string) ([]byte, error) {
	key := o.manager.PublicKeys()[id]
	switch {
	case key == nil:
		return nil, fmt.Errorf("keys has no %q", id)
	case key.Scope != "":
		return nil, fmt.Errorf("keys.%s has a scope, which Writ does not check; use a key of its own for Writ's bundles", id)
	}
	return []byte(key.Key), nil
}

// checkReferences checks that the service and keys that b names exist.
func (o opaConfig) checkReferences(b service.Bundle) (err error) {
	if b.Service != "" {
		if !slices.Contains(o.manager.Services(), b.Service) {
			err = fmt.Errorf("bundle.service: services has no %q", b.Service)
		} else if client := o.manager.Client(b.Service); isRegistry(client) {
			_, err = repositoryOf(client, b.Resource)
		}
	}
	for _, id := range b.KeyIDs {
		if _, missing := o.Key(id); missing != nil {
			err = errors.Join(err, fmt.Errorf("bundle.key_ids: %w", missing))
		}
	}
	return err
}

// unknownInServices warns of unknown keys in a service's credentials and TLS settings, which OPA does not check.
func unknownInServices(c *config.Config) (warnings []string) {
	services := servicesByName(c.Services)
	for _, name := range slices.Sorted(maps.Keys(services)) {
		decodeErr := json.Unmarshal(services[name], new(rest.Config), json.RejectUnknownMembers(true))
		if fault, ok := errors.AsType[*json.SemanticError](decodeErr); ok && errors.Is(fault, json.ErrUnknownName) {
			path := append([]string{"services", name}, slices.Collect(fault.JSONPointer.Tokens())...)
			warnings = append(warnings, fmt.Sprintf("unknown configuration option %q encountered", strings.Join(path, ".")))
		}
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(c.Warnings, warning) })
}

// servicesByName takes both of OPA's forms: a mapping, and a list.
func servicesByName(section []byte) map[string]jsontext.Value {
	var list []jsontext.Value
	services := map[string]jsontext.Value{}
	if json.Unmarshal(section, &list) != nil {
		_ = json.Unmarshal(section, &services) // OPA has refused any other form.
	}
	for i, entry := range list {
		services[fmt.Sprint(i)] = entry
	}
	return services
}
