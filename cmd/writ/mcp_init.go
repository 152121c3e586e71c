package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/mcp/launch"
	"github.com/writ/writ/internal/mcp/starter"
)

func newMCPInitCommand() *cobra.Command {
	var (
		f      mcpUpstreamFlags
		wishes starter.Wishes
	)
	cmd := &cobra.Command{
		Use:   "init DIR [flags] (-- COMMAND... | --url URL | --servers FILE)",
		Short: "Write a policy for the tools of MCP servers",
		Long: `Ask MCP servers for their tools, and write a policy for them to DIR. Name the servers as for
writ mcp. Every tool needs approval unless a flag frees it. A tool that a server adds later is
hidden until you list it in DIR/writ/permissions/data.json.

Nothing checks what a server claims about its tools, so read what this prints before you give
the gate --policy DIR. DIR/TOOLS.txt has what the servers say of each tool.

--free-reads leaves out tools that claim to reach the outside world. --free-writes-under cannot
see symbolic links. Do not give it a folder whose files something runs, such as one with .git.`,
		Example: `  writ mcp init ~/policy --free-reads --calls-per-hour 300 --servers ~/servers.json
  writ mcp init ~/policy --free-writes-under ~/work/drafts -- ./mcp-server`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			servers, before, err := f.servers(cmd, args, "DIR")
			if err != nil {
				return err
			}
			if given := cmd.Flags().Changed; given("calls-per-hour") && wishes.CallsPerHour == 0 || given("spend-per-day") && wishes.SpendPerDay == 0 {
				return usagef("a limit must be at least 1; leave it out for none")
			}
			for i, folder := range wishes.FreeWritesUnder {
				if folder, err = filepath.Abs(fromHome(folder)); err != nil {
					return err
				}
				wishes.FreeWritesUnder[i] = filepath.ToSlash(folder)
			}
			summary, err := launch.Init(cmd.Context(), fromHome(before[0]), servers, wishes)
			if err != nil {
				return err
			}
			return printStarter(newPrinter(cmd.OutOrStdout()), before[0], wishes, summary)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&wishes.FreeReads, "free-reads", false, "let the tools that claim to be read-only run with no approval and at no cost")
	flags.StringArrayVar(&wishes.FreeWritesUnder, "free-writes-under", nil, "let plain file writes inside a `FOLDER` run with no approval (repeatable)")
	flags.Uint64Var(&wishes.CallsPerHour, "calls-per-hour", 0, "allow at most `N` calls of all tools together in any hour, up to 10,000")
	flags.Uint64Var(&wishes.SpendPerDay, "spend-per-day", 0, "let calls cost at most `N` in any 24 hours; one costs 1 unless it is free or you price it")
	f.addTo(cmd)
	return cmd
}

func printStarter(out printer, dir string, wishes starter.Wishes, summary starter.Summary) error {
	out.linef("Wrote a policy to %s. Nothing has checked what the servers claim, so confirm this before you use it.", dir)
	list := func(tools []string, what string) {
		if len(tools) > 0 {
			out.linef("  %s:", what)
			out.linef("    %s", strings.Join(tools, ", "))
		}
	}
	for _, taken := range summary.Servers {
		out.linef("Server %q", taken.Server)
		if wishes.FreeReads {
			list(taken.Reads, "These claim to be read-only, so they run with no approval, even on secrets such as .env, and may be repeated")
		} else {
			list(taken.Reads, "These claim to be read-only, so they may be repeated. They need approval, which --free-reads would lift")
		}
		list(taken.OpenReads, "These claim to be read-only but to reach the outside world, so they may be repeated, and need approval")
		list(taken.Writes, "These look like plain writes, so they run with no approval inside "+strings.Join(wishes.FreeWritesUnder, " and "))
		out.linef("  Every other tool needs approval.")
	}
	if wishes.CallsPerHour > 0 {
		out.linef("All tools together may be called %d times in any hour.", wishes.CallsPerHour)
	}
	if wishes.SpendPerDay > 0 {
		out.linef("All calls together may cost %d in any 24 hours.", wishes.SpendPerDay)
	}
	out.linef("Next:")
	out.linef("  read what the tools claim in   %s", filepath.Join(dir, starter.NotesFile))
	out.linef("  change which run freely in     %s", filepath.Join(dir, starter.PermissionsFile))
	out.linef("  check your changes with        writ test %s", dir)
	out.linef("  use it by giving the gate      --policy %s", dir)
	return out.Flush()
}
