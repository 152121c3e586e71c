package engine

import (
	"cmp"
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/ram"
	"github.com/writ/writ/engine/internal/ratelimit"
)

// An input is a command or a call as a caller sent it. It is parsed before it joins the
// queue, where the contract is not yet known, so fractions are allowed at first.
type input struct {
	command finite.Command
	// call holds a call's settings that an admit has no field for.
	call Call
	err  error
	// withoutFractions returns the fault, if any, under a contract that allows none.
	// It is nil if that cannot change the result.
	withoutFractions func() error
	// data is the text, if there was any.
	data []byte
}

// receiveCommand is [Engine.receive] for a command built in Go, which is written out so that one parser checks all commands.
func (e *Engine) receiveCommand(ctx context.Context, who Principal, mission string, command finite.Command) (input, error) {
	data, err := finite.MarshalCommand(command)
	if err != nil {
		return input{err: err}, nil //nolint:nilerr // The fault is the input's, and goes on record.
	}
	return e.receive(ctx, who, mission, data, parseCommand)
}

func (e *Engine) receive(ctx context.Context, who Principal, mission string, data []byte, parse func([]byte) input) (input, error) {
	weight := 0
	if len(data) <= finite.MaxInputBytes {
		weight = finite.Weight(data)
	}
	in, err := e.parseWithinLimits(ctx, who, mission, len(data), weight, func() input { return parse(data) })
	if in.err != nil || in.withoutFractions != nil {
		in.data = data
	}
	return in, err
}

// parseWithinLimits runs parse. Large input is refused unparsed where that is possible, and otherwise waits for
// memory.
func (e *Engine) parseWithinLimits(ctx context.Context, who Principal, mission string, size, weight int, parse func() input) (in input, err error) {
	switch {
	case size <= MaxRefusedBytes && weight <= ram.Light:
		return parse(), nil
	case !who.MayEnter(mission):
		return input{err: model.OutsideMissions(who, mission)}, nil
	case size > finite.MaxInputBytes:
		return input{err: model.Refuse(finite.ErrInputLimit, "the input is over the limit of %d bytes", finite.MaxInputBytes)}, nil
	case e.limiter.Exhausted(who):
		return in, e.limiter.Note(who, mission, ratelimit.Refusal())
	}
	err = e.withDecodeBudget(ctx, weight, func() {
		if in = parse(); weight <= ram.Light {
			return
		}
		if admit, ok := in.command.(*finite.Admit); ok {
			admit.Action = model.Packed(admit.Action)
		}
		if in.withoutFractions != nil {
			fault := in.withoutFractions()
			in.withoutFractions = func() error { return fault }
		}
	})
	return in, err
}

func parseCommand(data []byte) input {
	const options = finite.VerdictOptional | finite.AllowAmendments
	withoutFractions := func() error {
		_, err := finite.ParseCommand(data, options)
		return err
	}
	command, err := finite.ParseCommand(data, options|finite.AllowFractions)
	if err != nil {
		return input{err: err, withoutFractions: withoutFractions}
	}
	model.SetAuthorization(command, nil, finite.Verdict{})
	if admit, ok := command.(*finite.Admit); ok {
		return admitInput(admit, withoutFractions)
	}
	return input{command: command}
}

func admitInput(admit *finite.Admit, withoutFractions func() error) input {
	switch scan := scanPayload(&admit.Action); {
	case scan.err != nil:
		return input{err: scan.err}
	case scan.fraction:
		return input{command: admit, withoutFractions: withoutFractions}
	}
	return input{command: admit}
}

// setCommand gives the entry the input's command. If the input is not valid under this contract, it gives the
// entry an excerpt instead and returns the fault.
func (t *turn) setCommand(entry *Entry, in input) error {
	err := in.err
	if in.withoutFractions != nil && t.Contract.ParseOptions()&finite.AllowFractions == 0 {
		err = cmp.Or(in.withoutFractions(), err)
	}
	if err == nil {
		entry.Type, entry.Parsed = in.command.Type(), in.command
		return nil
	}
	// Input past the size limit may not be whole.
	if len(in.data) > 0 && len(in.data) <= finite.MaxInputBytes {
		entry.Excerpt = model.ExcerptOf(in.data)
	}
	if !entry.Principal.MayEnter(t.Mission) {
		return model.OutsideMissions(entry.Principal, t.Mission)
	}
	return err
}
