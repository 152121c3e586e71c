package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/stores"
)

func newAuditKeygenCommand() *cobra.Command {
	var name, private string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key pair for signing one store's checkpoints",
		Long: `Make a key pair for signing one store's checkpoints. Give the private key to the service alone,
and the public one to auditors. An existing file is never overwritten.`,
		Example: "  writ audit keygen --name writ.example.com",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			public := strings.TrimSuffix(private, ".key") + ".pub"
			if err := audit.GenerateKey(name, private, public); err != nil {
				return err
			}
			out := newPrinter(cmd.OutOrStdout())
			out.linef("private key  %s", private)
			out.linef("public key   %s", public)
			return out.Flush()
		},
	}
	cmd.Flags().StringVar(&name, "name", "writ", "the `NAME` that signatures show")
	cmd.Flags().StringVarP(&private, "out", "o", "checkpoint.key", "the `FILE` for the private key; the public one ends in .pub")
	return cmd
}

func newAuditCheckpointCommand() *cobra.Command {
	var db, keyFile, copyFile string
	cmd := &cobra.Command{
		Use:   "checkpoint --db FILE|URL --key FILE",
		Short: "Sign the heads of the journals that have grown",
		Long: `Sign the heads of the journals that have grown, so that writ audit verify --key can show that
none was cut short or rewritten. A service whose config has checkpoints does this by itself.

Keep the file of --copy where those who can write to the store cannot, since they could
otherwise remove the newest checkpoints.

If the store is behind an earlier checkpoint, it holds every mission and exits with 1.`,
		Example: "  writ audit checkpoint --db writ.db --key checkpoint.key --copy /mnt/evidence/last.note",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keyFile == "" {
				return usagef("name the private key from writ audit keygen with --key")
			}
			key, err := audit.ReadSigningKey(keyFile)
			if err != nil {
				return err
			}
			store, err := openToChange(cmd.Context(), db, stores.Open)
			if err != nil {
				return err
			}
			defer store.Close()
			return signAll(cmd, audit.NewSigner(store, key, copyFile))
		},
	}
	cmd.Flags().StringVar(&db, "db", "", writeDBUsage)
	cmd.Flags().StringVar(&keyFile, "key", "", "the `FILE` of the private key, from writ audit keygen")
	cmd.Flags().StringVar(&copyFile, "copy", "", "keep the last checkpoint in this `FILE` too, and compare the store with it first")
	return cmd
}

func signAll(cmd *cobra.Command, signer *audit.Signer) error {
	out, signed := newPrinter(cmd.OutOrStdout()), false
	defer out.Flush()
	var behind []string
	for more := true; more; {
		round, err := signer.Sign(cmd.Context())
		if err != nil {
			return err
		}
		if more, behind = round.More, append(behind, round.Behind...); round.Number > 0 {
			signed = true
			out.linef("checkpoint %d signs %s", round.Number, counted(round.Journals, "journal", "journals"))
		}
	}
	if len(behind) > 0 {
		return answerNo(fmt.Errorf("the store is behind its checkpoints, so its missions are held until an owner resumes each:\n%s", strings.Join(behind, "\n")))
	}
	if !signed {
		out.linef("nothing has grown since the last checkpoint")
	}
	return out.Flush()
}
