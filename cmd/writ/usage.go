package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/dev"
)

// A missionUsage is what a mission has spent, and what can be spent in it now.
type missionUsage struct {
	Mission  string            `json:"mission"`
	State    string            `json:"state"`
	Budget   finite.Quantity   `json:"budget"`
	Spent    finite.Quantity   `json:"spent"`
	Reserved finite.Quantity   `json:"reserved"`
	Left     finite.Quantity   `json:"left"`
	Spending []engine.Spending `json:"spending"`
	Grants   []engine.Grant    `json:"grants"`
	Counts   []engine.Count    `json:"counts"`
}

func newUsageCommand() *cobra.Command {
	r := &remote{}
	var since finite.Quantity
	cmd := r.command(&cobra.Command{
		Use:   "usage [MISSION]",
		Short: "Show spending, what is left, and how full the limits are",
		Long: `Show spending by day and capability, what the mission and each grant can still spend, and the
five highest counts of each limit. Without MISSION it covers all that you may read. A call
counts on the day, in UTC, on which it was settled.`,
		Example: `  writ usage
  writ usage support --since 7d`,
	}, func(c remoteCall) error {
		missions, err := c.missions()
		if err != nil {
			return err
		}
		if len(missions) == 0 {
			return errNoMission
		}
		for i, mission := range missions {
			if i > 0 && !c.json {
				fmt.Fprintln(c.OutOrStdout())
			}
			if err := showUsage(c, mission, since); err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Flags().Var(timeFlag{&since}, "since", "list spending from the day, in UTC, of this time on: how long ago, such as 7d, or a date")
	return r.withFlags(cmd, dev.Owner)
}

func showUsage(c remoteCall, m client.Mission, since finite.Quantity) (err error) {
	u := missionUsage{
		Mission: m.ID, State: stateText(m.Mission), Budget: m.Contract.Budget, Spent: m.Spent, Reserved: m.Reserved, Left: spendable(m.Mission, m.Left()),
	}
	if u.Spending, err = collect(c.service.Spending(c.Context(), m.ID, since)); err != nil {
		return err
	}
	if u.Grants, err = collect(c.service.Grants(c.Context(), m.ID)); err != nil {
		return err
	}
	if u.Counts, err = collect(c.service.Counts(c.Context(), m.ID)); err != nil {
		return err
	}
	var grants [][]string
	for i := range u.Grants {
		g := &u.Grants[i]
		g.Available = spendable(m.Mission, g.Available)
		grants = append(grants, []string{g.ID, g.Subject, g.Limit.String(), g.Spent.String(), g.Reserved.String(), g.Available.String(), expiryText(*g)})
	}
	if c.json {
		return c.printJSON(u)
	}
	return errors.Join(
		c.printRows(
			[]string{"mission", m.ID},
			[]string{"state", u.State},
			[]string{"budget", budgetText(m.Mission)},
			[]string{"deadline", deadlineText(m.Now, m.Contract.Deadline)},
		),
		c.printSection("DAY CAPABILITY CALLS SPENT", spendingRows(u.Spending)),
		c.printSection("GRANT SUBJECT LIMIT SPENT RESERVED LEFT EXPIRES", grants),
		c.printSection(countHeadings, fullestRows(u.Counts)),
	)
}

// spendingRows end with each capability's total, if they span several days.
func spendingRows(spending []engine.Spending) (rows [][]string) {
	add := func(s engine.Spending) {
		rows = append(rows, []string{s.Day, s.Capability, strconv.FormatUint(s.Calls, 10), s.Spent.String()})
	}
	totals := map[string]engine.Spending{}
	for _, s := range spending {
		add(s)
		sum := totals[s.Capability]
		totals[s.Capability] = engine.Spending{Day: "total", Capability: s.Capability, Calls: sum.Calls + s.Calls, Spent: sum.Spent.Add(s.Spent)}
	}
	if len(spending) > 0 && spending[0].Day != spending[len(spending)-1].Day {
		for _, capability := range slices.Sorted(maps.Keys(totals)) {
			add(totals[capability])
		}
	}
	return rows
}

// fullestRows show the highest counts of each limit.
func fullestRows(counts []engine.Count) (rows [][]string) {
	const most = 5
	byLimit := map[string][]engine.Count{}
	for _, count := range counts {
		byLimit[count.Limit] = append(byLimit[count.Limit], count)
	}
	for _, limit := range slices.Sorted(maps.Keys(byLimit)) {
		counts := byLimit[limit]
		slices.SortStableFunc(counts, mostUsedFirst)
		for _, count := range counts[:min(len(counts), most)] {
			rows = append(rows, countRow(count))
		}
		if len(counts) > most {
			rows = append(rows, []string{limit, fmt.Sprintf("and %d more, which `writ missions memory` lists", len(counts)-most)})
		}
	}
	return rows
}

func mostUsedFirst(a, b engine.Count) int {
	switch {
	case b.Used.Less(a.Used):
		return -1
	case a.Used.Less(b.Used):
		return 1
	}
	return 0
}
