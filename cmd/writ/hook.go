package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/hook/starter"
	"github.com/writ/writ/internal/local"
)

const (
	hookMission = "hooks"
	maxHookWait = time.Hour
)

func newHookCommand() *cobra.Command {
	cmd := group("hook", "Decide what a coding agent's shell and editor may do", newHookInstallCommand(), newHookUninstallCommand(), newHookRunCommand())
	cmd.Long = `Put a coding agent's shell, editor and other tools behind a policy. CLIENT is claude-code, codex
or gemini. Hooks work on Linux, macOS and WSL.

Hooks are no sandbox. Writ judges what a tool is asked to do, and a command that you approve
runs with all your rights. The client's own prompts and sandbox stay on.`
	cmd.Example = "  writ hook install claude-code --dir ~/.writ --wait 2m"
	return cmd
}

// hookFlags are those that install passes on to run.
type hookFlags struct {
	dir, policy, project, settings             string
	service, mission, tokenFile, hostTokenFile string
	wait                                       time.Duration
}

func (f *hookFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", "", "the `DIR` of a development service, which is started when needed")
	flags.StringVar(&f.policy, "policy", "", "with --dir, an unsigned policy `DIR` (default: the starter, in DIR/policy)")
	flags.DurationVar(&f.wait, "wait", 0, "the `DURATION` for which a tool waits for approval before it is blocked, up to 1h (default: no wait)")
	flags.StringVar(&f.project, "project", "", "the project's `DIR` (default: where the client's session began)")
	flags.StringVar(&f.settings, "settings", "", "the client's settings `FILE` (default: the user's own)")
	flags.StringVar(&f.service, "service", "", "the `URL` of a service, in place of --dir")
	flags.StringVar(&f.mission, "mission", "", "with --service, the mission's `ID`")
	flags.StringVar(&f.tokenFile, "token-file", "", "with --service, a `FILE` that holds the agent's token (default: $WRIT_TOKEN)")
	flags.StringVar(&f.hostTokenFile, "host-token-file", "", "with --service, a `FILE` that holds a host's token, so that results can set facts")
}

// complete makes the paths absolute, since a hook runs in many folders.
func (f *hookFlags) complete(clientName string) (_ hook.Client, err error) {
	switch {
	case runtime.GOOS == "windows":
		err = errors.New("hooks know only Unix paths and shells; run the client and Writ in WSL")
	case (f.dir == "") == (f.service == ""):
		err = usagef("give either --dir DIR, or --service URL")
	case f.dir != "" && f.mission+f.tokenFile+f.hostTokenFile != "":
		err = usagef("--mission, --token-file and --host-token-file need --service")
	case f.service != "" && (f.mission == "" || f.policy != ""):
		err = usagef("--service needs --mission, and takes no --policy")
	case f.wait < 0 || f.wait > maxHookWait:
		err = usagef("--wait is %s; it must be from 0 to %s", f.wait, maxHookWait)
	}
	for _, path := range []*string{&f.dir, &f.policy, &f.project, &f.settings, &f.tokenFile, &f.hostTokenFile} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(fromHome(*path))
		}
	}
	if err != nil {
		return hook.Client{}, err
	}
	return hook.ClientNamed(clientName)
}

func (f *hookFlags) policyDir() string { return cmp.Or(f.policy, filepath.Join(f.dir, "policy")) }

func newHookRunCommand() *cobra.Command {
	var f hookFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "run CLIENT",
		Short: "Decide the tool call on standard input, as the client's hook",
		Long: `Read one of the client's events on standard input, and begin or finish its call. The client runs
this command, which writ hook install puts in its settings.

A client runs the tool if its hook times out. So if you write the settings by hand, give their
time-out as --timeout. A tool whose input has over 1 MiB is blocked.

It exits with 0 to leave the tool to the client's own checks, and with 2 to block it, as it does
after any failure. It exits with 1 if a tool has run and its outcome could not be recorded.`,
		Args: arguments("CLIENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// A client runs the tool if its hook dies of a signal.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			config, err := f.config(cmd, args[0], timeout)
			if err == nil {
				err = hook.Run(ctx, config, cmd.InOrStdin())
			}
			if errors.Is(err, hook.ErrNotRecorded) {
				return answerNo(err)
			}
			return err
		},
	}
	f.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", hook.DefaultTimeout, "the `DURATION` that the client's settings give the hook, which answers well before")
	return cmd
}

func (f *hookFlags) config(cmd *cobra.Command, clientName string, timeout time.Duration) (config hook.Config, err error) {
	if timeout <= 0 {
		return config, usagef("--timeout must be positive")
	}
	if config.Client, err = f.complete(clientName); err != nil {
		return config, err
	}
	config.Project, config.Wait, config.Timeout, config.Settings = f.project, f.wait, timeout, nonEmpty(f.settings)
	if f.dir != "" {
		config.Tickets, config.Private = filepath.Join(f.dir, "tickets"), []string{f.dir, f.policyDir()}
		config.Connect = func(ctx context.Context, capability string) (hook.Service, error) {
			return f.connectLocal(ctx, clientName, capability)
		}
		return config, nil
	}
	cache, err := os.UserCacheDir()
	config.Tickets, config.Private = filepath.Join(cache, "writ", "tickets"), nonEmpty(f.tokenFile, f.hostTokenFile)
	config.Connect = func(context.Context, string) (hook.Service, error) { return f.connectRemote(cmd) }
	return config, err
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func (f *hookFlags) connectLocal(ctx context.Context, agent, capability string) (hook.Service, error) {
	if f.policy == "" {
		if _, err := starter.Write(f.policyDir()); err != nil {
			return hook.Service{}, err
		}
	}
	need := local.Need{Agent: agent, Mission: hookMission}
	if capability != "" {
		need.Capability, need.Resource, need.Others = capability, hook.Resource, hook.Capabilities()
	}
	service, err := local.Connect(ctx, local.Config{Dir: f.dir, Policy: f.policyDir()}, need)
	if err != nil {
		return hook.Service{}, err
	}
	return hook.Service{Agent: service.Agent, Finisher: service.Host, Mission: hookMission, Show: service.Show}, nil
}

func (f *hookFlags) connectRemote(cmd *cobra.Command) (service hook.Service, err error) {
	connect := func(file string) (*client.Client, error) {
		token := []byte(os.Getenv("WRIT_TOKEN"))
		if file != "" {
			if token, err = readToSend(cmd, file); err != nil {
				return nil, err
			}
		} else if len(token) == 0 {
			return nil, fmt.Errorf("give the agent's token for %s with --token-file or $WRIT_TOKEN", f.service)
		}
		return client.New(f.service, strings.TrimSpace(string(token)), nil)
	}
	if service.Agent, err = connect(f.tokenFile); err == nil {
		service.Finisher, err = connect(cmp.Or(f.hostTokenFile, f.tokenFile))
	}
	service.Mission = f.mission
	return service, err
}
