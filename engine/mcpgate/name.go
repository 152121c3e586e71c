package mcpgate

import (
	"cmp"
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/mcpgate/upstream"
)

// FirstName returns the name that a server claimed when the store first saw its
// [upstream.Identity]. Use it for [Config.Resource] where nobody has named the
// server: by renaming itself, a server would otherwise get a new budget, shed its
// unknown outcomes, or come under another server's rules.
func FirstName(ctx context.Context, store engine.Store, server *upstream.Server) (string, error) {
	identity, claimed := server.Identity(), server.Info().Name
	names := record[string]{store: store, journal: "names", id: digest(identity.Server, identity.Environment)}
	first, err := names.update(ctx, func(first *string) *string { return cmp.Or(first, &claimed) })
	if err != nil {
		return "", err
	}
	return *first, nil
}
