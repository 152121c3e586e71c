package main

import (
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/local"
)

func newStopCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "stop --dir DIR",
		Short: "End the background service of a development directory",
		Long: `End the background service that an MCP gate or a hook has started for a development directory.
Left alone, it ends within a minute of its last use, unless a request is pending. Its log is
DIR/service.log.

Pending requests are kept. The service starts again, at the same address, when it is next
needed. It exits with 0 even if none was running.`,
		Example: `  writ stop --dir ~/.writ`,
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return usagef("name the directory with --dir DIR")
			}
			ran, err := local.Stop(cmd.Context(), fromHome(dir))
			if err != nil {
				return err
			}
			if ran {
				return printLinef(cmd, "Stopped the service of %s.", dir)
			}
			return printLinef(cmd, "No background service runs for %s.", dir)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the development `DIR`")
	return cmd
}
