package policy

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/writ/writ/engine/policy/internal/explain"
)

// minTestTimeLimit is the least time that a test gets: it may make many decisions, under a tracer.
const minTestTimeLimit = 30 * time.Second

// A Report is the outcome of a bundle's Rego tests.
type Report struct {
	// Policy is the bundle, loaded.
	Policy *Policy
	// Tests are in the order of their files and lines.
	Tests []TestResult
	// Coverage is the percentage of the lines outside test files that some test ran.
	Coverage  float64
	Uncovered []LineRange
	// Warnings are those of [checks.Set.Warnings], with their files and lines. They fail no test.
	Warnings []*Error
}

// A TestResult is the outcome of one test_ rule.
type TestResult struct {
	Package, Name string
	File          string
	Line          int
	// Failed is set if the test was not true, or has an Err.
	Failed  bool
	Skipped bool
	Err     error
	// FailedCases names the cases of a test such as test_x[name] that were not true.
	FailedCases []string
	// Output is what the test printed.
	Output   string
	Duration time.Duration
	// Firings are those of the rules in [Policy.Rules] while the test ran.
	Firings []Firing
}

// A LineRange is some lines of a file, First and Last included.
type LineRange struct {
	File        string
	First, Last int
}

// Passed reports whether no test failed.
func (r *Report) Passed() bool {
	return !slices.ContainsFunc(r.Tests, func(t TestResult) bool { return t.Failed })
}

// Test loads a bundle as [Load] does, and runs its Rego tests as production
// evaluates: with the same built-ins, and failing on a built-in's error. The error
// is for a bundle or a test that does not compile; a failing test is in the report.
// Each test may take 30 seconds, or the policy's time limit if that is longer.
func Test(ctx context.Context, fsys fs.FS, options ...Option) (*Report, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	src, err := readSource(fsys)
	if err != nil {
		return nil, err
	}
	p, err := load(src, config)
	if err != nil {
		return nil, err
	}
	all, production := map[string]*ast.Module{}, map[string]*ast.Module{}
	coverage := cover.New()
	tracer := &explain.TestTracer{Catalog: p.explainer().catalog, IsTest: map[string]bool{}, HostFunctions: config.hostNames(), Next: coverage}
	for _, m := range src.modules {
		all[m.file], tracer.IsTest[m.file] = m.parsed, m.isTest()
		if !m.isTest() {
			production[m.file] = m.parsed
		}
	}
	results, err := tester.NewRunner().
		SetCompiler(newCompiler(config).WithEnablePrintStatements(true)).
		SetStore(p.rego.store).SetModules(all).AddCustomBuiltins(testerBuiltins(config)).
		RaiseBuiltinErrors(true).CapturePrintOutput(true).SetCoverageQueryTracer(tracer).SetParallel(1).
		SetTimeout(max(config.timeLimit, minTestTimeLimit)).
		RunTests(ctx, p.rego.reading)
	if err != nil {
		return nil, regoMistakes("", err).Err()
	}
	report := &Report{Policy: p}
	for _, warning := range p.checks.Warnings() {
		report.Warnings = append(report.Warnings, locateInChecks(src.data, warning))
	}
	// The tracer may be read only once every test has ended.
	var ended []*tester.Result
	for result := range results {
		ended = append(ended, result)
	}
	for _, result := range ended {
		test := newTestResult(result)
		test.Firings = p.testFirings(ctx, tracer.Firings(result.Location))
		report.Tests = append(report.Tests, test)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(report.Tests, func(a, b TestResult) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	report.setCoverage(coverage.Report(production), production)
	return report, nil
}

func testerBuiltins(config config) (all []*tester.Builtin) {
	for _, f := range config.functions() {
		all = append(all, &tester.Builtin{Decl: f.Declaration(), Func: rego.FunctionDyn(&rego.Function{Name: f.Name, Decl: f.Type}, f.Evaluate)})
	}
	for _, g := range guards() {
		function := &rego.Function{Name: g.declaration.Name, Decl: g.declaration.Decl}
		all = append(all, &tester.Builtin{Decl: g.declaration, Func: rego.FunctionDyn(function, rego.BuiltinDyn(g.call))})
	}
	return all
}

func newTestResult(result *tester.Result) TestResult {
	t := TestResult{
		Package: strings.TrimPrefix(result.Package, "data."), Name: result.Name, File: result.Location.File, Line: result.Location.Row,
		Failed: result.Fail || result.Error != nil, Skipped: result.Skip, Err: result.Error,
		Output: string(result.Output), Duration: result.Duration,
	}
	for path, sub := range result.SubResults.Iter {
		if sub.Fail && len(sub.SubResults) == 0 {
			t.FailedCases = append(t.FailedCases, strings.Join(path, "/"))
		}
	}
	slices.Sort(t.FailedCases)
	return t
}

func (r *Report) setCoverage(report cover.Report, production map[string]*ast.Module) {
	covered, missed := 0, 0
	for _, name := range slices.Sorted(maps.Keys(production)) {
		file := report.Files[name]
		if file == nil {
			continue
		}
		covered, missed = covered+file.CoveredLines, missed+file.NotCoveredLines
		for _, lines := range file.NotCovered {
			if n := len(r.Uncovered); n > 0 && r.Uncovered[n-1].File == name && lines.Start.Row <= r.Uncovered[n-1].Last+1 {
				r.Uncovered[n-1].Last = max(r.Uncovered[n-1].Last, lines.End.Row)
			} else {
				r.Uncovered = append(r.Uncovered, LineRange{name, lines.Start.Row, lines.End.Row})
			}
		}
	}
	r.Coverage = 100 * float64(covered) / float64(max(covered+missed, 1))
}
