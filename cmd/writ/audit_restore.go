package main

import (
	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/stores"
)

func newAuditRestoredCommand() *cobra.Command {
	var db string
	var yes bool
	cmd := &cobra.Command{
		Use:   "restored --db FILE|URL --yes",
		Short: "Hold every mission, after a restore that Writ cannot notice",
		Long: "Hold every mission until an owner resumes it, and void every approval. Writ does so by itself in a copy from\n" +
			"writ audit backup or pg_dump. Run this on one from a disk's snapshot or a plain copy of files.",
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return usagef("this stops all work in the store; pass --yes")
			}
			store, err := openToChange(cmd.Context(), db, stores.Open)
			if err != nil {
				return err
			}
			defer store.Close()
			if err := audit.Hold(cmd.Context(), store); err != nil {
				return err
			}
			return printLinef(cmd, "every mission is held until an owner resumes it, and every approval is void")
		},
	}
	cmd.Flags().StringVar(&db, "db", "", writeDBUsage)
	cmd.Flags().BoolVar(&yes, "yes", false, "do it")
	return cmd
}

func newAuditMovedCommand() *cobra.Command {
	var db string
	var yes bool
	cmd := &cobra.Command{
		Use:   "moved --db FILE|URL --yes",
		Short: "Say that a copy of a store has lost nothing, so that it is not held",
		Long: "Put on record that a copy has all that its original had, as after a move or a major upgrade of PostgreSQL.\n" +
			"Stop every process before you copy, and run this before any opens the copy.",
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return usagef("if anything was written after the copy was made, spent approvals and revoked grants would work again; pass --yes if nothing was")
			}
			store, err := openToChange(cmd.Context(), db, stores.OpenMoved)
			if err != nil {
				return err
			}
			defer store.Close()
			return printLinef(cmd, "the move is on record, and holds nothing")
		},
	}
	cmd.Flags().StringVar(&db, "db", "", writeDBUsage)
	cmd.Flags().BoolVar(&yes, "yes", false, "do it")
	return cmd
}
