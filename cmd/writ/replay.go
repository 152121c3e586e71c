package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/stores"
	"github.com/writ/writ/internal/visible"
)

type replayFlags struct {
	policy policyFlags
	db     string
	json   bool
}

func newReplayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay --db FILE|URL --policy DIR|ARCHIVE",
		Short: "List the past decisions that another policy would change",
		Long: `Put every decision on record to a candidate policy, and list those that it would newly deny,
newly allow, or need other approvals for. The store is only read.

Each decision is made in the state that it really had, so one change does not lead to others,
except through the candidate's own counts and facts. Only the policy's decisions are compared: a
call that the policy allowed and the budget refused counts as allowed. Erased calls are left
out.

With --json each change is a line with change, mission, seq, time, principal, type, command,
code, reasons, formerReasons, approvalsAdded and approvalsDropped.

It exits with 1 if anything would change or the record is damaged, so it can stop a release.`,
		Example: "  writ replay --db writ.db --policy ./policy",
		Args:    arguments(),
		RunE:    flags.replay,
	}
	flags.policy.addTo(cmd, "the candidate policy, a `DIR|ARCHIVE`")
	cmd.Flags().StringVar(&flags.db, "db", "", readDBUsage)
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one line of JSON for each change, and the totals on stderr")
	return cmd
}

func (f *replayFlags) replay(cmd *cobra.Command, _ []string) error {
	if f.db == "" || f.policy.path == "" {
		return usagef("name the store with --db and the candidate with --policy")
	}
	store, err := stores.OpenReadOnly(cmd.Context(), f.db)
	if err != nil {
		return err
	}
	defer store.Close()
	candidate, err := f.policy.open(cmd.Context())
	if err != nil {
		return err
	}
	defer candidate.Close()

	out, progress := newPrinter(cmd.OutOrStdout()), newProgressLine(cmd.ErrOrStderr())
	lost := map[string]uint64{}
	tally, err := audit.Replay{
		Candidate:  candidate,
		OnLostFact: func(name string) { lost[name]++ },
		OnProgress: func(t audit.Tally) { progress.update("%d entries, %d changes", t.Entries, t.Changed) },
		OnChange: func(change audit.Change) error {
			progress.erase()
			if f.json {
				return errors.Join(out.jsonLine(change), out.Flush())
			}
			printChange(out, change)
			return out.Flush()
		},
	}.Run(cmd.Context(), store)
	progress.erase()
	if err != nil {
		return answerNoToFault(err)
	}
	if f.json {
		out = newPrinter(cmd.ErrOrStderr())
	}
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		out.linef("the fact %q could not be worked out again for %s whose result was not stored; it is taken as it was recorded",
			name, counted(lost[name], "call", "calls"))
	}
	printTally(out, tally)
	if err := out.Flush(); err != nil || tally.Changed == 0 {
		return err
	}
	return exitStatus(exitNo)
}

func printChange(out printer, change audit.Change) {
	heading := map[audit.ChangeKind]string{
		audit.NewlyDenied: "newly denied", audit.NewlyAllowed: "newly allowed", audit.OtherApprovals: "other approvals",
	}[change.Kind]
	what := fmt.Sprintf("mission %q, entry %d: %s by %q", change.Mission, change.Seq, change.Type, change.Principal)
	fmt.Fprintf(out, "%s  %s\n", out.paint(bold, heading), visible.Text(what))
	if change.Parsed != nil {
		out.linef("    %s", scenario.Describe(change.Parsed))
	}
	printRequirements(out, "added", change.Added)
	printRequirements(out, "dropped", change.Dropped)
	for _, reason := range change.Reasons {
		out.linef("    now: %s", reason)
	}
	for _, reason := range change.FormerReasons {
		out.linef("    was: %s", reason)
	}
}

func printRequirements(out printer, how string, requirements []approvers.Requirement) {
	for _, r := range requirements {
		out.linef("    approval %s: %q (version %d, quorum %d)", how, r.Name, r.Version, r.Quorum)
	}
}

func printTally(out printer, t audit.Tally) {
	replayed := fmt.Sprintf("%s in %s", counted(t.Decisions, "decision", "decisions"), counted(t.Missions, "mission", "missions"))
	if t.Skipped > 0 {
		out.linef("%s could not be replayed: the payload is erased, or only an excerpt was kept", counted(t.Skipped, "decision", "decisions"))
	}
	if t.Changed == 0 {
		out.linef("no change: %s", replayed)
		return
	}
	out.linef("%d of %s would change: %d newly denied, %d newly allowed, %d with approvals added, %d with approvals dropped",
		t.Changed, replayed, t.NewlyDenied, t.NewlyAllowed, t.ApprovalsAdded, t.ApprovalsDropped)
}
