package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/explain"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/program"
)

// An Explanation says how a policy decided a query. Unlike a decision's reasons, it
// quotes the payload and the policy's data, so it is for the policy's authors and auditors.
type Explanation struct {
	Decision engine.Decision `json:"decision"`
	// Err is the error that Authorize returns, and Error its text.
	Err   error  `json:"-"`
	Error string `json:"error,omitzero"`
	// Evaluations has one for each time that the Rego was asked. To begin a call it is asked about the dispatch too.
	Evaluations []Evaluation `json:"evaluations"`
	// Checks is empty unless the Rego allowed an admit, retry or dispatch, or a settlement that makes facts.
	Checks []Finding `json:"checks,omitempty"`
	// Firings are the rules of [Policy.Rules] that took part in the decision.
	Firings []Firing `json:"-"`
}

// An Evaluation is one question to the Rego.
type Evaluation struct {
	// Command is the input's command.type.
	Command string `json:"command"`
	// Policy is the answer, and empty if the evaluation failed.
	Policy finite.Policy `json:"policy,omitzero"`
	// Rules has the author's deny and approvals rules, the helpers that they ran, and the shipped rules that fired.
	Rules []Finding `json:"rules"`
	// Miscased has Writ's reasons to deny what the Rego allowed: a tool may read some key in another case.
	Miscased []string `json:"miscased,omitempty"`
	Prints   []Print  `json:"prints,omitempty"`
	// Incomplete says why the explanation may lack something.
	Incomplete string `json:"incomplete,omitzero"`
	// Input is the whole input, for `opa eval --input`.
	Input jsontext.Value `json:"input"`
}

type (
	// A Rule is one body of a Rego rule, or one check. It has a Name, File and Line, an ID that is
	// unique in its policy, and a Kind: "deny", "approvals", "decision" or "helper" for Rego, and
	// else that of a [checks.Step]. Shipped is set for the Rego that came with Writ.
	Rule = explain.Rule
	// A Finding is a Rule and its Outcome: "refused", "asked", "held", "failed" or, for Rego that did not
	// fire, "stopped". Reason is what the rule gave. Source is a check's CEL, or the Rego at SourceLine
	// that stopped or failed, and Values has the Source and Value of each operand.
	Finding = explain.Finding
	// A Print is the File, Line and Text of one call of print().
	Print = explain.Print
)

// Explain decides as [Policy.Authorize] does, and then evaluates again to see how, so watching
// cannot change the decision. It takes many times as long, and calls a host's built-ins again.
func (p *Policy) Explain(ctx context.Context, query *engine.Query) *Explanation {
	e := &Explanation{}
	if e.Decision, e.Err = p.authorize(ctx, query, e); e.Err != nil {
		e.Error, e.Firings = e.Err.Error(), nil
	}
	// Approvals are asked for only once everything else has passed.
	e.Firings = slices.DeleteFunc(e.Firings, func(f Firing) bool { return f.Code == engine.ErrApprovalRequired && len(e.Decision.Approvals) == 0 })
	return e
}

// Prints reports whether the Rego calls print(), whose output only [Policy.Explain] gives.
func (p *Policy) Prints() bool { return p.explainer().printing != nil }

// An explainer holds what only explanations need. It is made on first use.
type explainer struct {
	catalog *explain.Catalog
	data    *document.Document
	// printing returns an evaluator that keeps calls of print(). It is nil if there are none.
	printing func() (*evaluator, error)
	// checks holds the Rule of each check by its ID, since finding a line reads the whole file.
	checks sync.Map
}

