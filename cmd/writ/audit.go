package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/stores"
)

const (
	readDBUsage  = "the store to read: a SQLite `FILE` or a PostgreSQL URL"
	writeDBUsage = "the store: a SQLite `FILE` or a PostgreSQL URL"
)

func newAuditCommand() *cobra.Command {
	cmd := group("audit", "Export, verify, sign, erase and back up the record",
		newAuditExportCommand(), newAuditVerifyCommand(), newAuditKeygenCommand(), newAuditCheckpointCommand(),
		newAuditEraseCommand(), newAuditPruneCommand(), newAuditBackupCommand(), newAuditRestoredCommand(), newAuditMovedCommand())
	cmd.Long = `Export, verify, sign, erase and back up the record. Each mission has a journal, which is a hash
chain of every command, refusal, request and answer.

These commands open the store itself, which is a SQLite file or a PostgreSQL URL. Apart from
moved, they work while it is in use. Only checkpoint, erase, prune, restored and moved change
it.`
	return cmd
}

func newAuditExportCommand() *cobra.Command {
	var db string
	var missions []string
	cmd := &cobra.Command{
		Use:   "export --db FILE|URL",
		Short: "Print the journals as JSON Lines",
		Long: `Print the record with one entry on each line, exactly as it is stored: the checkpoints, each
mission's journal, the other ledgers, and the archive of each bundle that has been in force.
With --mission it prints those missions, with their last checkpoints and the bundles that
decided them.

An export holds payloads and results, so guard it as you do the store. A tool that reformats
JSON, such as jq, breaks its hashes. An export cannot be restored, so it is no backup.`,
		Example: "  writ audit export --db writ.db > journal.jsonl",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := openToRead(cmd.Context(), db)
			if err != nil {
				return err
			}
			defer store.Close()
			return audit.Export(cmd.Context(), store, cmd.OutOrStdout(), missions...)
		},
	}
	cmd.Flags().StringVar(&db, "db", "", readDBUsage)
	cmd.Flags().StringArrayVar(&missions, "mission", nil, "export only the mission with this `ID` (repeatable)")
	cmd.Flags().Bool("json", true, "an export is always JSON Lines")
	return cmd
}

func openToRead(ctx context.Context, db string) (stores.Store, error) {
	if db == "" {
		return nil, usagef("name the store with --db")
	}
	return stores.OpenReadOnly(ctx, db)
}

// formatOf fails unless the store exists.
func formatOf(ctx context.Context, db string) (int, error) {
	existing, err := openToRead(ctx, db)
	if err != nil {
		return 0, err
	}
	return existing.(interface{ Format() int }).Format(), existing.Close()
}

// openToChange opens a store for writing, but neither creates nor migrates one.
func openToChange(ctx context.Context, db string, open func(context.Context, string) (stores.Store, error)) (stores.Store, error) {
	format, err := formatOf(ctx, db)
	if err != nil {
		return nil, err
	}
	if format == 1 {
		return nil, errors.New("the store has format 1, and writing to it would migrate it for good; upgrade it first, by starting this version on it")
	}
	return open(ctx, db)
}

// answerNoToFault gives a fault in the record the exit status 1.
func answerNoToFault(err error) error {
	if _, ok := errors.AsType[*audit.Fault](err); ok {
		return answerNo(err)
	}
	return err
}
