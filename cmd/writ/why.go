package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/stores"
	"github.com/writ/writ/internal/visible"
)

type whyFlags struct {
	policy      policyFlags
	db, mission string
	entry       uint64
	input       bool
}

func newWhyCommand() *cobra.Command {
	var flags whyFlags
	cmd := &cobra.Command{
		Use:   "why CALL|--entry N --db FILE|URL --policy DIR|ARCHIVE",
		Short: "Explain a decision that is on record",
		Long: `Show what is on record of a call, and put it to a policy exactly as it was asked then. It lists
each rule and check with the values compared, and the input, and says whether this is the policy
that decided. The store is only read.

CALL is a call's id, and stands for the latest decision to begin that call. --entry explains any
entry, such as an answer or a grant; writ log shows the numbers. There is no explanation for an
entry that is erased, or for a refused command of over 8 KiB.

It exits with 1 if the policy decides differently.`,
		Example: `  writ why chair --db writ.db --policy ./policy
  writ why --entry 7 --mission q3 --db writ.db --policy ./policy --input |
    writ opa eval -I -b ./policy data.writ.deny`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("entry") {
				return arguments()(cmd, args)
			}
			return arguments("CALL")(cmd, args)
		},
		RunE: flags.why,
	}
	flags.policy.addTo(cmd, "the policy to explain with, a `DIR|ARCHIVE`")
	cmd.Flags().StringVar(&flags.db, "db", "", readDBUsage)
	cmd.Flags().StringVar(&flags.mission, "mission", "", "the mission's `ID` (default: the only one that fits)")
	cmd.Flags().Uint64Var(&flags.entry, "entry", 0, "explain the journal entry with this `NUMBER`, instead of a call's latest decision")
	cmd.Flags().BoolVar(&flags.input, "input", false, "print only the Rego's input, for opa eval")
	return cmd
}

func (f *whyFlags) why(cmd *cobra.Command, args []string) error {
	if f.db == "" || f.policy.path == "" {
		return usagef("name the store with --db and the policy with --policy")
	}
	if len(args) == 0 && f.entry == 0 {
		return usagef("entries are numbered from 1")
	}
	store, err := stores.OpenReadOnly(cmd.Context(), f.db)
	if err != nil {
		return err
	}
	defer store.Close()
	opened, err := f.policy.open(cmd.Context())
	if err != nil {
		return err
	}
	defer opened.Close()
	given := opened.Current()
	if given == nil {
		return opened.Status().Err
	}

	var others []audit.CallEntry
	if len(args) > 0 {
		others, err = f.chooseEntry(cmd.Context(), store, args[0])
	} else if f.mission == "" {
		err = f.chooseMission(cmd.Context(), store)
	}
	if err != nil {
		return answerNoToFault(err)
	}
	var explanations []*policy.Explanation
	revisit, err := audit.RevisitEntry(cmd.Context(), store, f.mission, f.entry, engine.AuthorizerFunc(
		func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
			e := given.Explain(ctx, query)
			explanations = append(explanations, e)
			return e.Decision, e.Err
		}))
	if err != nil {
		return answerNoToFault(err)
	}

	out := explanationPrinter{printer: newPrinter(cmd.OutOrStdout()), dir: f.policy.sourceDir()}
	if f.input {
		return printInput(out.printer, revisit, explanations)
	}
	printRecord(out.printer, revisit, others)
	printRevisit(out, revisit, given.Revision(), explanations)
	if err := out.Flush(); err != nil || revisit.Change == "" {
		return err
	}
	return exitStatus(exitNo)
}

// chooseEntry picks the latest decision to begin a call, and returns the call's other entries.
func (f *whyFlags) chooseEntry(ctx context.Context, store engine.Store, id string) ([]audit.CallEntry, error) {
	var only []string
	if f.mission != "" {
		only = []string{f.mission}
	}
	found, err := audit.FindCall(ctx, store, id, only...)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no call on record has the id %q; writ audit export lists the entries, and --entry explains one", id)
	}
	if first, last := found[0].Mission, found[len(found)-1].Mission; first != last {
		return nil, usagef("several missions have a call %q, among them %q and %q; name one with --mission", id, first, last)
	}
	chosen := len(found) - 1
	for i, entry := range found {
		if beginsCall(entry.Type) {
			chosen = i
		}
	}
	f.mission, f.entry = found[chosen].Mission, found[chosen].Seq
	return slices.Delete(found, chosen, chosen+1), nil
}

func (f *whyFlags) chooseMission(ctx context.Context, store engine.Store) error {
	missions, err := audit.Missions(ctx, store, 2)
	switch {
	case err != nil:
		return err
	case len(missions) == 0:
		return errors.New("the store has no mission")
	case len(missions) > 1:
		return usagef("the store has several missions, among them %q and %q; name one with --mission", missions[0], missions[1])
	}
	f.mission = missions[0]
	return nil
}

