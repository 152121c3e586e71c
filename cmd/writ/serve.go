package main

import (
	"log/slog"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/plugin"
	"github.com/writ/writ/engine/server/dev"
)

func newServeCommand() *cobra.Command {
	var (
		development          bool
		configFile, logLevel string
		config               dev.Config
	)
	cmd := &cobra.Command{
		Use:   "serve (-c CONFIG | --dev --dir DIR)",
		Short: "Run the HTTP API and the reviewer pages",
		Long: `Run the HTTP API and the reviewer pages. GET /v1/openapi.json describes the API.

CONFIG is an OPA config file with a plugins.writ section, which needs a database, a signed
bundle with a trusted key, and a way to authenticate callers. In it, ${NAME} stands for that
environment variable, and paths are relative to the working directory. Restart to apply a
change; bundles and TLS certificates are followed without one.

--dev needs none of that. It listens on loopback, keeps SQLite in DIR, and follows an unsigned
policy as you edit it. It writes its URL to DIR/dev.json, with a token each for owner, reviewer,
agent and host. Whoever can read DIR can approve anything, and that includes an agent with a
shell under your account. To replace the tokens, stop every server and delete DIR/tokens.json.

Logs are lines of JSON on standard error. On SIGINT or SIGTERM it gives requests 20 seconds to
finish, and exits with 0. It exits with 2 if it cannot start.`,
		Example: "  writ serve --dev --dir .writ\n  writ serve -c config.yaml",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
			level, known := levels[logLevel]
			switch given := cmd.Flags().Changed; {
			case !known:
				return usagef("--log-level is %q; it must be debug, info, warn or error", logLevel)
			case development == (configFile != ""):
				return usagef("give either -c CONFIG, with a trusted key and a way to authenticate callers, or --dev --dir DIR")
			case !development && (given("dir") || given("policy") || given("listen")):
				return usagef("--dir, --policy and --listen go with --dev; a config file has database, bundle and listen")
			case !development:
				return plugin.Serve(cmd.Context(), configFile, cmd.ErrOrStderr(), level)
			case config.Dir == "":
				return usagef("--dev needs --dir DIR, for its database and tokens")
			}
			least, _ := zerolog.ParseLevel(logLevel)
			config.Terminal, config.Logger = cmd.ErrOrStderr(), zerolog.New(cmd.ErrOrStderr()).Level(least).With().Timestamp().Logger()
			server, err := dev.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			select {
			case <-cmd.Context().Done():
			case <-server.Done():
			}
			return server.Close()
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&configFile, "config", "c", "", "the config `FILE`, in YAML or JSON")
	flags.BoolVar(&development, "dev", false, "run for development, with no config")
	flags.StringVar(&config.Dir, "dir", "", "with --dev, the `DIR` for the store and dev.json; it is made private")
	flags.StringVar(&config.PolicyDir, "policy", "", "with --dev, a policy `DIR` to follow (default: the shipped policy)")
	flags.StringVar(&config.Listen, "listen", dev.DefaultListen, "with --dev, the loopback `HOST:PORT` to listen on; port 0 picks a free one")
	flags.StringVar(&logLevel, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error; debug adds each journal entry")
	return cmd
}
