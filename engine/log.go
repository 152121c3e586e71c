package engine

import (
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine/internal/model"
)

// logAndObserve reports a durable entry to the logger and to Config.Observe.
func (e *Engine) logAndObserve(entry *Entry) {
	withEntryFields(e.config.Logger.Info(), entry).Uint64("seq", entry.Seq).Uint64("revision", entry.Revision).Msg("recorded")
	if e.config.Observe == nil {
		return
	}
	defer func() {
		if recover() != nil {
			e.config.Logger.Error().Str("mission", entry.Mission).Msg("Config.Observe panicked")
		}
	}()
	e.config.Observe(entry)
}

func (e *Engine) logFailure(mission string, unwritten []*Entry, calls int, cause error) {
	for _, entry := range unwritten {
		e.logUnwritten(entry)
	}
	e.config.Logger.Error().Err(cause).Str("mission", mission).Str("code", string(ErrStoreUnavailable)).Int("calls", calls).Msg("store failed")
}

func (e *Engine) logUnwritten(entry *Entry) {
	withEntryFields(e.config.Logger.Warn(), entry).Msg("not recorded")
}

// withEntryFields returns the event with an entry's fields. It leaves out reasons, since a policy's may quote the
// payload.
func withEntryFields(event *zerolog.Event, entry *Entry) *zerolog.Event {
	if !event.Enabled() {
		return event
	}
	event.Str("mission", model.BoundText(entry.Mission)).Str("kind", string(entry.Kind)).Str("type", entry.Type).Str("principal", model.BoundText(entry.Principal.ID))
	if entry.Decision != nil {
		event.Str("policyRevision", entry.Decision.Context.PolicyRevision)
	}
	if entry.Refusal != nil {
		event.Str("code", string(entry.Refusal.Code))
	}
	if entry.RequestID != "" {
		event.Str("request", entry.RequestID)
	}
	return event
}
