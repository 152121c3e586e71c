package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/authoring"
)

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Start a policy of your own",
		Long: `Write the shipped policy to a new or empty directory, for you to edit.

  writ/permissions/data.json   says who owns, reviews and may call what
  writ/checks/data.json        holds schemas, costs, rules, limits and facts
  writ/*.rego                  holds the decision, and any Rego rules of your own
  writ/shipped/                holds the shipped helpers and their tests
  scenarios/NAME/              holds a scenario, which writ test plays
  opa/                         describes the input and the built-ins, for editors and opa
  .manifest                    gives the policy's revision and sequence`,
		Example: `  writ init policy && writ test policy`,
		Args:    arguments("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			if err := authoring.Init(dir); err != nil {
				return err
			}
			out := newPrinter(cmd.OutOrStdout())
			out.linef("Wrote a policy to %s. Next:", dir)
			out.linef("  say who may do what in        %s", filepath.Join(dir, "writ", "permissions", "data.json"))
			out.linef("  limit what calls contain in   %s", filepath.Join(dir, "writ", "checks", "data.json"))
			out.linef("  check your changes with       writ test %s", dir)
			return out.Flush()
		},
	}
}
