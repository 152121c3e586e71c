package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ/writ/builtins"
)

const (
	// problemsTimeLimit is generous because data.writ.problems reads all the data, once.
	problemsTimeLimit = 2 * time.Minute

	// maxAbandoned is how many evaluations may still be running past their time
	// limit, inside a built-in, before new ones are refused.
	maxAbandoned = 64
)

var (
	decisionRef = ast.MustParseRef("data.writ.decision")
	problemsRef = ast.MustParseRef("data.writ.problems")
	allowedRef  = ast.MustParseRef("data.writ.shipped.access.allowed")

	resultVar = ast.Var("result")
)

// An evaluator runs compiled Rego over a private store that nothing writes.
type evaluator struct {
	compiler  *ast.Compiler
	store     storage.Store
	reading   storage.Transaction
	functions map[string]*topdown.Builtin
	timeLimit time.Duration
	abandoned atomic.Int32
}

// newCompiler leaves out annotated schemas, which could loosen Writ's or fetch others.
func newCompiler(config config) *ast.Compiler {
	return ast.NewCompiler().
		WithCapabilities(capabilities(config.functions())).
		WithUseTypeCheckAnnotations(false).
		WithStageAfterID(ast.StageCheckDeprecatedBuiltins, ast.CompilerStageDefinition{Name: "GuardZones", MetricName: "guard_zones", Stage: guardZones}).
		SetErrorLimit(0)
}

func newEvaluator(modules map[string]*ast.Module, data *document, config config) (*evaluator, error) {
	ctx := context.Background()
	e := &evaluator{store: inmem.NewFromASTObject(data.value()), functions: map[string]*topdown.Builtin{}, timeLimit: config.timeLimit}
	var err error
	if e.reading, err = e.store.NewTransaction(ctx); err != nil {
		return nil, err
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, inputRoot.schema())
	e.compiler = newCompiler(config).WithSchemas(schemas).WithPathConflictsCheck(storage.NonEmpty(ctx, e.store, e.reading))
	if e.compiler.Compile(modules); e.compiler.Failed() {
		return nil, withRivals(regoMistakes("", e.compiler.Errors), modules).err()
	}
	for _, f := range config.functions() {
		e.functions[f.Name] = &topdown.Builtin{Decl: f.Declaration(), Func: adapt(f)}
	}
	return e, nil
}

func adapt(f builtins.Function) topdown.BuiltinFunc {
	return func(ctx topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		result, err := f.Evaluate(ctx, operands)
		if err != nil {
			failure := &topdown.Error{Code: topdown.BuiltinErr, Message: f.Name + ": " + err.Error(), Location: ctx.Location}
			return topdown.Halt{Err: failure.Wrap(err)}
		}
		return yield(result)
	}
}

func queryFor(ref ast.Ref) ast.Body {
	return ast.NewBody(ast.Equality.Expr(ast.NewTerm(ref), ast.NewTerm(resultVar)))
}

// evaluate answers a plan's query within the time limit. Undefined is nil.
func (e *evaluator) evaluate(ctx context.Context, plan *plan, input *ast.Term) (ast.Value, error) {
	if !plan.prompt {
		return e.evaluateApart(ctx, plan.query, input, e.timeLimit)
	}
	// OPA polls this between steps, and no step of a prompt plan is long.
	stop := &deadline{ctx: ctx, at: time.Now().Add(e.timeLimit)}
	value, err := e.run(ctx, plan.query, input, stop)
	if stop.passed() {
		return nil, stopped(ctx, e.timeLimit)
	}
	return value, err
}

// evaluateApart evaluates on another goroutine, and leaves it behind if it overruns.
func (e *evaluator) evaluateApart(parent context.Context, query ast.Body, input *ast.Term, limit time.Duration) (ast.Value, error) {
	if e.abandoned.Load() >= maxAbandoned {
		return nil, fmt.Errorf("%d earlier evaluations are still stuck in a built-in: %w", maxAbandoned, context.DeadlineExceeded)
	}
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	stop, done := topdown.NewCancel(), make(chan struct{})
	var value ast.Value
	var err error
	go func() {
		defer close(done)
		value, err = e.run(ctx, query, input, stop)
	}()
	select {
	case <-done:
		if ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
		stop.Cancel()
		e.abandoned.Add(1)
		go func() {
			<-done
			e.abandoned.Add(-1)
		}()
	}
	return nil, stopped(parent, limit)
}

