package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/policy/live"
)

// policyFlags name a policy that is read once.
type policyFlags struct {
	path string
	keys []string
}

func (f *policyFlags) addTo(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.path, "policy", "", usage)
	cmd.Flags().StringArrayVar(&f.keys, "key", nil, "the `PEM` file of a public key that verifies an archive (repeatable)")
}

// open loads the policy to try it. It is given no store, where an archive would go into force.
func (f *policyFlags) open(ctx context.Context) (*live.Authorizer, error) {
	return live.OpenPath(ctx, live.PathConfig{Path: f.path, KeyFiles: f.keys, AllowUnsigned: true})
}

// sourceDir returns the policy's directory, or "" if it has none.
func (f *policyFlags) sourceDir() string {
	if info, err := os.Stat(f.path); err != nil || !info.IsDir() {
		return ""
	}
	return f.path
}
