package pages

import (
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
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
	MayRevoke   bool
}

// grantTree returns a window of a mission's grants, each followed by its descendants.
func (v *visit) grantTree(mission *missionSummary, from engine.Page) ([]grantRow, string, error) {
	grants, further, err := readRows(from, func(page engine.Page) (engine.List[engine.Grant], error) {
		return v.Engine.Grants(v.ctx, v.caller.Principal, mission.ID, page)
	}, keepAll)
	read, children := map[string]bool{}, map[string][]engine.Grant{}
	for _, grant := range grants {
		read[grant.ID] = true
	}
	for _, grant := range grants {
		parent := grant.ParentID
		if !read[parent] {
			parent = ""
		}
		children[parent] = append(children[parent], grant)
	}
	var rows []grantRow
	var descend func(parent string, depth int, cutOff bool)
	descend = func(parent string, depth int, cutOff bool) {
		for _, grant := range children[parent] {
			row := grantRow{Grant: grant, Indent: min(depth, maxIndent), Meter: newMeter(grant.Limit, grant.Spent, grant.Reserved, finite.Quantity{})}
			row.Status, row.Ended = grantStatus(&grant, cutOff, mission.Now)
			if !mission.Working() {
				row.Available = finite.Quantity{}
			}
			at := len(rows)
			rows = append(rows, row)
			descend(grant.ID, depth+1, cutOff || grant.Revoked)
			rows[at].Descendants = uint64(len(rows) - at - 1)
		}
	}
	descend("", 0, false)
	return rows, further, err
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

func (v *visit) listGrants(page *missionPage) error {
	list := v.listing(missionPath(page.Mission.ID), "grants")
	rows, further, err := v.grantTree(&page.Mission, list.from(windowSize))
	if err != nil {
		return err
	}
	if further == "" && list.cursor() == "" {
		// What a child spends counts against its parent too.
		var sum finite.Quantity
		for _, row := range rows {
			if row.ParentID == "" {
				sum = sum.Add(row.Available)
			}
		}
		page.Spendable = new(model.Min(sum, page.Mission.Left()))
	}
	page.Grants, page.GrantPager, err = paginate(list, rows, listSize, further)
	return err
}

// grantHolders returns the subjects of a mission's first grants.
func (v *visit) grantHolders(mission string) ([]string, error) {
	grants, err := v.Engine.Grants(v.ctx, v.caller.Principal, mission, engine.Page{Limit: maxChoices})
	var holders []string
	for _, grant := range grants.Items {
		holders = append(holders, grant.Subject)
	}
	slices.Sort(holders)
	return slices.Compact(holders), err
}
