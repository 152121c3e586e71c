package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/authoring"
	"github.com/writ/writ/engine/policy"
)

func newTestCommand() *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "test DIR",
		Short: "Run a policy's Rego tests and scenarios",
		Long: `Load the policy in DIR as production does, run its Rego tests, and play every JSON and YAML file
under DIR/scenarios. writ run --help describes those files. Give each a folder of its own, since
the stock opa cannot load two from one.

Each of your rules must refuse or ask in some test, since a rule with a mistake in it often just
never fires. For each one that does not, it prints a test to start from. It also lists the lines
that no Rego test ran. It warns of a check that probably permits more than you meant, and if
DIR/writ/shipped differs from this release's.

It exits with 1 if a test fails or a rule never fires, and with 2 if something does not load.`,
		Example: `  writ test policy`,
		Args:    arguments("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return testPolicy(cmd, args[0], verbose)
		},
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also list what passed, and the rules that make decisions slower")
	return cmd
}

// testPolicy tests the policy in dir and prints the outcome. It returns nil only if everything passed.
func testPolicy(cmd *cobra.Command, dir string, verbose bool) error {
	report, err := authoring.Test(cmd.Context(), dir)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		cmd.PrintErrf("warning: %s\n", indented(warning, "  "))
	}
	out := testPrinter{printer: newPrinter(cmd.OutOrStdout()), dir: dir, verbose: verbose}
	tests, cases := out.regoTests(report.Rego.Tests), out.cases(report.Cases)
	out.coverage(report.Rego)
	out.unfired(report.Unfired, tests.failed+cases.failed > 0)
	out.linef("Rego tests: %s", tests)
	out.linef("Scenarios:  %s", cases)
	out.linef("Your rules: %s", firedTally(report))
	out.linef("Coverage:   %.1f%% of the Rego's lines, by its tests", report.Rego.Coverage)
	if !report.Passed() {
		fmt.Fprintln(out, out.paint(alarm, "FAIL"))
		out.Flush()
		return exitStatus(exitNo)
	}
	if len(report.Rego.Tests)+len(report.Cases) > 0 {
		fmt.Fprintln(out, out.paint(green, "PASS"))
	}
	return out.Flush()
}

type testPrinter struct {
	printer
	dir     string
	verbose bool
}

type testTally struct{ passed, failed, skipped int }

func (t testTally) String() string {
	if t == (testTally{}) {
		return "none"
	}
	text := fmt.Sprintf("%d passed", t.passed)
	if t.failed > 0 {
		text += fmt.Sprintf(", %d failed", t.failed)
	}
	if t.skipped > 0 {
		text += fmt.Sprintf(", %d skipped", t.skipped)
	}
	return text
}

func (p testPrinter) regoTests(tests []policy.TestResult) (tally testTally) {
	for _, test := range tests {
		name := fmt.Sprintf("%s:%d: %s.%s", filepath.Join(p.dir, test.File), test.Line, test.Package, test.Name)
		switch {
		case test.Failed:
			tally.failed++
			p.linef("FAIL %s", name)
		case test.Skipped:
			tally.skipped++
			p.linef("skip %s", name)
		default:
			if tally.passed++; !p.verbose {
				continue
			}
			p.linef("ok   %s", name)
		}
		if test.Err != nil {
			p.linef("    %v", test.Err)
		}
		for _, failed := range test.FailedCases {
			p.linef("    fails for %s", failed)
		}
		for line := range strings.Lines(test.Output) {
			p.linef("    %s", strings.TrimSuffix(line, "\n"))
		}
	}
	return tally
}

func (p testPrinter) cases(cases []authoring.CaseResult) (tally testTally) {
	for _, c := range cases {
		if len(c.Failures) > 0 {
			tally.failed++
		} else if tally.passed++; p.verbose {
			p.linef("ok   %s:%d: %s", c.Case.Position.File, c.Case.Position.Line, c.Case.Name)
		}
		for _, failure := range c.Failures {
			fmt.Fprint(p, "FAIL ")
			printMismatches(p.printer, failure)
			explanationPrinter{p.printer, p.dir, "    "}.prints(failure.Explanations)
		}
	}
	return tally
}

func firedTally(report *authoring.Report) string {
	switch {
	case len(report.Unfired) > 0:
		return fmt.Sprintf("%d fired, %d never did", report.Fired, len(report.Unfired))
	case report.Fired > 0:
		return fmt.Sprintf("%d fired", report.Fired)
	}
	return "none"
}

// unfired offers no draft while a test fails: the rule may be what is wrong, and a draft made from it would pass.
func (p testPrinter) unfired(rules []authoring.UnfiredRule, testsFail bool) {
	for _, rule := range rules {
		p.linef("FAIL %s", explanationPrinter{dir: p.dir}.title(rule.Rule))
		switch rule.Kind {
		case "helper", "decision":
			p.linef("    No test makes this branch hold, so a slip in it would go unnoticed.")
		case "fact":
			p.linef("    No test sets this fact here, so a slip in its condition would go unnoticed.")
		default:
			p.linef("    No test makes this rule fire, so a slip in it would go unnoticed.")
		}
		for _, note := range rule.Discounted {
			p.linef("    Not counted: %s", note)
		}
		if testsFail {
			continue
		}
		p.linef("    Start from this, in %s, and change it to what the rule is meant to stop:", filepath.Join(p.dir, rule.DraftFile))
		fmt.Fprintln(p)
		for line := range strings.Lines(rule.Draft) {
			p.linef("%s", strings.TrimRight("      "+strings.ReplaceAll(line, "\t", "  "), " \n"))
		}
		fmt.Fprintln(p)
	}
	if len(rules) > 0 {
		p.linef("To see where a rule stops: writ run SCENARIO --policy %s --explain", p.dir)
	}
}

func (p testPrinter) coverage(report *policy.Report) {
	if len(report.Tests) > 0 {
		for _, lines := range report.Uncovered {
			span := fmt.Sprint(lines.First)
			if lines.Last > lines.First {
				span += fmt.Sprint("-", lines.Last)
			}
			p.linef("not run by a Rego test: %s:%s", filepath.Join(p.dir, lines.File), span)
		}
	}
	if p.verbose {
		for _, cost := range report.Policy.MemoCosts() {
			p.linef("slower: %s:%d: %s", filepath.Join(p.dir, cost.File), cost.Line, cost.Reason)
		}
	}
}
