package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/hook/starter"
)

func newHookInstallCommand() *cobra.Command {
	var f hookFlags
	cmd := &cobra.Command{
		Use:   "install CLIENT",
		Short: "Add the hooks to a client's settings, and write a starter policy",
		Long: `Add Writ's hooks to the settings of CLIENT, which is claude-code, codex or gemini. Everything
else in the settings is kept. Run it again to change the flags. Codex skips hooks until you
trust them under /hooks.

With --dir nothing else needs setting up. It writes a starter policy unless there is one, which
lets the agent read, search and edit in the project, and asks you about the rest. Keep DIR and
the policy outside your projects. A request opens in the program that $BROWSER names, or in your
usual browser; BROWSER=none opens none.

With --service, the agent needs a grant in --mission over the capabilities shell, read, edit and
tool, on the resource workspace.

These are the default settings files:

  claude-code  settings.json in $CLAUDE_CONFIG_DIR, or in ~/.claude
  codex        hooks.json in $CODEX_HOME, or in ~/.codex
  gemini       .gemini/settings.json in $GEMINI_CLI_HOME, or in ~

The hooks block every tool if writ is gone, so uninstall them before you remove it.`,
		Example: `  writ hook install claude-code --dir ~/.writ --wait 2m
  writ hook install codex --service https://writ.example.com --mission coding --token-file ~/token`,
		Args: arguments("CLIENT"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.install(cmd, args[0]) },
	}
	f.addTo(cmd)
	return cmd
}

func (f *hookFlags) install(cmd *cobra.Command, clientName string) error {
	client, err := f.complete(clientName)
	if err != nil {
		return err
	}
	file, err := settingsFile(client, f.settings)
	if err != nil {
		return err
	}
	timeout := hook.DefaultTimeout + f.wait.Round(time.Second)
	command, err := f.runCommand(clientName, timeout)
	if err != nil {
		return err
	}
	// Hooks that can reach no policy would block every tool.
	written := false
	if f.dir != "" {
		written, err = starter.Write(f.policyDir())
	} else {
		_, err = f.connectRemote(cmd)
	}
	if err != nil {
		return err
	}
	changed, err := client.Install(file, command, timeout)
	if err != nil {
		return err
	}
	out := newPrinter(cmd.OutOrStdout())
	if changed {
		out.linef("Added Writ's hooks to %s. They apply from the next session.", file)
	} else {
		out.linef("%s already has Writ's hooks.", file)
	}
	if written {
		out.linef("Wrote a starter policy to %s.", f.policyDir())
	}
	if client.AfterInstall != "" {
		out.linef("%s", client.AfterInstall)
	}
	return out.Flush()
}

func settingsFile(client hook.Client, given string) (string, error) {
	if given != "" {
		return fromHome(given), nil
	}
	return client.SettingsFile()
}

func (f *hookFlags) runCommand(clientName string, timeout time.Duration) ([]string, error) {
	program, err := ownPath()
	command := []string{program, "hook", "run", clientName}
	for _, flag := range [][]string{
		{"--dir", f.dir}, {"--project", f.project}, {"--settings", f.settings},
		{"--service", f.service}, {"--mission", f.mission}, {"--token-file", f.tokenFile}, {"--host-token-file", f.hostTokenFile},
	} {
		if flag[1] != "" {
			command = append(command, flag...)
		}
	}
	// Naming the policy makes a hook block every tool if it goes missing, rather than write the starter again.
	if f.dir != "" {
		command = append(command, "--policy", f.policyDir())
	}
	return append(command, "--wait", f.wait.String(), "--timeout", timeout.String()), err
}

// ownPath prefers the name that the program was started by, since a package manager's link outlasts an upgrade.
func ownPath() (string, error) {
	program, err := os.Executable()
	started, lookErr := exec.LookPath(os.Args[0])
	one, oneErr := os.Stat(program)
	other, otherErr := os.Stat(started)
	if cmp.Or(err, lookErr, oneErr, otherErr) == nil && os.SameFile(one, other) {
		return filepath.Abs(started)
	}
	return program, err
}

func newHookUninstallCommand() *cobra.Command {
	var settings string
	cmd := &cobra.Command{
		Use:   "uninstall CLIENT",
		Short: "Take the hooks out of a client's settings",
		Long: `Take Writ's hooks out of the settings of CLIENT, which is claude-code, codex or gemini. The
other settings, the policy and the record stay.`,
		Example: `  writ hook uninstall claude-code`,
		Args:    arguments("CLIENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := hook.ClientNamed(args[0])
			if err != nil {
				return err
			}
			file, err := settingsFile(client, settings)
			if err != nil {
				return err
			}
			changed, err := client.Uninstall(file)
			if err != nil {
				return err
			}
			if changed {
				return printLinef(cmd, "Took Writ's hooks out of %s.", file)
			}
			return printLinef(cmd, "%s has none of Writ's hooks.", file)
		},
	}
	cmd.Flags().StringVar(&settings, "settings", "", "the client's settings `FILE` (default: the user's own)")
	cmd.Flags().String("dir", "", "the `DIR` that install was given, which is left as it is")
	return cmd
}
