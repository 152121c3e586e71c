package pages

import (
	"math/big"
	"net/http"
	"net/url"

	"github.com/writ/writ/engine"
)

type countRow struct {
	engine.Count
	Meter meter
}

type factRow struct {
	engine.KnownFact
	// Clear is the query of the page that clears it.
	Clear string
}

type memoryPage struct {
	Mission               missionSummary
	Counts                []countRow
	Facts                 []factRow
	CountPager, FactPager pager
	MayClear              bool
}

func showMemory(v *visit) (err error) {
	var page memoryPage
	if page.Mission, err = v.mission(); err != nil {
		return err
	}
	id, next := page.Mission.ID, ""
	counts, facts := v.listing(missionPath(id)+"/memory", "counts"), v.listing(missionPath(id)+"/memory", "facts")
	if page.Counts, next, err = readRows(counts.from(listSize), func(page engine.Page) (engine.List[engine.Count], error) {
		return v.Engine.Counts(v.ctx, v.caller.Principal, id, page)
	}, newCountRow); err != nil {
		return err
	}
	page.CountPager = counts.pager(next)
	if page.Facts, next, err = readRows(facts.from(listSize), func(page engine.Page) (engine.List[engine.KnownFact], error) {
		return v.Engine.Facts(v.ctx, v.caller.Principal, id, page)
	}, newFactRow); err != nil {
		return err
	}
	page.FactPager = facts.pager(next)
	v.checkPermissions(id, permissionCheck{&page.MayClear, engine.Intent{Type: engine.TypeClearFact}})
	return v.render(http.StatusOK, "memory", "Limits and facts of "+id, page)
}

func newCountRow(count engine.Count) (countRow, bool) {
	row := countRow{count, meter{Spent: meterWidth}}
	if count.Used.Less(count.Max) {
		used, _ := new(big.Rat).SetString(count.Used.String())
		most, _ := new(big.Rat).SetString(count.Max.String())
		part, _ := used.Quo(used, most).Float64()
		row.Meter.Spent = int64(part * meterWidth)
	}
	return row, true
}

func newFactRow(fact engine.KnownFact) (factRow, bool) {
	query := url.Values{}
	for name, value := range map[string]string{"fact": fact.Name, "of": fact.Of, "key": fact.Key} {
		if value != "" {
			query.Set(name, encodeID(value))
		}
	}
	return factRow{fact, "?" + query.Encode()}, true
}

func clearControl(v *visit, c *control) error {
	c.Title, c.Button, c.Danger, c.back = "Clear this fact?", "Clear", true, c.back+"/memory"
	c.Fact = &engine.FactFilter{Name: decodeID(v.query("fact")), Of: decodeID(v.query("of")), Key: decodeID(v.query("key"))}
	// An empty part selects everything, so one that cannot be read must not become empty.
	if c.Fact.Name == "" || c.Fact.Of == "" && v.query("of") != "" || c.Fact.Key == "" && v.query("key") != "" {
		return errNoPage
	}
	c.apply = func() error {
		_, err := v.Engine.ClearFacts(v.ctx, v.caller.Principal, c.Mission.ID, *c.Fact)
		return err
	}
	return nil
}
