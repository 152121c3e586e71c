package state

import (
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// DispatchWindow is how long an attempt may stay admitted and not dispatched before the engine frees it.
const DispatchWindow = 10 * time.Minute

func (p Prepared) due() finite.Quantity { return model.Later(p.Since, DispatchWindow) }

// maxLapses bounds how many attempts one command frees.
const maxLapses = 100

// FreeLapsed settles as not applied, in the host's name, the oldest attempts that
// have waited too long for their dispatch.
func (v *View) FreeLapsed(host model.Principal) {
	// A reader that holds the mission's lock cannot scan. The next command will do it.
	scanner, canScan := v.reader.(store.Scanner)
	// In a held mission an attempt may have been dispatched after the backup.
	if v.Head.Prepared == 0 || !canScan || v.Head.Held {
		return
	}
	now := v.Now()
	if now.Less(v.nextLapse) {
		return
	}
	rows, err := scanner.Scan(v.ctx, store.Range{Kind: KindPrepared, Mission: v.Mission, Limit: maxLapses})
	if err != nil {
		v.Fail("%w", err)
	}
	for _, row := range rows {
		// The scan is not checked against the head, so each record is read again.
		waiting := v.prepared.get(row.ID)
		if waiting == nil {
			continue
		}
		if now.Less(waiting.due()) {
			v.nextLapse = waiting.due()
			return
		}
		entry := &model.Entry{
			Format: model.Format, Time: now, Principal: host, Via: model.ViaLapse,
			Parsed: &finite.Settle{AttemptID: waiting.Attempt, Effect: finite.NotApplied},
		}
		if changes, err := v.Check(entry); err == nil {
			v.Accept(entry, changes)
		}
	}
}
