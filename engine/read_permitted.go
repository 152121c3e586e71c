package engine

import (
	"cmp"
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// An Intent is something that a principal might do in a mission. The zero value is to read the mission.
type Intent struct {
	// Command is one that steers the mission: any but an admit, retry or dispatch.
	Command finite.Command
	// Without a command, Type is TypeRead, which is the default, or TypeClearFact.
	Type string
	// RequestID or OperationID is what would be read.
	RequestID, OperationID string
}

// Permitted reports which intents the policy allows a principal now, so that an interface
// can offer only those. It records nothing and permits nothing, and the core may still refuse.
func (e *Engine) Permitted(ctx context.Context, who Principal, mission string, intents ...Intent) ([]bool, error) {
	permitted := make([]bool, len(intents))
	err := e.read(ctx, who, mission, nil, func(t *turn) error {
		for i, intent := range intents {
			entry, err := t.entryOf(who, intent)
			if err == nil {
				permitted[i], err = t.allows(entry)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return permitted, nil
}

func (t *turn) entryOf(who Principal, intent Intent) (*Entry, error) {
	entry := t.newEntry(who, cmp.Or(intent.Type, TypeRead))
	switch {
	case entry.Type != TypeRead && entry.Type != TypeClearFact:
		return nil, model.Refuse(finite.ErrInvalidRecord, "an intent's type is %.40q; it must be read or clearFact", entry.Type)
	case intent.Command == nil:
		entry.RequestID, entry.OperationID = intent.RequestID, intent.OperationID
		return entry, nil
	case finite.VerdictOf(intent.Command) != nil:
		return nil, model.Refuse(finite.ErrInvalidRecord, "a command of type %s is no intent; use a dry run", intent.Command.Type())
	}
	in, err := t.e.receiveCommand(t.ctx, who, t.Mission, intent.Command)
	if err != nil {
		return nil, err
	}
	if err := t.setCommand(entry, in); err != nil {
		return nil, model.AsRefusal(err)
	}
	return entry, nil
}
