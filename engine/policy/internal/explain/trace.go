package explain

import (
	"errors"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/print"

	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A Runner evaluates a query, and returns the value of [program.ResultVar] or nil.
type Runner func(query ast.Body, input *ast.Term, adjust ...func(*topdown.Query)) (ast.Value, error)

// Trace evaluates the decision, and returns its value and what came of the branches.
// Of the shipped ones it lists those that fired or failed, and of the helpers those that ran.
func (c *Catalog) Trace(run Runner, input *ast.Term) (decision ast.Value, findings []Finding) {
	t := &tracer{catalog: c, progress: map[*Branch]*progress{}, end: ast.Equality.Expr(ast.NewTerm(program.ResultVar), ast.BooleanTerm(true))}
	decision, err := run(program.QueryFor(program.DecisionRef), input, t.attach)
	failure, _ := errors.AsType[*mistake.Error](err)
	t.failing = failure != nil

	// OPA's index skips most rules that cannot fire, and an error skips the rest, so each is run alone too.
	failed := map[*Branch]bool{}
	for _, b := range c.Branches {
		if b.Kind == Helper || b.isElse || t.progressOf(b).fired != nil || b.Shipped && !t.failing {
			continue
		}
		t.alone = b
		_, err := run(append(slices.Clip(b.compiled.Body), t.end), input, t.attach, func(q *topdown.Query) { q.WithIndexing(false) })
		own, _ := errors.AsType[*mistake.Error](err)
		failed[b] = own != nil && failure != nil && own.Error() == failure.Error()
	}

	for _, b := range c.Branches {
		finding, progress := Finding{Rule: b.Rule, Outcome: Stopped}, t.progressOf(b)
		at := progress.furthest
		switch {
		case progress.last != nil && (failed[b] || b.spans(failure)):
			finding.Outcome, finding.Reason, at = Failed, failure.Cause, progress.last
		case progress.fired != nil:
			finding.Outcome, finding.Reason, at = outcomeOf[b.Kind], progress.gave, progress.fired
		case at == nil || b.Shipped:
			continue
		}
		if at.statement != nil {
			finding.Source, finding.SourceLine = sourceOf(at.statement), at.statement.Row
		}
		if !b.Shipped {
			finding.Values = at.values(run)
		}
		findings = append(findings, finding)
	}
	return decision, findings
}

var outcomeOf = map[string]Outcome{Deny: Refused, Approvals: Asked, Decision: Held, Helper: Held}

// spans reports whether an error is on one of the branch's lines.
func (b *Branch) spans(failure *mistake.Error) bool {
	last := b.parsed.Body[len(b.parsed.Body)-1].Location
	return failure != nil && failure.File == b.File && b.Line <= failure.Line && failure.Line <= last.Row+strings.Count(string(last.Text), "\n")
}

// A progress records how far the evaluations of a branch have come.
type progress struct {
	furthest, last, fired *snapshot
	gave                  string
}

type tracer struct {
	catalog  *Catalog
	progress map[*Branch]*progress
	// alone is the branch whose body is the query, and end the expression that follows it there.
	alone *Branch
	end   *ast.Expr
	// failing makes it keep the latest snapshot too, since any step may be the one before the error.
	failing bool
}

func (t *tracer) attach(query *topdown.Query) { query.WithQueryTracer(t) }

func (*tracer) Enabled() bool               { return true }
func (*tracer) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (t *tracer) progressOf(b *Branch) *progress {
	if t.progress[b] == nil {
		t.progress[b] = &progress{}
	}
	return t.progress[b]
}

func (t *tracer) TraceEvent(event topdown.Event) {
	switch node := event.Node.(type) {
	case *ast.Rule:
		if event.Op != topdown.ExitOp {
			return
		}
		if b := t.catalog.exprs[node.Body[0]].branch; b != nil {
			t.fire(b, &event)
		}
	case *ast.Expr:
		if at, watched := t.catalog.exprs[node]; event.Op == topdown.EvalOp && watched {
			t.reach(at, &event)
		} else if event.Op == topdown.EvalOp && node == t.end {
			t.fire(t.alone, &event)
		}
	}
}

func (t *tracer) reach(at position, event *topdown.Event) {
	progress := t.progressOf(at.branch)
	further := progress.furthest == nil || at.index > progress.furthest.index
	if !further && !t.failing {
		return
	}
	progress.last = at.branch.snapshotAt(at.index, event)
	if further {
		progress.furthest = progress.last
	}
}

func (t *tracer) fire(b *Branch, event *topdown.Event) {
	progress := t.progressOf(b)
	if progress.fired != nil {
		return
	}
	progress.fired = b.snapshotAt(len(b.compiled.Body), event)
	if b.Kind == Deny || b.Kind == Approvals {
		given := event.Plug(b.compiled.Head.Key)
		if text, ok := given.Value.(ast.String); ok {
			progress.gave = shortened(string(text), maxReasonRunes)
		} else {
			progress.gave = shortened(given.String(), maxReasonRunes)
		}
	}
}

// maxPrints bounds what a print() in a loop adds to one explanation.
const maxPrints = 1000

// Prints returns what evaluating the decision prints. The runner's compiler must keep calls of print().
func Prints(run Runner, input *ast.Term) []Print {
	var all printed
	// What was printed before an error is most wanted, and the decision has its own error.
	_, _ = run(program.QueryFor(program.DecisionRef), input, func(q *topdown.Query) { q.WithPrintHook(&all) })
	return all
}

type printed []Print

func (p *printed) Print(at print.Context, text string) error {
	if len(*p) == maxPrints {
		text = "… and more"
	}
	if len(*p) <= maxPrints {
		*p = append(*p, Print{File: at.Location.File, Line: at.Location.Row, Text: shortened(text, maxPrintRunes)})
	}
	return nil
}