func lazyExplainer(rego *evaluator, modules map[string]*ast.Module, data *document.Document, config config) func() *explainer {
	return sync.OnceValue(func() *explainer {
		x := &explainer{catalog: explain.NewCatalog(program.New(rego.compiler), modules), data: data}
		printing := sync.OnceValues(func() (*evaluator, error) {
			e := *rego
			e.compiler = newCompiler(config).WithEnablePrintStatements(true)
			e.compiler.Compile(modules)
			if e.compiler.Failed() {
				return nil, regoMistakes("", e.compiler.Errors).Err()
			}
			return &e, nil
		})
		for _, module := range modules {
			ast.WalkRefs(module, func(ref ast.Ref) bool {
				if ref.Equal(ast.Print.Ref()) {
					x.printing = printing
				}
				return false
			})
		}
		return x
	})
}

// tracingSlowdown is how many times the time limit an explanation may take.
const tracingSlowdown = 10

// explainRego adds the evaluation of one command, which gave the verdict or the failure.
func (p *Policy) explainRego(ctx context.Context, e *Explanation, single *engine.Query, decided *verdict, failure error) {
	x, given := p.explainer(), input.Root.Of(single)
	evaluation := Evaluation{Command: single.Type}
	evaluation.Input, _ = Input(single) // An input holds nothing but JSON.
	if failure == nil {
		evaluation.Policy = decided.policy
	}
	defer func() { e.Evaluations = append(e.Evaluations, evaluation) }()
	if errors.Is(failure, context.DeadlineExceeded) {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, tracingSlowdown*p.rego.timeLimit)
	defer cancel()
	var value ast.Value
	value, evaluation.Rules = x.catalog.Trace(p.rego.runner(ctx), given)
	if traced, err := parseVerdict(value); failure == nil && err == nil && traced.policy == finite.Allow && decided.policy != finite.Allow {
		evaluation.Miscased = slices.Clone(decided.reasons)
	}
	if x.printing != nil {
		if printing, err := x.printing(); err != nil {
			evaluation.Incomplete = fmt.Sprintf("the calls of print() do not compile: %v", err)
		} else {
			evaluation.Prints = explain.Prints(printing.runner(ctx), given)
		}
	}
	if ctx.Err() != nil {
		evaluation.Incomplete = "watching the rules took too long"
	}
	if failure == nil {
		e.Firings = append(e.Firings, p.regoFirings(ctx, single, given, &evaluation)...)
	}
}

func (e *evaluator) runner(ctx context.Context) explain.Runner {
	return func(query ast.Body, input *ast.Term, adjust ...func(*topdown.Query)) (ast.Value, error) {
		return e.run(ctx, query, input, adjust...)
	}
}

// explainChecks adds the steps of checks that have just run without an error.
func (p *Policy) explainChecks(ctx context.Context, e *Explanation, query *engine.Query) {
	var steps []checks.Step
	var err error
	if query.Result != nil {
		_, steps, err = p.checks.ExplainLearning(ctx, callOf(query), *query.Result)
	} else {
		_, steps, err = p.checks.Explain(ctx, callOf(query))
	}
	if err != nil {
		e.Evaluations[0].Incomplete = "watching the checks took too long"
	}
	for _, step := range steps {
		finding := Finding{
			Rule: p.explainer().check(step.Kind, step.Name, step.Path), Outcome: explain.Outcome(step.Outcome), Reason: step.Reason, Source: step.Source,
		}
		for _, value := range step.Values {
			finding.Values = append(finding.Values, explain.Value(value))
		}
		e.Checks = append(e.Checks, finding)
		if step.Fired {
			e.Firings = append(e.Firings, checkFiring(finding, query.Now))
		}
	}
}

// check returns the Rule for the check at a path in the checks document.
func (x *explainer) check(kind, name string, path []string) Rule {
	if path == nil {
		return Rule{Kind: kind, Name: name}
	}
	id := strings.Join(path, "\x00")
	if known, ok := x.checks.Load(id); ok {
		return known.(Rule)
	}
	at := x.data.ErrorAt(append([]string{"writ", "checks"}, path...), "")
	rule := Rule{ID: id, Kind: kind, Name: name, File: at.File, Line: at.Line}
	x.checks.Store(id, rule)
	return rule
}
