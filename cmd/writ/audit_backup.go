package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/sqlite"
)

func newAuditBackupCommand() *cobra.Command {
	var db string
	cmd := &cobra.Command{
		Use:   "backup COPY --db FILE",
		Short: "Copy a SQLite store, even while it is in use",
		Long: `Copy a SQLite store, as it stands at one moment, to a new file of mode 0600. It never overwrites
a file. Do not use cp, which can miss what is in the store's -wal file. For PostgreSQL, use
pg_dump.

To restore, stop every process that has the store open, move it away with its -wal and -shm
files, and put the copy in its place. The copy is marked, so it opens with its approvals void
and its missions held, until an owner runs writ missions reopen on each.`,
		Example: "  writ audit backup monday.db --db writ.db",
		Args:    arguments("COPY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if db == "" || strings.Contains(db, "://") || strings.HasPrefix(db, "host=") {
				return usagef("name a SQLite file with --db; for PostgreSQL, use pg_dump")
			}
			store, err := sqlite.OpenReadOnly(cmd.Context(), db)
			if err != nil {
				return err
			}
			defer store.Close()
			return store.Backup(cmd.Context(), args[0])
		},
	}
	cmd.Flags().StringVar(&db, "db", "", "the SQLite `FILE` to copy")
	return cmd
}
