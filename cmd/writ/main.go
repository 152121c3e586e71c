// Command writ plays scenarios, tests and signs policies, checks the record and
// runs Writ as a service, in front of MCP servers, or as a coding agent's hook.
//
// It exits with 0 on success, 1 when the answer is no (a refusal, or a failed
// expectation, test or verification) and 2 for bad usage or any other error.
//
// This package holds only flags, help and printing. Each command has a file of its
// name, and the remote files serve those that call a service.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/local"
)

func main() {
	local.Main()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(report(newRootCommand().ExecuteContextC(ctx)))
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(),
		newInitCommand(),
		newTestCommand(),
		newKeygenCommand(),
		newBundleCommand(),
		newAuditCommand(),
		newReplayCommand(),
		newWhyCommand(),
		newServeCommand(),
		newTokenCommand(),
		newMissionsCommand(),
		newApprovalsCommand(),
		newLogCommand(),
		newUsageCommand(),
		newMCPCommand(),
		newHookCommand(),
		newStopCommand(),
		newOPACommand(),
		newVersionCommand(),
	}
}

func newRootCommand() *cobra.Command {
	root := group("writ", "Decide what AI agents may do, and keep the record", commands()...)
	root.Long = `Writ decides what AI agents may do, asks people about the exceptions, and keeps the record.

Commands exit with 0 on success, with 1 when the answer is no, as for a refusal or a failed
test, and with 2 for bad usage or any other error. The first interrupt asks a command to finish,
and a second ends it. Output has colors only on a terminal, and none if $NO_COLOR is set.`
	root.Example = `  writ init policy && writ test policy           # start a policy
  writ serve --dev --dir .writ                   # try the HTTP API and the reviewer pages
  writ mcp --dev --dir ~/.writ -- ./mcp-server   # gate an MCP server
  writ hook install claude-code --dir ~/.writ    # guard a coding agent`
	showSwitchesPlainly(root)
	root.PersistentPreRunE = refuseEmptyFlags
	root.Version = version()
	root.SetVersionTemplate("writ {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	return root
}
