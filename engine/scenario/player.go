package scenario

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/sqlite"
)

// A Player plays cases.
type Player struct {
	// Authorizer decides the cases that have principals. For one without a contract
	// it must have a Listing method, as those of packages policy and live do.
	Authorizer engine.Authorizer
	// Store is shared by those cases. If it is nil, each gets its own SQLite in memory.
	Store engine.Store
	// WithState puts the whole state in each result, at a cost that grows with the mission.
	WithState bool
	// Explain puts the policy's explanations in each result. Authorizer must then be a *policy.Policy.
	Explain bool
}

// A backend is where a case is played: on the core alone, or on an engine.
type backend interface {
	// open creates the mission, and perform takes a step in it. Their error is usually a refusal.
	open(ctx context.Context, c *Case) (finite.Contract, error)
	perform(ctx context.Context, s *step, now finite.Quantity, result *Result) error
	// parseOptions says how the backend reads a command under a contract.
	parseOptions(contract finite.Contract) finite.ParseOption
	// current follows the mission cheaply; stored reads all of it from where it is kept.
	current(ctx context.Context) (*mirror, error)
	stored(ctx context.Context) (*finite.State, error)
}

// Play reports the result of a case's contract and, if that is accepted, of each
// step. It goes on past a mismatch, and stops if report fails or ctx ends.
func (p Player) Play(ctx context.Context, c *Case, report func(Result) error) error {
	if len(c.principals) == 0 {
		return p.play(ctx, c, &coreBackend{}, report)
	}
	if p.Store == nil {
		own, err := sqlite.Open(ctx, ":memory:")
		if err != nil {
			return err
		}
		defer own.Close()
		p.Store = own
	}
	on, err := newEngineBackend(p, c)
	if err != nil {
		return err
	}
	return p.play(ctx, c, on, report)
}

func (p Player) play(ctx context.Context, c *Case, on backend, report func(Result) error) error {
	opening := Result{Case: c, Step: ContractStep, Position: c.Position, What: "the contract"}
	contract, refusal := on.open(ctx, c)
	switch {
	case contract.MissionID == "":
	case c.contract == nil:
		opening.What = "a mission over all that the policy lists, with a grant for each agent"
	default:
		opening.What = fmt.Sprintf("mission %s, with a budget of %s", word(contract.MissionID), contract.Budget)
		opening.Budgets = []Budget{{Left: contract.Budget, Limit: contract.Budget}}
	}
	if err := opening.checkRefusal(refusal, c.wantCode, c.Position); err != nil {
		return err
	}
	if refusal != nil && p.WithState {
		opening.State = jsontext.Value("null")
	}
	if err := report(opening); err != nil || refusal != nil {
		return err
	}

	var now finite.Quantity
	for i := range c.steps {
		s := &c.steps[i]
		if s.now != nil {
			now = *s.now
		}
		result := Result{Case: c, Step: i, Position: s.position, Who: s.as}
		if err := p.playStep(ctx, on, s, on.parseOptions(contract), now, &result); err != nil {
			return err
		}
		if err := report(result); err != nil {
			return err
		}
	}
	return nil
}

func (p Player) playStep(ctx context.Context, on backend, s *step, options finite.ParseOption, now finite.Quantity, result *Result) error {
	var command finite.Command
	var malformed error
	if s.proposal != nil {
		command, malformed = finite.ParseCommand(s.proposal.command, options)
	} else if s.command != nil {
		command, malformed = finite.ParseCommand(s.command, options)
	}
	// If both the command and the time are malformed, the command is what gets refused.
	outcome := s.badNow
	if s.badNow == nil || malformed != nil {
		outcome = on.perform(ctx, s, now, result)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := result.checkRefusal(outcome, s.wantCode, s.position); err != nil {
		return err
	}

	m, err := on.current(ctx)
	if err != nil {
		return err
	}
	result.What = stepText(s, command)
	result.noteState(m.State, command)
	for _, e := range s.expect {
		difference, err := e.check(m)
		if err != nil {
			return err
		}
		if difference != "" {
			result.mismatch(e.position, difference)
		}
	}
	if !p.WithState {
		return nil
	}
	state, err := on.stored(ctx)
	if err == nil {
		result.State, err = state.MarshalJSON()
	}
	return err
}
