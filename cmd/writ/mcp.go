package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/mcp/gate"
	"github.com/writ/writ/internal/mcp/launch"
)

type mcpFlags struct {
	launch.Config
	upstream mcpUpstreamFlags
	http     launch.HTTP

	dev                                      bool
	dir, policy, listen, configFile, service string
	agents                                   []string
	budget                                   uint64
}

func newMCPCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp [flags] (-- COMMAND... | --url URL | --servers FILE)",
		Short: "Gate MCP servers",
		Long: `Stand between an MCP client and its servers, and decide every tool call. Put this command in the
client's config in place of the servers' own.

Name one server by its command, after --, or by --url. For several, give --servers a file with
the mcpServers of a client's config. They then share one mission, and the client sees the tool
write_file of the server files as files__write_file. An entry has command, args, env and cwd, or
url and headers, which may hold ${NAME} and ${NAME:-default}.

Choose one of three places for the decisions:

  --dev      Nothing else needs setting up. Every tool needs approval unless --policy says
             otherwise, and writ mcp init writes such a policy. The gate makes the mission
             mcp:NAME, or mcp with --servers. An agent that can read DIR can approve its own
             calls, so do not rely on this against one that has a shell.
  --service  A running service decides. Without $WRIT_HOST_TOKEN, every call that begins is
             charged, and no result sets a fact.
  --config   The gate opens a service's store and signed policy itself.

The last two need an owner's --mission, and --name for a single server.

Keep --wait below the client's own time-out, which is often a minute. When it runs out, the
agent gets a link to the request, and the same call passes once that is approved.

--http serves at /mcp, and each request brings an agent's bearer token. The gate does not end
TLS, so any address but loopback needs a proxy in front, and that proxy's --public-url.

It reads these environment variables, and gives a server none that starts with WRIT_.

  WRIT_TOKEN       is the agent's token over stdio, with --service or --config.
  WRIT_HOST_TOKEN  is a host's token, which finishes the calls, with --service.
  BROWSER          names the program that opens a waiting request, with --dev. "none" opens none.

A path may start with ~/. It exits with 0 when its client leaves, and with 2 if it cannot start.`,
		Example: `  writ mcp --dev --dir ~/.writ --wait 50s -- npx -y @modelcontextprotocol/server-filesystem ~/work
  writ mcp --dev --dir ~/.writ --wait 50s --servers ~/servers.json
  writ mcp --service https://writ.example.com --mission q3 --servers servers.json --http 127.0.0.1:8383`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd, args); err != nil {
				return err
			}
			// A client that has gone must not end the process before its calls are settled.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			// The servers are in groups of their own, so a closed terminal does not reach them.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return launch.Run(ctx, f.Config, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.dev, "dev", false, "run for development, on loopback, with the store and tokens in --dir")
	flags.StringVar(&f.dir, "dir", "", "with --dev, the `DIR` for the store and dev.json")
	flags.StringVar(&f.policy, "policy", "", "with --dev, an unsigned policy `DIR`, which is followed as it changes (default: every tool needs approval)")
	flags.Uint64Var(&f.budget, "budget", 0, fmt.Sprintf("with --dev, the `TOTAL` that calls may ever cost (default: the last given, or %d)", launch.DefaultBudget))
	flags.StringVar(&f.service, "service", "", "have the service at `URL` decide, through its calls API")
	flags.StringVarP(&f.configFile, "config", "c", "", "decide on the store and policy in a service's config `FILE`")
	flags.StringVar(&f.listen, "listen", "", "serve the reviewer pages at `HOST:PORT` (default: DIR's own address with --dev, else link to the service)")
	flags.StringVar(&f.http.Listen, "http", "", "serve agents over streamable HTTP at `HOST:PORT`, in place of stdio")
	flags.StringVar(&f.http.PublicURL, "public-url", "", "with --http, the https `URL` at which agents reach it")
	flags.StringArrayVar(&f.http.Issuers, "issuer", nil, "with --http, the `URL` of an issuer of agents' tokens, to name to clients (repeatable)")
	flags.StringArrayVar(&f.agents, "agent", nil, "with --dev and --http, the `NAME` of a further agent, whose token goes to DIR/NAME.token (repeatable)")
	flags.StringVar(&f.Mission, "mission", "", "the `ID` of a mission that an owner has made (required without --dev)")
	flags.StringVar(&f.Grant, "grant", "", "the `ID` of the only grant to draw on (default: any of the agent's that covers the call)")
	flags.DurationVar(&f.Timeout, "timeout", gate.DefaultTimeout, "the `DURATION` that a tool may run before its outcome is unknown")
	flags.DurationVar(&f.Wait, "wait", 0, "the `DURATION` that a call waits for approval, going on if it comes (default: refuse at once)")
	flags.BoolVar(&f.Prompts, "prompts", false, "let prompts through, with nothing decided or recorded")
	flags.BoolVar(&f.Resources, "resources", false, "let resources through, with nothing decided or recorded")
	f.upstream.addTo(cmd)
	cmd.AddCommand(newMCPInitCommand())
	return cmd
}

func (f *mcpFlags) complete(cmd *cobra.Command, args []string) (err error) {
	if f.Servers, _, err = f.upstream.servers(cmd, args); err != nil {
		return err
	}
	f.Logger = zerolog.New(cmd.ErrOrStderr()).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	f.Token = os.Getenv(launch.TokenVariable)
	if f.http.Listen != "" {
		f.HTTP = &f.http
	}
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	switch ways := slices.DeleteFunc([]bool{f.dev, f.service != "", f.configFile != ""}, func(way bool) bool { return !way }); {
	case len(ways) != 1:
		return usagef("give either --dev --dir DIR, or --config FILE for a signed policy, or --service URL")
	case f.Timeout <= 0:
		return usagef("--timeout must be positive")
	case f.Wait < 0:
		return usagef("--wait cannot be negative")
	case f.HTTP == nil && given("public-url", "issuer", "agent"):
		return usagef("--public-url, --issuer and --agent need --http")
	case f.dev && f.dir == "":
		return usagef("--dev needs --dir DIR")
	case f.dev && given("public-url", "issuer"):
		return usagef("a development gate serves only this machine, so it takes no --public-url or --issuer")
	case f.dev:
		f.Dev = &launch.Dev{Dir: fromHome(f.dir), Listen: f.listen, PolicyDir: fromHome(f.policy), Agents: f.agents}
		if isTerminal(cmd.ErrOrStderr()) {
			f.Dev.Terminal = cmd.ErrOrStderr()
		}
		if given("budget") {
			f.Dev.Budget = new(finite.Q(f.budget))
		}
	case given("dir", "policy", "budget", "agent"):
		return usagef("--dir, --policy, --budget and --agent need --dev")
	case f.configFile != "":
		f.Service = &launch.Service{ConfigFile: fromHome(f.configFile), Listen: f.listen}
	case given("listen"):
		return usagef("with --service the pages are the service's own, so leave out --listen")
	default:
		f.Remote = &launch.Remote{URL: f.service, HostToken: os.Getenv(launch.HostTokenVariable)}
	}
	return nil
}
