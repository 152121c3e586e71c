package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/durable"
)

func newTokenCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make a static token and its hash",
		Long: `Make a random token for a caller of the service. Give the caller the token, and put only the
hash in the service's config, under plugins.writ.tokens.`,
		Example: "  writ token\n  writ token --out agent.token",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token := identity.NewToken()
			if out == "" {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "token: %s\nhash: %s\n", token, identity.Hash(token))
				return err
			}
			if err := durable.Create(out, []byte(token+"\n"), 0o600); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "hash: %s\n", identity.Hash(token))
			return err
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "write the token to a new private `FILE`, and print only the hash")
	return cmd
}