// printInput prints the input that the Rego refused, or else the first.
func printInput(out printer, revisit *audit.Revisit, explanations []*policy.Explanation) error {
	var all []policy.Evaluation
	for _, e := range explanations {
		all = append(all, e.Evaluations...)
	}
	if len(all) == 0 && len(explanations) > 0 {
		return explanations[0].Err
	} else if len(all) == 0 {
		return fmt.Errorf("entry %d has no input: %s", revisit.Entry.Seq, whyNoQuery(revisit.Entry))
	}
	refused := slices.IndexFunc(all, func(e policy.Evaluation) bool { return e.Policy != finite.Allow })
	fmt.Fprintln(out, visible.JSON(all[max(refused, 0)].Input))
	return out.Flush()
}

func whyNoQuery(entry *engine.Entry) string {
	switch {
	case entry.Decision == nil && (entry.Refusal == nil || entry.Refusal.Code != engine.ErrAuthorization):
		return "no policy was asked"
	case entry.Erased:
		return "its content has been erased"
	}
	return "only an excerpt of the refused command was kept"
}

// maxOtherEntries is how many of a call's other entries are named, the latest.
const maxOtherEntries = 10

func printRecord(out printer, revisit *audit.Revisit, others []audit.CallEntry) {
	entry := revisit.Entry
	row := func(name, format string, args ...any) { out.linef("%-9s %s", name, fmt.Sprintf(format, args...)) }
	row("entry", "%d of mission %q, at %s", entry.Seq, entry.Mission, timeText(entry.Time))
	row("who", "%q, %s, with the roles %q", entry.Principal.ID, entry.Principal.Kind, entry.Principal.Roles)
	switch {
	case revisit.Command != nil && !entry.Erased:
		row("what", "%s", scenario.Describe(revisit.Command))
	case entry.Excerpt != nil && entry.Excerpt.Capability != "":
		row("what", "asks to call %q on %q, in %d bytes", entry.Excerpt.Capability, entry.Excerpt.Resource, entry.Excerpt.Bytes)
	default:
		row("what", "%s", cmp.Or(entry.Type, string(entry.Kind)))
	}
	var reasons []string
	if entry.Decision != nil {
		reasons = entry.Decision.Reasons
	}
	if entry.Refusal == nil {
		row("outcome", "accepted")
	} else {
		row("outcome", "refused: %s", entry.Refusal.Code)
		reasons = entry.Refusal.Reasons
	}
	for _, reason := range reasons {
		row("reason", "%s", reason)
	}
	if entry.Cause != "" {
		row("cause", "%s", entry.Cause)
	}
	if entry.Decision != nil {
		row("policy", "%s", entry.Decision.Context.PolicyRevision)
	}
	for _, other := range others[max(len(others)-maxOtherEntries, 0):] {
		row("see also", "--entry %d: %s, %s", other.Seq, other.Type, cmp.Or(string(other.Code), "accepted"))
	}
}

func printRevisit(out explanationPrinter, revisit *audit.Revisit, revision string, explanations []*policy.Explanation) {
	entry := revisit.Entry
	fmt.Fprintln(out)
	if revisit.Decision == nil {
		out.linef("There is nothing more to explain: %s.", whyNoQuery(entry))
		return
	}
	// A release may have another label than its source.
	digest := func(revision string) string { return revision[strings.LastIndex(revision, "@")+1:] }
	switch {
	case entry.Decision == nil:
		out.linef("The policy of that time failed, and its revision is not on record. This one is %s.", revision)
	case digest(entry.Decision.Context.PolicyRevision) != digest(revision):
		fmt.Fprintln(out, out.paint(yellow, fmt.Sprintf("This is not the policy that decided. It is %s.", revision)))
	default:
		out.linef("This is the policy that decided.")
	}
	if revisit.Change != "" {
		fmt.Fprintln(out, out.paint(yellow, "It decides differently: "+map[audit.ChangeKind]string{
			audit.NewlyDenied: "it denies what was allowed.", audit.NewlyAllowed: "it allows what was not allowed.",
			audit.OtherApprovals: "it asks for other approvals.",
		}[revisit.Change]))
	}
	fmt.Fprintln(out)
	for _, e := range explanations {
		out.explanation(e)
	}
	if entry.Refusal != nil && entry.Permitted() {
		if note := engineNote(entry.Refusal.Code, entry.Decision); note != "" {
			out.linef("%s", strings.Replace(note, "The policy", "The policy of that time", 1))
		}
	}
}
