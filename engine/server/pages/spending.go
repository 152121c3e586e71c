package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

const (
	// maxSeries is how many capabilities have a colour of their own. The rest share the next.
	maxSeries = 5
	// plotHeight is in pixels. Widths are percentages, so that labels keep their size on any screen.
	plotHeight = 140
)

// chartPeriods are the numbers of days that the chart can show, the default first.
var chartPeriods = []uint64{14, 30, 90}

// A chart is what a mission has spent in its last days.
type chart struct {
	Span  uint64
	Spans []uint64
	// Days has every day, and Capabilities is in order of spending.
	Days         []chartDay
	Capabilities []subtotal
	Total        subtotal
	// Peak is the most that one day has.
	Peak finite.Quantity
	// Partial says that there is more than one visit reads, so the last days are missing.
	Partial bool
}

// A subtotal is the number and cost of some calls.
type subtotal struct {
	Name   string
	Calls  uint64
	Spent  finite.Quantity
	Series int
}

func (s *subtotal) add(spending engine.Spending) {
	s.Calls, s.Spent = s.Calls+spending.Calls, s.Spent.Add(spending.Spent)
}

// A chartDay is one bar. Its name is its date.
type chartDay struct {
	subtotal
	Label, X, Width string
	Blocks          []block
}

// A block is one series' part of a bar.
type block struct {
	subtotal
	Y, Height int64
}

func (v *visit) spendingChart(mission *missionSummary) (*chart, error) {
	span, err := v.queryNumber("days", chartPeriods[0])
	if err != nil || !slices.Contains(chartPeriods, span) {
		return nil, errNoPage
	}
	if !mission.Now.Less(finite.Q(yearTenThousand)) {
		return &chart{Span: span, Spans: chartPeriods}, nil
	}
	today := mission.Now.Big().Int64() / dayMillis
	first := time.UnixMilli(max(today+1-int64(span), 0) * dayMillis).UTC()
	rows, further, err := readRows(engine.Page{Limit: windowSize}, func(page engine.Page) (engine.List[engine.Spending], error) {
		return v.Engine.Spending(v.ctx, v.caller.Principal, mission.ID, finite.Millis(first), page)
	}, keepAll)
	c := newChart(rows, first, span)
	c.Partial = further != ""
	return c, err
}

func newChart(rows []engine.Spending, first time.Time, span uint64) *chart {
	c := &chart{Span: span, Spans: chartPeriods}
	byCapability, byDay := map[string]subtotal{}, map[string][]engine.Spending{}
	for _, row := range rows {
		sum := byCapability[row.Capability]
		sum.Name = row.Capability
		sum.add(row)
		c.Total.add(row)
		byCapability[row.Capability], byDay[row.Day] = sum, append(byDay[row.Day], row)
	}
	c.Capabilities = slices.SortedFunc(maps.Values(byCapability), func(a, b subtotal) int { return cmp.Or(b.Spent.Compare(a.Spent), cmp.Compare(a.Name, b.Name)) })
	series := map[string]int{}
	for i := range c.Capabilities {
		c.Capabilities[i].Series = min(i, maxSeries)
		series[c.Capabilities[i].Name] = min(i, maxSeries)
	}
	for n := range int(span) {
		date, slot := first.AddDate(0, 0, n), 100/float64(span)
		day := chartDay{Label: date.Format("2 Jan"), X: fmt.Sprintf("%.2f%%", (float64(n)+.12)*slot), Width: fmt.Sprintf("%.2f%%", .76*slot)}
		day.Name = date.Format(time.DateOnly)
		day.fill(byDay[day.Name], series)
		c.Days = append(c.Days, day)
		if c.Peak.Less(day.Spent) {
			c.Peak = day.Spent
		}
	}
	for i := range c.Days {
		c.Days[i].stack(c.Peak)
	}
	return c
}

func (d *chartDay) fill(rows []engine.Spending, series map[string]int) {
	var blocks [maxSeries + 1]block
	for _, row := range rows {
		b := &blocks[series[row.Capability]]
		b.Name, b.Series = row.Capability, series[row.Capability]
		if b.Series == maxSeries {
			b.Name = "the rest"
		}
		b.add(row)
		d.add(row)
	}
	d.Blocks = slices.DeleteFunc(blocks[:], func(b block) bool { return b.Spent.IsZero() })
}

// stack gives each block a pixel at least, so that no spending is invisible.
func (d *chartDay) stack(peak finite.Quantity) {
	var below finite.Quantity
	floor := int64(plotHeight)
	for i := range d.Blocks {
		b := &d.Blocks[i]
		below = below.Add(b.Spent)
		b.Y = min(plotHeight-scale(below, peak, plotHeight), floor-1)
		b.Height, floor = floor-b.Y, b.Y
	}
}

// Today is the last bar.
func (c *chart) Today() chartDay { return c.Days[len(c.Days)-1] }

// Legend is the capabilities that have a colour of their own.
func (c *chart) Legend() []subtotal { return c.Capabilities[:min(len(c.Capabilities), maxSeries)] }

// Rest is the other capabilities.
func (c *chart) Rest() []subtotal { return c.Capabilities[len(c.Legend()):] }

// Midway is the bar in the middle.
func (c *chart) Midway() chartDay { return c.Days[len(c.Days)/2] }
