package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageError is a mistake on the command line. It is reported with a pointer to the help.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// group returns a command that only holds others. Naming none of them is bad usage.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.PrintErr(cmd.UsageString())
				return exitStatus(exitBadInput)
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usagef("unknown command %q", args[0])
		},
	}
	parent.AddCommand(children...)
	return parent
}

// showSwitchesPlainly makes the help list --json, where pflag writes --json[=true|false].
func showSwitchesPlainly(root *cobra.Command) {
	const values = "[=true|false]"
	cobra.AddTemplateFunc("plainSwitches", strings.NewReplacer(values, strings.Repeat(" ", len(values))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plainSwitches"))
}

// arguments accepts exactly the named arguments. A last name that ends in "..." may repeat,
// and one in brackets may be left out.
func arguments(names ...string) cobra.PositionalArgs {
	repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return usagef("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !repeats:
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// refuseEmptyFlags refuses a flag given an empty value, as from an unset shell
// variable, which would otherwise fall back on the default unnoticed.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		isText := strings.HasPrefix(flag.Value.Type(), "string")
		if isText && slices.Contains(values, "") && flag.Name != "note" && flag.Name != "reason" {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	return err
}

// fromHome expands a leading ~, since MCP clients start commands without a shell.
func fromHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}
