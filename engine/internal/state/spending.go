package state

import (
	"strings"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// spending is what the calls of one capability that were settled on one day came to.
type spending struct {
	Calls uint64          `json:"calls"`
	Spent finite.Quantity `json:"spent"`
}

// DayOf returns the UTC date of a time, with which the ids of spending records start, so that they sort by day.
// Any time past the year 9999 counts as its last day.
func DayOf(millis finite.Quantity) string {
	const lastMillisecond = 253402300799999
	n, _ := model.Min(millis, finite.Q(lastMillisecond)).Uint64()
	return time.UnixMilli(int64(n)).UTC().Format(time.DateOnly)
}

func spendingID(day, capability string) string { return day + " " + capability }

func (v *View) changeSpending(day, capability string, change func(*spending)) {
	id := spendingID(day, capability)
	total := v.spendings.value(id)
	change(&total)
	v.spendings.put(id, &total)
}

// SpendingOf reads a record of kind [KindSpending].
func SpendingOf(row store.Row) (*model.Spending, error) {
	total, err := Decode[spending](KindSpending, row.ID, row.Value)
	if err != nil {
		return nil, model.Unavailable(err)
	}
	day, capability, _ := strings.Cut(row.ID, " ")
	return &model.Spending{Day: day, Capability: capability, Calls: total.Calls, Spent: total.Spent}, nil
}
