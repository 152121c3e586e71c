package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/scenario"
)

type runFlags struct {
	policy      policyFlags
	db, explain string
	json, state bool
}

// The values of --explain.
const (
	explainCalls = "calls"
	explainAll   = "all"
)

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run SCENARIO...",
		Short: "Play scenarios, and tell what was allowed and why",
		Long:  runHelp,
		Example: `  writ run refund.yaml
  writ run refund.yaml --policy ./policy --explain
  writ run refund.yaml --policy ./policy --db tried.db --json`,
		Args: arguments("SCENARIO..."),
		RunE: flags.run,
	}
	flags.policy.addTo(cmd, "the policy to decide with, a `DIR|ARCHIVE` (default: the shipped policy)")
	cmd.Flags().StringVar(&flags.db, "db", "", "keep the missions in this SQLite `FILE` or PostgreSQL URL (default: in memory)")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one line of JSON for each step")
	cmd.Flags().BoolVar(&flags.state, "state", false, "print the mission's whole state after each step")
	cmd.Flags().StringVar(&flags.explain, "explain", "", "explain decisions; `WHAT` is calls, which also covers refusals, or all")
	cmd.Flags().Lookup("explain").NoOptDefVal = explainCalls
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, paths []string) error {
	if f.explain != "" && f.explain != explainCalls && f.explain != explainAll {
		return usagef("--explain takes %s or %s, not %q", explainCalls, explainAll, f.explain)
	}
	var cases []*scenario.Case
	var mistakes error
	for _, path := range paths {
		more, err := scenario.ReadFile(path)
		cases, mistakes = append(cases, more...), errors.Join(mistakes, err)
	}
	if mistakes != nil {
		return mistakes
	}

	authorizer, err := f.policy.open(cmd.Context())
	if err != nil {
		return err
	}
	defer authorizer.Close()
	player := scenario.Player{Authorizer: authorizer, WithState: f.state}
	if current := authorizer.Current(); current != nil && (f.explain != "" || current.Prints()) {
		player.Authorizer, player.Explain = current, true
	}
	if f.db != "" {
		store, err := openForScenarios(cmd.Context(), f.db)
		if err != nil {
			return err
		}
		defer store.Close()
		player.Store = store
	}

	story := &narrator{out: newPrinter(cmd.OutOrStdout()), log: newPrinter(cmd.ErrOrStderr()), json: f.json, explain: f.explain, dir: f.policy.sourceDir()}
	for _, c := range cases {
		if err := player.Play(cmd.Context(), c, story.tell); err != nil {
			return err
		}
	}
	return story.conclude()
}
