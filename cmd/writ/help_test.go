package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/testkit"
)

func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

func TestHelpFitsATerminalAndItsExamplesParse(t *testing.T) {
	example := regexp.MustCompile(`(?:^|\s)writ ([^|&>#\n]*)`)
	for _, cmd := range withDescendants(newRootCommand()) {
		for line := range strings.Lines(cmd.Long) {
			if utf8.RuneCountInString(line) > 100 {
				t.Errorf("%s: this line of its help is too long: %s", cmd.CommandPath(), line)
			}
		}
		for _, typed := range example.FindAllStringSubmatch(cmd.Example, -1) {
			words := strings.Fields(regexp.MustCompile(`"[^"]*"`).ReplaceAllString(typed[1], "TEXT"))
			named, rest, err := newRootCommand().Find(words)
			if err == nil && !named.DisableFlagParsing {
				if err = named.ParseFlags(rest); err == nil {
					err = named.ValidateArgs(named.Flags().Args())
				}
			}
			if err != nil || named.HasSubCommands() && named.Name() != "mcp" {
				t.Errorf("%s: the example %q is no command: %v", cmd.CommandPath(), typed[1], err)
			}
		}
	}
}

func TestTheHelpOfRunHasEveryKeyOfAScenario(t *testing.T) {
	for _, text := range []string{`[{"?": 1}]`, `[{"steps": [{"?": 1}]}]`, `[{"principals": {"p": {"?": 1}}}]`} {
		_, err := scenario.Parse("s.json", []byte(text))
		_, keys, found := strings.Cut(err.Error(), "use one of ")
		testkit.Equal(t, "the error lists the keys", found, true)
		for key := range strings.SplitSeq(keys, ", ") {
			if !regexp.MustCompile(`\b` + key + `\b`).MatchString(runHelp) {
				t.Errorf("the help lacks the key %q", key)
			}
		}
	}
}

func TestTheScenarioInTheHelpOfRunPasses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "refund.yaml")
	testkit.Check(t, os.WriteFile(file, []byte(regexp.MustCompile(`(?m)^  - name:.*\n(  .*\n)+`).FindString(runHelp)), 0o600))
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs([]string{"run", file})
	testkit.Check(t, root.ExecuteContext(t.Context()))
	testkit.Contains(t, out.String(), "PASS: 3 steps")
}
