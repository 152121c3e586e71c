package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/plugins/discovery"
)

// checkDiscovery refuses discovery that would let a stranger say who Writ's callers are.
func checkDiscovery(manager *plugins.Manager) error {
	config, err := discovery.NewConfigBuilder().WithBytes(manager.GetConfig().Discovery).
		WithServices(manager.Services()).WithKeyConfigs(manager.PublicKeys()).Parse()
	if config == nil || err != nil {
		return err
	}
	signing := config.Signing
	switch {
	case !signing.SignatureRequired():
		return errors.New("an unsigned discovery bundle could make anyone an owner; sign it, and name the public key in discovery.signing.keyid")
	case len(signing.Exclude) > 0 || signing.AllowUnsignedDeltaBundles:
		return errors.New("all of a discovery bundle must be signed; remove exclude_files and allow_unsigned_delta_bundles from discovery.signing")
	}
	for id, key := range signing.PublicKeys {
		if (signing.KeyID == "" || signing.KeyID == id) && strings.HasPrefix(key.Algorithm, "HS") {
			return fmt.Errorf("keys.%s is a shared secret (%s), so whoever can read it could sign a discovery bundle; name a public key in discovery.signing.keyid", id, key.Algorithm)
		}
	}
	// The plugin starts before OPA's server only if its section is in OPA's own file and persist is off.
	late := config.Persist || runtimeValue(manager, "config", "plugins", Name) == nil
	if late && manager.GetRouter() != nil && !hasAuthorization(manager) {
		return fmt.Errorf("discovery starts Writ too late for it to close OPA's API; start OPA with %s and a system.authz policy", authorizationFlags)
	}
	return nil
}

// isDiscovered reports whether discovery has supplied any part of the section.
func isDiscovered(manager *plugins.Manager, text []byte) bool {
	if manager.GetConfig().Discovery == nil {
		return false
	}
	inFile := runtimeValue(manager, "config", "plugins", Name)
	given, err := ast.ValueFromReader(bytes.NewReader(text))
	return inFile == nil || err != nil || inFile.Compare(given) != 0
}
