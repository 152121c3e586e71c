package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/builtins"
	"github.com/writ/writ/engine/policy/internal/program"
)

// defaultTimeLimit is how long Rego may take over one decision, and so may the checks.
const defaultTimeLimit = time.Second

// An Option adjusts [Load], [LoadDir] and [Test].
type Option func(*config)

// WithTimeLimit replaces the one second that Rego, and then the checks, may take over a decision.
// The limit must be positive.
func WithTimeLimit(limit time.Duration) Option {
	return func(c *config) { c.timeLimit = limit }
}

// WithBuiltins lets this policy, and no other, call the host's functions.
// A decision that may call one is never remembered. Nothing else can stop such a
// function, so it must return when its context is done.
func WithBuiltins(functions ...builtins.Function) Option {
	return func(c *config) { c.hostFunctions = append(c.hostFunctions, functions...) }
}

// WithoutMemo evaluates the Rego for every decision. It is for benchmarks.
func WithoutMemo() Option {
	return func(c *config) { c.withoutMemo = true }
}

// WithDevelopmentOwner makes each human with the role an owner of every resource,
// listed or not, under the shipped Rego. It is for development servers. It changes
// the policy's revision, and does nothing to a policy with Rego of its own design.
func WithDevelopmentOwner(role string) Option {
	return func(c *config) { c.developmentOwner = role }
}

type config struct {
	timeLimit        time.Duration
	hostFunctions    []builtins.Function
	withoutMemo      bool
	developmentOwner string
}

func configure(options []Option) (config, error) {
	c := config{timeLimit: defaultTimeLimit}
	for _, option := range options {
		option(&c)
	}
	if c.timeLimit <= 0 {
		return c, fmt.Errorf("policy: the time limit is %v, and must be positive", c.timeLimit)
	}
	taken := builtins.All()
	for _, f := range c.hostFunctions {
		if _, err := ast.ParseTerm(f.Name); err != nil || f.Type == nil || f.Type.Result() == nil || f.Call == nil {
			return c, fmt.Errorf("policy: the built-in %q needs a name that Rego can call, a Type with a result, and a Call", f.Name)
		}
		if ast.BuiltinMap[f.Name] != nil || strings.HasPrefix(f.Name, program.GuardPrefix) || hasFunction(taken, f.Name) {
			return c, fmt.Errorf("policy: there is already a built-in named %q", f.Name)
		}
		taken = append(taken, f)
	}
	return c, nil
}

func (c config) functions() []builtins.Function {
	return slices.Concat(builtins.All(), c.hostFunctions)
}

func (c config) hostNames() (names []string) {
	for _, f := range c.hostFunctions {
		names = append(names, f.Name)
	}
	return names
}

func hasFunction(functions []builtins.Function, name string) bool {
	return slices.ContainsFunc(functions, func(f builtins.Function) bool { return f.Name == name })
}
