package scenario

import (
	"context"

	"github.com/writ/writ/engine/finite"
)

// A coreBackend believes each command's verdict, and uses no policy and no store.
type coreBackend struct{ mirror *mirror }

func (c *coreBackend) open(_ context.Context, played *Case) (finite.Contract, error) {
	contract, err := finite.ParseContract(played.contract)
	if err != nil {
		return finite.Contract{}, err
	}
	state, err := finite.NewState(contract)
	if err == nil {
		c.mirror = newMirror(state)
	}
	return contract, err
}

func (c *coreBackend) perform(_ context.Context, s *step, now finite.Quantity, _ *Result) error {
	return c.mirror.apply(s.command, now)
}

func (*coreBackend) parseOptions(contract finite.Contract) finite.ParseOption {
	return contract.ParseOptions()
}

func (c *coreBackend) current(context.Context) (*mirror, error)      { return c.mirror, nil }
func (c *coreBackend) stored(context.Context) (*finite.State, error) { return c.mirror.State, nil }
