package main

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
)

type auditPruneFlags struct {
	removalFlags
	to string
}

func newAuditPruneCommand() *cobra.Command {
	var flags auditPruneFlags
	cmd := &cobra.Command{
		Use:   "prune --db FILE|URL --to DIR [--older-than DURATION] [--yes]",
		Short: "Move closed missions out of a store, into exports",
		Long: `Show the missions that writ missions close has ended. With --yes, export them into a directory,
verify the export, and only then remove them from the store.

Each mission leaves one line, which names its export and its head, so its id cannot be used
again and checkpoints still verify. To check an export later, give it to writ audit verify with
that --head, --key and --partial.

It exits with 1 if a mission does not verify.`,
		Example: "  writ audit prune --db writ.db --to /mnt/archive --older-than 365d --yes",
		Args:    arguments(),
		RunE:    flags.prune,
	}
	flags.addTo(cmd, "spare missions that were closed more recently than this, such as 365d")
	cmd.Flags().StringVar(&flags.to, "to", "", "the `DIR` for the exports, which must exist")
	return cmd
}

func (f *auditPruneFlags) prune(cmd *cobra.Command, _ []string) error {
	if f.to == "" {
		return usagef("name the directory for the exports with --to")
	}
	store, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer store.Close()
	out := newPrinter(cmd.OutOrStdout())
	defer out.Flush()
	pruning := audit.Pruning{Dir: f.to, OlderThan: f.age, By: f.who(), OnMission: func(p audit.Pruned) {
		switch {
		case f.json:
			_ = out.jsonLine(p) // the last Flush reports a failure to write
		case f.yes:
			out.linef("mission %q, %s, is now in %s", p.Mission, entriesText(p.Seq-1), filepath.Join(f.to, p.File))
		default:
			out.linef("mission %q, %s", p.Mission, entriesText(p.Seq-1))
		}
	}}
	var missions uint64
	if f.yes {
		missions, err = pruning.Run(cmd.Context(), store)
	} else {
		missions, err = pruning.Plan(cmd.Context(), store)
	}
	switch {
	case err != nil:
		return answerNoToFault(err)
	case f.json:
	case missions == 0:
		out.linef("there is nothing to prune")
	case f.yes:
		out.linef("pruned %s", counted(missions, "mission", "missions"))
	default:
		out.linef("this would prune %s; pass --yes to do it", counted(missions, "mission", "missions"))
	}
	return cmp.Or(out.Flush(), f.warnOfDataInFiles(cmd, store, missions))
}
