package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/bundle"
)

func newKeygenCommand() *cobra.Command {
	var keyType, private, public string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key pair for signing bundles",
		Long: `Make a key pair for signing bundles. Keep the private key in the release pipeline, and give
hosts the public one. Both are unencrypted PEM files, and an existing file is never overwritten.

An ecdsa key uses P-256 and signs with ES256, an ed25519 key signs with EdDSA, and an rsa key
has 3072 bits and signs with RS256.`,
		Example: "  writ keygen\n  writ keygen --type ed25519 --out next.pem",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if public == "" {
				public = strings.TrimSuffix(private, ".pem") + ".pub.pem"
			}
			key, err := bundle.GenerateKey(bundle.KeyType(keyType))
			if err != nil {
				return usageError{err}
			}
			if err := key.WriteFiles(private, public); err != nil {
				return err
			}
			out := newPrinter(cmd.OutOrStdout())
			out.linef("private key  %s", private)
			out.linef("public key   %s", public)
			out.linef("key id       %s", key.Public().ID())
			out.linef("algorithm    %s", key.Public().Algorithm())
			return out.Flush()
		},
	}
	cmd.Flags().StringVar(&keyType, "type", string(bundle.ECDSA), "the `TYPE` of key: ecdsa, ed25519 or rsa")
	cmd.Flags().StringVarP(&private, "out", "o", "signing.pem", "the `FILE` for the private key")
	cmd.Flags().StringVar(&public, "public", "", "the `FILE` for the public key (default: --out, ending in .pub.pem)")
	return cmd
}
