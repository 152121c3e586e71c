package policy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"

	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/input"
	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
	"github.com/writ/writ/engine/policy/internal/strict"
)

// An evaluator runs compiled Rego over a private store that nothing writes.
type evaluator struct {
	compiler  *ast.Compiler
	store     storage.Store
	reading   storage.Transaction
	functions map[string]*topdown.Builtin
	timeLimit time.Duration
}

// newCompiler leaves out annotated schemas, which could loosen Writ's or fetch others.
func newCompiler(config config) *ast.Compiler {
	allowed := capabilities(config.functions())
	for _, g := range guards() {
		allowed.Builtins = append(allowed.Builtins, g.declaration)
	}
	return ast.NewCompiler().
		WithCapabilities(allowed).
		WithUseTypeCheckAnnotations(false).
		WithStageAfterID(ast.StageCheckDeprecatedBuiltins, ast.CompilerStageDefinition{Name: "Guards", MetricName: "guards", Stage: redirectToGuards}).
		SetErrorLimit(0)
}

func newEvaluator(modules map[string]*ast.Module, data *document.Document, config config) (*evaluator, error) {
	ctx := context.Background()
	e := &evaluator{store: inmem.NewFromASTObject(data.Value()), functions: map[string]*topdown.Builtin{}, timeLimit: config.timeLimit}
	var err error
	if e.reading, err = e.store.NewTransaction(ctx); err != nil {
		return nil, err
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, input.Root.Schema())
	e.compiler = newCompiler(config).WithSchemas(schemas).WithPathConflictsCheck(storage.NonEmpty(ctx, e.store, e.reading))
	e.compiler.Compile(modules)
	if e.compiler.Failed() {
		return nil, withConflictingRules(regoMistakes("", e.compiler.Errors), modules).Err()
	}
	for _, f := range config.functions() {
		e.functions[f.Name] = &topdown.Builtin{Decl: f.Declaration(), Func: adapt(f.Name, guardFunction(f))}
	}
	for name, g := range guards() {
		e.functions[g.declaration.Name] = &topdown.Builtin{Decl: g.declaration, Func: adapt(name, g.call)}
	}
	return e, nil
}

// adapt gives a function the form of OPA's built-ins. Its error halts the evaluation.
func adapt(name string, call builtinFunc) topdown.BuiltinFunc {
	return func(ctx topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		result, err := call(ctx, operands)
		if err != nil {
			failure := &topdown.Error{Code: topdown.BuiltinErr, Message: name + ": " + err.Error(), Location: ctx.Location}
			if _, illTyped := errors.AsType[builtins.ErrOperand](err); illTyped {
				failure.Code = topdown.TypeErr
			}
			return topdown.Halt{Err: failure.Wrap(err)}
		}
		if result == nil {
			return nil
		}
		return yield(result)
	}
}

// withTimeLimit does work on the caller's goroutine, and discards its result if the context ended meanwhile.
func withTimeLimit[T any](parent context.Context, limit time.Duration, work func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	result, err := work(ctx)
	switch {
	case parent.Err() != nil:
		return none, parent.Err()
	case ctx.Err() != nil:
		return none, fmt.Errorf("the policy took longer than its time limit of %v: %w", limit, context.DeadlineExceeded)
	}
	return result, err
}

// contextCancel stops OPA once a context is done. OPA asks between steps, and the guards keep each step short.
type contextCancel struct{ ctx context.Context }

func (w contextCancel) Cancelled() bool { return w.ctx.Err() != nil }

// Cancel does nothing, since the context is what cancels.
func (contextCancel) Cancel() {}

// evaluate answers a query within a time limit. Undefined is nil.
func (e *evaluator) evaluate(ctx context.Context, query ast.Body, input *ast.Term, limit time.Duration) (ast.Value, error) {
	return withTimeLimit(ctx, limit, func(ctx context.Context) (ast.Value, error) { return e.run(ctx, query, input) })
}

func (e *evaluator) run(ctx context.Context, query ast.Body, input *ast.Term, adjust ...func(*topdown.Query)) (value ast.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			value, err = nil, &Error{Cause: "evaluating the policy panicked", Wrapped: fmt.Errorf("%v", cause)}
		}
	}()
	q := topdown.NewQuery(query).
		WithCompiler(e.compiler).WithStore(e.store).WithTransaction(e.reading).WithBuiltins(e.functions).
		WithStrictBuiltinErrors(true).WithMetrics(metrics.NoOp()).WithCancel(contextCancel{ctx}).WithInput(input)
	for _, change := range adjust {
		change(q)
	}
	err = q.Iter(ctx, func(result topdown.QueryResult) error {
		value = result[program.ResultVar].Value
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
		return &Error{Cause: "evaluating the policy failed", Wrapped: err}
	}
	name, _, _ := strings.Cut(failure.Message, ":")
	fault := mistake.At(failure.Location, "the built-in %s failed", name)
	mismatch, mismatched := errors.AsType[strict.Mismatch](err)
	switch refusal, refused := errors.AsType[argumentError](err); {
	case mismatched:
		fault.Cause = mismatch.Error()
	case refused:
		fault.Cause += ": " + refusal.Error()
	case failure.Code == topdown.TypeErr:
		fault.Cause += ": an argument has the wrong type"
	case failure.Code == topdown.ConflictErr:
		fault.Cause = "rules give conflicting values"
	case failure.Code != topdown.BuiltinErr:
		fault.Cause = failure.Code
	}
	fault.Wrapped = err
	return fault
}

// A tracerFunc is told of each step of an evaluation.
type tracerFunc func(topdown.Event)

func (tracerFunc) Enabled() bool { return true }

func (tracerFunc) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (w tracerFunc) TraceEvent(event topdown.Event) { w(event) }
