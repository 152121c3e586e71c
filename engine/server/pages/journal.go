package pages

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A decisionRow is a journal entry without its payload, and without the cause of
// a refusal, which is for operators.
type decisionRow struct {
	Seq   uint64
	Time  finite.Quantity
	Actor namedPerson
	// What is the kind of command, and About the names that it involves.
	What  string
	About []string
	// Tone is "good", "bad", "wait" or empty.
	Outcome, Tone string
	Reasons       []string
	RequestID     string
}

type journalPage struct {
	Mission missionSummary
	Rows    []decisionRow
	Pager   pager
}

// showJournal shows the newest entries up to the cursor, newest first.
func showJournal(v *visit) error {
	mission, err := v.mission()
	if err != nil {
		return err
	}
	last, err := v.queryNumber("decisions", mission.Entries)
	if err != nil {
		return err
	}
	id := mission.ID
	last = min(last, mission.Entries)
	before := last - min(last, listSize)
	var rows []decisionRow
	// A store may end a page of large entries early.
	for seen := before; seen < last; {
		list, err := v.Engine.Journal(v.ctx, v.caller.Principal, id, engine.Page{After: strconv.FormatUint(seen, 10), Limit: int(last - seen)})
		if err != nil {
			return err
		}
		for _, entry := range list.Items {
			rows = append(rows, newDecisionRow(entry))
		}
		if seen, err = strconv.ParseUint(list.Next, 10, 64); err != nil {
			break // The journal ends here.
		}
	}
	slices.Reverse(rows)
	next := ""
	if before > 0 {
		next = strconv.FormatUint(before, 10)
	}
	page := journalPage{mission, rows, v.listing(missionPath(id)+"/journal", "decisions").pager(next)}
	return v.render(http.StatusOK, "journal", "Journal of "+id, page)
}

func newDecisionRow(entry *engine.Entry) decisionRow {
	row := decisionRow{
		Seq: entry.Seq, Time: entry.Time, Actor: namedPerson{entry.Principal.ID, entry.Principal.Attributes["name"]}, What: entry.Type, About: subjectsOf(entry),
		Outcome: "allowed", Tone: "good", RequestID: entry.RequestID,
	}
	if entry.Decision != nil {
		row.Reasons = entry.Decision.Reasons
	}
	if entry.Via == model.ViaBegin {
		row.What = "call"
	}
	switch entry.Kind {
	case engine.MissionEntry:
	case engine.CommandEntry:
		if entry.Via == model.ViaLapse {
			row.Outcome, row.Tone, row.Reasons = "lapsed", "", []string{"It was admitted and never dispatched, so its amount was freed."}
		}
	case engine.ResultEntry:
		row.What, row.Outcome, row.Tone = "result", "kept", ""
	case engine.ErasureEntry:
		row.What, row.Outcome, row.Tone = "the content of "+count(uint64(len(entry.Erases)), "record"), "erased", ""
	case engine.RetractionEntry:
		row.What, row.Outcome, row.Tone = "answer", "taken back", ""
	case engine.MemoryEntry:
		row.What, row.Outcome, row.Tone = "memory", "expired", ""
		if len(entry.Cleared) > 0 {
			row.What, row.Outcome = count(uint64(len(entry.Cleared)), "fact"), "cleared"
		}
	case engine.RefusalEntry:
		row.setRefusal(entry)
	case engine.RequestEntry:
		row.What, row.About, row.Outcome, row.Tone = "request", []string{entry.Request.Requirement.Name}, "opened", "wait"
	case engine.ClosureEntry:
		row.What, row.Outcome, row.Tone = "request", string(entry.Closed), ""
	case engine.AnswerEntry:
		row.What, row.Outcome = "answer", "approved"
		if !entry.Answer.Approved {
			row.Outcome, row.Tone = "rejected", "bad"
		}
		if entry.Answer.Note != "" {
			row.Reasons = append(row.Reasons, entry.Answer.Note)
		}
	}
	return row
}

func (row *decisionRow) setRefusal(entry *engine.Entry) {
	row.Outcome, row.Tone, row.Reasons = string(entry.Refusal.Code), "bad", entry.Refusal.Reasons
	switch entry.Refusal.Code {
	case engine.ErrAlreadyApplied:
		row.Tone = ""
	case engine.ErrApprovalRequired:
		row.Tone = "wait"
	default:
	}
	switch {
	case entry.Answer != nil:
		row.What = "answer"
	case entry.TurnedAway > 0:
		row.What = "many calls"
	case row.What == "":
		row.What = "unreadable command"
	}
	// A refused read or answer may name a request that does not exist.
	if entry.Refusal.Code == finite.ErrNotFound {
		row.RequestID = ""
	}
	if len(entry.Refusal.Requests) > 0 {
		row.RequestID = entry.Refusal.Requests[0].ID
	}
}

// amendedParts counts the names that an amendment adds, since there may be thousands.
func amendedParts(c *finite.AmendMission) (parts []string) {
	if len(c.Actions) > 0 {
		parts = append(parts, "+"+count(uint64(len(c.Actions)), "action"))
	}
	if len(c.Resources) > 0 {
		parts = append(parts, "+"+count(uint64(len(c.Resources)), "resource"))
	}
	if c.Budget != nil {
		parts = append(parts, "budget "+c.Budget.String())
	}
	if c.Deadline != nil {
		parts = append(parts, "deadline")
	}
	return parts
}

func subjectsOf(entry *engine.Entry) []string {
	if entry.Excerpt != nil && entry.Excerpt.Capability != "" {
		return []string{entry.Excerpt.Capability, entry.Excerpt.Resource}
	}
	switch c := entry.Parsed.(type) {
	case nil:
		if entry.OperationID != "" {
			return []string{entry.OperationID}
		}
	case *finite.Admit:
		return []string{c.Action.Capability, c.Action.Resource, c.OperationID}
	case *finite.AmendMission:
		return amendedParts(c)
	case *finite.Retry:
		return []string{c.OperationID}
	case *finite.Dispatch:
		return []string{c.AttemptID}
	case *finite.Settle:
		return []string{c.AttemptID, string(c.Effect)}
	case *finite.IssueGrant:
		return []string{c.Grant.ID, c.Grant.Subject}
	case *finite.RevokeGrant:
		return []string{c.GrantID}
	case *finite.WithdrawApproval:
		return []string{c.ApprovalID}
	case *finite.SetMissionState:
		return []string{string(c.State)}
	case *finite.StartRun:
		return []string{c.RunID}
	case *finite.ActivatePlan:
		return []string{c.RunID, c.PlanID}
	case *finite.Transition:
		return []string{c.RunID, string(c.To)}
	}
	return nil
}
