// Package authoring starts and tests a policy's source directory.
//
// The directory is a bundle source, as package policy loads it, with scenarios
// in the folder "scenarios". A release leaves those out. [Init] writes a new one,
// and [Test] is what `writ test` runs.
//
// # Every rule must fire
//
// A rule with a typo in it, such as a misspelt role, refuses nothing and says nothing. So a report fails
// until each of the author's rules fires in some test. In a scenario, the step must pass, and:
//
//   - for a deny body or a CEL rule, expect AUTHORITY_DENIED, where the permissions and the schema
//     would not refuse anyway;
//   - for a limit, expect LIMIT_REACHED;
//   - for an approvals body, or a CEL rule or limit with else, expect APPROVAL_REQUIRED;
//   - for a remember with when, set the fact;
//   - for each body and else of a helper that those use, unless under not, make it hold. The same goes for
//     each conditional branch of a decision of the author's own design, and for all its helpers.
//
// An error is not a firing. A rule that reads now needs a step whose clock is set to 2001 or later.
// A Rego rule also counts in a passing Rego test that replaces no data, rule or built-in but the host's.
// That test's input may be partial, but must be one that could occur: with the right types, listed
// capabilities and resources, and roles that the permissions or a scenario have.
package authoring

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
)

const scenarioFolder = "scenarios"

// A Report is the outcome of a policy's tests.
type Report struct {
	Rego  *policy.Report
	Cases []CaseResult
	// Unfired lists the author's rules that no test shows to fire, and Fired counts those that one does.
	Unfired []UnfiredRule
	Fired   int
	// Warnings are about outdated shipped rules, scenarios that would trouble the stock opa, and checks that
	// probably permit too much.
	Warnings []string
}

// A CaseResult is the outcome of one scenario case.
type CaseResult struct {
	Case *scenario.Case
	// Failures are the results that the case did not expect.
	Failures []scenario.Result
}

// Passed reports whether no Rego test and no case failed, and every rule fired.
func (r *Report) Passed() bool {
	return r.Rego.Passed() && len(r.Unfired) == 0 && !slices.ContainsFunc(r.Cases, func(c CaseResult) bool { return len(c.Failures) > 0 })
}

// Test loads the policy in dir, runs its Rego tests, and plays every JSON and YAML
// file under dir/scenarios against it, all as production evaluates. The error is
// for a policy or a scenario that does not load; a failing test, or a rule that
// no test makes fire, is in the report.
func Test(ctx context.Context, dir string, options ...policy.Option) (*Report, error) {
	// LoadDir comes first because its errors name files by their whole path.
	if _, err := policy.LoadDir(dir, options...); err != nil {
		return nil, err
	}
	files, err := scenarioFiles(filepath.Join(dir, scenarioFolder))
	if err != nil {
		return nil, err
	}
	report := &Report{Warnings: append(shippedWarnings(dir), sharedFolderWarnings(files)...)}
	for _, file := range files {
		cases, err := scenario.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, c := range cases {
			report.Cases = append(report.Cases, CaseResult{Case: c})
		}
	}
	if report.Rego, err = policy.Test(ctx, os.DirFS(dir), options...); err != nil {
		return nil, err
	}
	for _, warning := range report.Rego.Warnings {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s:%d: %s", filepath.Join(dir, warning.File), warning.Line, warning.Cause))
	}
	seen, roles := newCoverage(), map[string]bool{}
	for i, c := range report.Cases {
		if err := report.Cases[i].play(ctx, scenario.Player{Authorizer: report.Rego.Policy, Explain: true}, seen); err != nil {
			return nil, err
		}
		for _, role := range c.Case.Roles() {
			roles[role] = true
		}
	}
	for _, test := range report.Rego.Tests {
		seen.addTest(dir, test, roles)
	}
	report.Unfired, report.Fired = seen.unfired(report.Rego.Policy.Rules())
	return report, nil
}

func (c *CaseResult) play(ctx context.Context, player scenario.Player, seen *coverage) error {
	return player.Play(ctx, c.Case, func(result scenario.Result) error {
		seen.addStep(result)
		if len(result.Mismatches) > 0 {
			c.Failures = append(c.Failures, result)
		}
		return nil
	})
}

// scenarioFiles lists the JSON and YAML files under dir. It follows links: loading the policy has already
// refused any loop.
func scenarioFiles(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			inside, err := scenarioFiles(path)
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		} else if slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
			files = append(files, path)
		}
	}
	return files, nil
}

// sharedFolderWarnings finds scenarios that the stock opa cannot load together: it takes each
// for the data of its folder, and cannot merge a list with anything.
func sharedFolderWarnings(files []string) (warnings []string) {
	within := map[string]int{}
	for _, file := range files {
		for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			within[dir]++
		}
	}
	for _, file := range files {
		if within[filepath.Dir(file)] > 1 {
			warnings = append(warnings, fmt.Sprintf("%s shares its folder with another scenario, which the stock `opa test` cannot load; "+
				"give it a folder of its own, as in %s/NAME/scenario.yaml", file, scenarioFolder))
		}
	}
	return warnings
}
