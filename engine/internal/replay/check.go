package replay

import (
	"errors"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
)

func wellFormed(e *model.Entry) bool {
	switch {
	case (e.Kind == model.RefusalEntry) != (e.Refusal != nil), (e.Kind == model.ErasureEntry) != (len(e.Erases) > 0):
		return false
	case e.Excerpt != nil:
		return e.Kind == model.RefusalEntry
	case e.Kind == model.MissionEntry || e.Type == model.TypeCreateMission:
		return e.Contract != nil && e.Type == model.TypeCreateMission && (e.Kind == model.MissionEntry || e.Kind == model.RefusalEntry)
	case e.Kind == model.CommandEntry:
		return e.Parsed != nil && e.Parsed.Type() == e.Type && e.Request == nil && hasValidVia(e)
	}
	return e.Type != model.TypePropose || e.Parsed != nil
}

func hasValidVia(e *model.Entry) bool {
	switch e.Via {
	case "":
		return true
	case model.ViaBegin:
		return e.Format == model.Format && (e.Type == "admit" || e.Type == "retry")
	case model.ViaFinish, model.ViaRequester, model.ViaLapse:
		return e.Format == model.Format && e.Type == "settle"
	case model.ViaStanding:
		return e.Format == model.Format && e.Type == model.TypeApprove && e.RequestID == ""
	case model.ViaRestore:
		set, ok := e.Parsed.(*finite.SetMissionState)
		return e.Format == model.Format && ok && set.State == finite.Suspended && e.Restore != ""
	default:
		return e.Via == model.ViaMigration && e.Type == "amendMission"
	}
}

// check applies the rules that the engine applied, and returns the changes of an accepted command.
func check(v *state.View, entry *model.Entry) (*finite.Changes, error) {
	switch {
	case len(entry.Cleared) > 0 && (entry.Type != model.TypeClearFact || !entry.Permitted()):
		return nil, invalidEntry("it clears facts without a permit")
	case !entry.MemoryReplaced && !v.HasOwnMemory(entry):
		return nil, invalidEntry("its charges or facts are not those of its command")
	case entry.Kind != model.CommandEntry && entry.Kind != model.AnswerEntry && entry.Kind != model.RetractionEntry && entry.Kind != model.RequestEntry:
		return nil, nil
	}
	if entry.Kind != model.RequestEntry && !entry.Permitted() && !needsNoPermit(v, entry) {
		return nil, invalidEntry("it was accepted without a permit")
	}
	if err := checkKeys(v, entry); err != nil || entry.Kind != model.CommandEntry {
		return nil, err
	}
	changes, err := v.Check(entry)
	if core, ok := errors.AsType[*finite.Refusal](err); ok {
		return nil, invalidEntry("the core refuses its command: %v", core)
	} else if err != nil {
		return nil, invalidEntry("the engine refuses its command: %v", err)
	}
	return changes, nil
}

// needsNoPermit reports whether the engine makes this command by itself. Its own rules then tie it to earlier entries.
func needsNoPermit(v *state.View, entry *model.Entry) bool {
	switch c := entry.Parsed.(type) {
	case *finite.Settle:
		return entry.Via == model.ViaLapse
	case *finite.SetMissionState:
		return entry.Via == model.ViaRestore
	case *finite.AmendMission:
		if entry.Via == model.ViaMigration {
			return v.Head.Format < model.Format && len(c.Actions)+len(c.Resources) == 0 && c.Deadline == nil && !v.Contract.Budget.Less(*c.Budget)
		}
	case *finite.Approve, *finite.IssueGrant, *finite.ActivatePlan:
	default:
		return false
	}
	return entry.Kind == model.CommandEntry && (entry.RequestID != "" || entry.Via == model.ViaStanding)
}

// checkKeys compares an entry's payload and identity keys with its content. An entry of format 1 has none, and is given them.
func checkKeys(v *state.View, entry *model.Entry) error {
	// The admit that follows a covered call's approval has the payload, and must have the same key.
	if entry.Erased || entry.Via == model.ViaStanding {
		return nil
	}
	derived := *entry
	if entry.PayloadAt == 0 {
		derived.PayloadKey = ""
		if r := entry.Request; r != nil && r.Action != nil && r.Fingerprint != r.Action.Fingerprint() {
			return invalidEntry("its fingerprint is not its action's")
		}
	}
	if v.SetKeys(&derived); entry.Format < model.Format {
		entry.PayloadKey = derived.PayloadKey
	}
	// A request has the identity of the refusal that follows it.
	if derived.PayloadKey != entry.PayloadKey || derived.IdentityKey != entry.IdentityKey && entry.Request == nil {
		return invalidEntry("its keys are not those of its action")
	}
	return nil
}
