package state

import (
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// Pausing a run stops its agent in every run. Otherwise the agent could go on in another.

// checkNoPausedRun refuses a principal who started a run that is paused.
func (v *View) checkNoPausedRun(who string) error {
	if paused := v.participants.value(who).Paused; len(paused) > 0 {
		return pausedRefusal(who, paused[0])
	}
	return nil
}

// checkNotHalted refuses a principal who works in a run that somebody else has paused.
func (v *View) checkNotHalted(entry *model.Entry, who string) error {
	if entry.Format < model.Format {
		return nil
	}
	participant := v.participants.value(who)
	for _, id := range append(slices.Clip(participant.Paused), participant.Joined) {
		if id != "" && v.runs.value(id).Halted {
			return pausedRefusal(who, id)
		}
	}
	return nil
}

// checkMayJoinRun is for an admit in a run that somebody else started.
func (v *View) checkMayJoinRun(entry *model.Entry, runID string) error {
	who, run := entry.Principal.ID, v.runs.get(runID)
	switch {
	case run == nil || run.StartedBy == who || entry.Format < model.Format:
		return nil
	case run.StartedByAgent && entry.Via == model.ViaBegin:
		return model.Refuse(finite.ErrAuthorityDenied, "run %q is another agent's; name a run of your own, or none", runID)
	}
	return v.checkNoPausedRun(who)
}

func pausedRefusal(who, runID string) error {
	return model.Refuse(finite.ErrExecutionBlocked, "run %q is PAUSED, so %q cannot go on in any run; ask an owner to lift the pause or end the run", runID, who)
}

func (v *View) enactRun(entry *model.Entry, changed *finite.Run) {
	record, who := v.runs.value(changed.ID), entry.Principal
	if record.ID == "" {
		record.StartedBy, record.StartedByAgent = who.ID, who.Kind == model.Agent
	} else if record.Run == *changed {
		return
	}
	if paused := changed.State == finite.RunPaused; paused != (record.State == finite.RunPaused) {
		starter := v.participants.value(record.StartedBy)
		starter.Paused = slices.DeleteFunc(slices.Clone(starter.Paused), func(id string) bool { return id == changed.ID })
		record.Halted = paused && who.Kind != model.Agent && who.ID != record.StartedBy
		if record.PausedBy = ""; paused {
			if starter.Paused = append(starter.Paused, changed.ID); who.Kind == model.Human {
				record.PausedBy = who.ID
			}
		}
		v.participants.put(record.StartedBy, &starter)
	}
	record.Run = *changed
	v.runs.put(changed.ID, &record)
	if entry.Type == "admit" && who.ID != record.StartedBy {
		if guest := v.participants.value(who.ID); guest.Joined != changed.ID {
			guest.Joined = changed.ID
			v.participants.put(who.ID, &guest)
		}
	}
}

// enactMissionState notes who alone has suspended the mission, and whether it is held.
func (v *View) enactMissionState(entry *model.Entry, state finite.MissionState) {
	switch v.Head.Held = v.Head.Held && state == finite.Suspended; {
	case entry.Via == model.ViaRestore:
		v.Head.Restores++
		v.Head.Restore, v.Head.Held, v.Head.SuspendedBy = entry.Restore, true, ""
	case state == finite.Suspended && v.Head.State == finite.Open:
		v.Head.SuspendedBy = entry.Principal.ID
	case state != finite.Suspended || v.Head.SuspendedBy != entry.Principal.ID:
		v.Head.SuspendedBy = ""
	}
}
