package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
)

func newMissionMemoryCommand(r *remote) *cobra.Command {
	var filter engine.FactFilter
	cmd := r.command(&cobra.Command{
		Use:   "memory MISSION",
		Short: "Show a mission's counts and facts, or clear a fact",
		Long: `Show what counts against each of the policy's limits, how much room is left, and the facts that
calls have set.

With --clear, make the mission forget a fact instead, which goes on record. It then exits with 1
if there is no such fact.`,
		Example: `  writ missions memory support
  writ missions memory support --clear saw-secrets --of bot`,
	}, func(c remoteCall) error {
		switch {
		case filter.Name != "":
			return clearFacts(c, filter)
		case filter != engine.FactFilter{}:
			return usagef("--key and --of go with --clear")
		}
		return showMemory(c)
	})
	flags := cmd.Flags()
	flags.StringVar(&filter.Name, "clear", "", "make the mission forget the `FACT` of this name")
	flags.StringVar(&filter.Key, "key", "", "clear only this `KEY` of it")
	flags.StringVar(&filter.Of, "of", "", "clear it only for the run or requester with this `ID`")
	return cmd
}

const countHeadings = "LIMIT PER USED MAX ROOM WITHIN FREES-AT"

func countRow(n engine.Count) []string {
	return []string{n.Limit, abridged(cmp.Or(n.Per, "-"), textWidth), n.Used.String(), n.Max.String(), n.Left.String(), n.Within.String(), timeText(n.FreesAt)}
}

func showMemory(c remoteCall) error {
	err := printPages(c, c.service.Counts(c.Context(), c.args[0]), countHeadings, countRow)
	if err != nil {
		return err
	}
	if !c.json {
		fmt.Fprintln(c.OutOrStdout())
	}
	return printPages(c, c.service.Facts(c.Context(), c.args[0]), "FACT SCOPE OF KEY UNTIL VALUE", func(f engine.KnownFact) []string {
		until, value := "-", abridged(cmp.Or(string(f.Value), "erased"), textWidth)
		if !f.Until.IsZero() {
			until = timeText(f.Until)
		}
		if f.Unreadable != "" {
			value = "unreadable: " + f.Unreadable
		}
		return []string{f.Name, string(f.Scope), cmp.Or(f.Of, "-"), cmp.Or(f.Key, "-"), until, value}
	})
}

func clearFacts(c remoteCall, filter engine.FactFilter) error {
	reply, err := c.service.ClearFacts(c.Context(), c.args[0], filter)
	if err != nil {
		return err
	}
	if reply.Cleared == 0 {
		return answerNo(fmt.Errorf("mission %q has no such fact; `writ missions memory` lists those that it has", c.args[0]))
	}
	return c.printResult(reply, []string{"Cleared " + counted(reply.Cleared, "fact", "facts") + "."})
}