func stopped(ctx context.Context, limit time.Duration) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("the policy took longer than its time limit of %v: %w", limit, context.DeadlineExceeded)
}

// A deadline stops an evaluation without a timer, by looking at the clock now and then.
type deadline struct {
	ctx       context.Context
	at        time.Time
	polls     uint
	cancelled bool
}

func (d *deadline) passed() bool { return d.cancelled || d.ctx.Err() != nil || time.Until(d.at) < 0 }

func (d *deadline) Cancel() { d.cancelled = true }

func (d *deadline) Cancelled() bool {
	if d.polls++; d.polls%16 == 0 {
		d.cancelled = d.passed()
	}
	return d.cancelled
}

func (e *evaluator) run(ctx context.Context, query ast.Body, input *ast.Term, stop topdown.Cancel) (value ast.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			value, err = nil, &Error{Cause: "evaluating the policy panicked", wrapped: fmt.Errorf("%v", cause)}
		}
	}()
	err = topdown.NewQuery(query).
		WithCompiler(e.compiler).WithStore(e.store).WithTransaction(e.reading).WithBuiltins(e.functions).
		WithStrictBuiltinErrors(true).WithMetrics(metrics.NoOp()).WithCancel(stop).WithInput(input).
		Iter(ctx, func(result topdown.QueryResult) error {
			value = result[resultVar].Value
			return nil
		})
	if err != nil {
		return nil, withoutValues(err)
	}
	return value, nil
}

// withoutValues rewords an evaluation error, since a built-in's own quotes its arguments.
func withoutValues(err error) error {
	failure, ok := errors.AsType[*topdown.Error](err)
	if !ok {
		return &Error{Cause: "evaluating the policy failed", wrapped: err}
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(failure.Message, guardPrefix), ":")
	mistake := errorAt(failure.Location, "the built-in %s failed", name)
	switch {
	case strings.HasSuffix(failure.Message, errLocalZone.Error()):
		mistake.Cause += ": " + errLocalZone.Error()
	case failure.Code == topdown.TypeErr:
		mistake.Cause += ": an argument has the wrong type"
	case failure.Code == topdown.ConflictErr:
		mistake.Cause = "rules give conflicting values"
	case failure.Code != topdown.BuiltinErr:
		mistake.Cause = failure.Code
	}
	mistake.wrapped = err
	return mistake
}

// problems reports the messages in data.writ.problems. One that starts with a
// JSON Pointer into the data and ": " gets that value's file and line.
func (e *evaluator) problems(program *program, data *document) error {
	rules := program.rulesAt(problemsRef)
	if len(rules) == 0 {
		return nil
	}
	value, err := e.evaluateApart(context.Background(), queryFor(problemsRef), nil, max(e.timeLimit, problemsTimeLimit))
	if err != nil || value == nil {
		return err
	}
	messages, ok := elements(value)
	if !ok {
		return errorAt(rules[0].Location, "data.writ.problems must be a set of messages")
	}
	var found mistakes
	for _, message := range messages[:min(len(messages), maxMistakes+1)] {
		text := message.String()
		if plain, ok := message.Value.(ast.String); ok {
			text = string(plain)
		}
		mistake := errorAt(rules[0].Location, "problem: %s", text)
		if pointer, cause, ok := strings.Cut(text, ": "); ok && strings.HasPrefix(pointer, "/") {
			if located := data.errorAt(slices.Collect(jsontext.Pointer(pointer).Tokens()), cause); located.File != "" {
				mistake = located
			}
		}
		found = append(found, mistake)
	}
	return found.err()
}
