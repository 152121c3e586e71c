package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	opa "github.com/open-policy-agent/opa/cmd"
	"github.com/open-policy-agent/opa/v1/runtime"
	"github.com/spf13/cobra"

	"github.com/writ/writ/builtins"
	"github.com/writ/writ/engine/plugin"
)

func newOPACommand() *cobra.Command {
	return &cobra.Command{
		Use:   "opa",
		Short: "Run OPA's own CLI, with Writ's built-ins and plugin",
		Long: `Run OPA's own CLI, with its own flags and exit statuses. Its Rego can call Writ's built-ins, and
writ opa run has Writ's plugin and does not check for a newer OPA.`,
		Example: `  writ opa eval -b policy data.writ.permissions
  writ opa run --server -c config.yaml`,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return runOPA(args) },
	}
}

// runOPA keeps OPA's messages, exit statuses and handling of signals.
func runOPA(args []string) error {
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	builtins.Register()
	root := opa.Command(nil, "OPA")
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "writ opa"}
	if err := extendRun(root); err != nil {
		return err
	}
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	err := root.Execute()
	if exit, ok := errors.AsType[*opa.ExitError](err); ok {
		return exitStatus(exit.Exit)
	}
	if err != nil {
		return exitStatus(1)
	}
	return nil
}

// extendRun adds the plugin, and skips the version check, since OPA's latest version says nothing about this program's.
func extendRun(root *cobra.Command) error {
	run, _, err := root.Find([]string{"run"})
	if err != nil {
		return err
	}
	runtime.RegisterPlugin(plugin.Name, plugin.Factory{ConfigFile: run.Flags().Lookup("config-file").Value.String})
	flag := run.Flags().Lookup("skip-version-check")
	flag.DefValue = "true"
	return flag.Value.Set(flag.DefValue)
}
