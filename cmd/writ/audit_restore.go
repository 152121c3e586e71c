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
		Long: `Hold every mission until an owner runs writ missions reopen on it, and void every approval. A
restored store has forgotten later spending and revocations, so it must not just go on.

Writ does this by itself in a copy from writ audit backup or pg_dump. It cannot recognize a
disk's snapshot, a plain copy of the files or a backup from before store format 2, so run this
on one before anything else opens it. It migrates a store of format 1.`,
		Example: `  writ audit restored --db writ.db --yes`,
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return usagef("this stops all work in the store; pass --yes")
			}
			// A backup of format 1 is migrated here, since a service that did so would not hold it.
			if _, err := formatOf(cmd.Context(), db); err != nil {
				return err
			}
			store, err := stores.Open(cmd.Context(), db)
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
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that all work in the store is to stop")
	return cmd
}

func newAuditMovedCommand() *cobra.Command {
	var db string
	var yes bool
	cmd := &cobra.Command{
		Use:   "moved --db FILE|URL --yes",
		Short: "Say that a copy of a store has lost nothing, so that it is not held",
		Long: `Put on record that a copy has all that its original had, so that it is not held as a restored
store is. Use it after a move to another server, or a major upgrade of PostgreSQL.

Stop every process before you copy, and check that writ audit verify prints the same for both.
Run this before any process opens the copy. If anything was written after the copy was made,
spent approvals and revoked grants would work again.`,
		Example: `  writ audit moved --db "$NEW_URL" --yes`,
		Args:    arguments(),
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
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that nothing was written after the copy was made")
	return cmd
}
