package pages

import (
	"strconv"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// maxIndent leaves room on a phone. Every row also names its parent.
const maxIndent = 4

type grantRow struct {
	engine.Grant
	Indent int
	// Ended is set if it or an ancestor is revoked, or it has expired.
	Ended       bool
	Status      string
	Descendants uint64
	Meter       meter
}

// grantTree returns all of a mission's grants, each followed by its descendants.
func (v *visit) grantTree(mission *engine.Mission) ([]grantRow, error) {
	children := map[string][]engine.Grant{}
	for grant, err := range engine.All(func(page engine.Page) (engine.List[engine.Grant], error) {
		page.Limit = engine.MaxPageSize
		return v.Engine.Grants(v.ctx, v.caller.Principal, mission.Contract.MissionID, page)
	}) {
		if err != nil {
			return nil, err
		}
		children[grant.ParentID] = append(children[grant.ParentID], grant)
	}
	var rows []grantRow
	var descend func(parent string, depth int, cutOff bool)
	descend = func(parent string, depth int, cutOff bool) {
		for _, grant := range children[parent] {
			row := grantRow{Grant: grant, Indent: min(depth, maxIndent), Meter: newMeter(grant.Limit, grant.Spent, grant.Reserved, finite.Quantity{})}
			row.Status, row.Ended = grantStatus(&grant, cutOff, mission.Now)
			at := len(rows)
			rows = append(rows, row)
			descend(grant.ID, depth+1, cutOff || grant.Revoked)
			rows[at].Descendants = uint64(len(rows) - at - 1)
		}
	}
	descend("", 0, false)
	return rows, nil
}

// grantStatus is empty for a grant that can be used.
func grantStatus(grant *engine.Grant, cutOff bool, now finite.Quantity) (status string, ended bool) {
	switch {
	case grant.Revoked:
		return "revoked", true
	case cutOff:
		return "revoked with its parent", true
	case !now.Less(grant.ExpiresAt):
		return "expired", true
	case now.Less(grant.NotBefore):
		return "not yet valid", false
	case grant.Overruns > 0:
		return "held until an overrun is settled", false
	}
	return "", false
}

func (v *visit) grantPage(mission *engine.Mission) ([]grantRow, pager, error) {
	start, err := v.position("grants", 0)
	if err != nil {
		return nil, pager{}, err
	}
	rows, err := v.grantTree(mission)
	rows = rows[min(start, uint64(len(rows))):]
	next := ""
	if len(rows) > listSize {
		rows, next = rows[:listSize], strconv.FormatUint(start+listSize, 10)
	}
	return rows, v.pager(missionPath(mission.Contract.MissionID), "grants", next), err
}
