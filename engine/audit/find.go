package audit

import (
	"context"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// A CallEntry is an entry that is about a call.
type CallEntry struct {
	Mission string `json:"mission"`
	Seq     uint64 `json:"seq"`
	Type    string `json:"type"`
	// Code is empty unless the entry is a refusal.
	Code finite.Code `json:"code,omitzero"`
}

// FindCall returns, in order, the entries about the calls with an id, whether or not they were
// refused. It reads the named missions' journals, or else all of them.
func FindCall(ctx context.Context, store engine.Store, id string, only ...string) (found []CallEntry, _ error) {
	names := journals(ctx, store)
	if len(only) > 0 {
		names = selectMissions(ctx, store, only)
	}
	for mission, err := range unprunedMissions(ctx, store, names) {
		if err != nil {
			return nil, err
		}
		attempts := map[string]bool{}
		err := eachEntry(ctx, store, mission, func(entry *engine.Entry) error {
			if isAbout(entry, id, attempts) {
				found = append(found, CallEntry{Mission: mission, Seq: entry.Seq, Type: entry.Type})
				if entry.Refusal != nil {
					found[len(found)-1].Code = entry.Refusal.Code
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// isAbout also notes the call's attempts, by which later entries name it.
func isAbout(entry *engine.Entry, id string, attempts map[string]bool) bool {
	var operation, attempt string
	switch c := entry.Parsed.(type) {
	case *finite.Admit:
		operation, attempt = c.OperationID, c.AttemptID
	case *finite.Retry:
		operation, attempt = c.OperationID, c.AttemptID
	case *finite.Dispatch:
		return attempts[c.AttemptID]
	case *finite.Settle:
		return attempts[c.AttemptID]
	default:
		return id != "" && entry.Refusal != nil && (entry.OperationID == id || entry.Excerpt != nil && entry.Excerpt.OperationID == id)
	}
	if operation == id && entry.Refusal == nil {
		attempts[attempt] = true
	}
	return operation == id
}

// Missions returns the ids of a store's first missions, up to a limit.
func Missions(ctx context.Context, store engine.Store, limit int) (ids []string, _ error) {
	for name, err := range unprunedMissions(ctx, store, journals(ctx, store)) {
		if err != nil || len(ids) == limit {
			return ids, err
		}
		ids = append(ids, name)
	}
	return ids, nil
}
