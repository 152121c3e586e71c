package state

import (
	"slices"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// bucketsPerSpan bounds a count's size, and how late room may come back.
const bucketsPerSpan = 60

// A count holds a limit's recent charges in buckets, oldest first. All that is in
// a bucket counts until the span has passed since its last charge.
type count struct {
	memoryMeta
	Max    model.Decimal `json:"max"`
	Within model.Span    `json:"within"`
	// Since is the time from which on every charge is in a bucket, and Opened that of the newest bucket's first.
	Since  finite.Quantity `json:"since"`
	Opened finite.Quantity `json:"opened"`
	Lasts  bucketTimes     `json:"lasts"`
	Sums   bucketSums      `json:"sums"`
}

// charged is a charge as its attempt keeps it, so that the settlement can correct it.
type charged struct {
	Count  string        `json:"count"`
	Sum    model.Decimal `json:"sum,omitzero"`
	ByCost bool          `json:"byCost,omitzero"`
}

// ended returns how many buckets no longer count.
func (c *count) ended(within model.Span, now finite.Quantity) int {
	n := 0
	for n < len(c.Lasts) && !now.Less(within.After(c.Lasts[n])) {
		n++
	}
	return n
}

func (c *count) room(charge *model.Charge, now finite.Quantity) (room model.Room) {
	oldest := c.ended(charge.Within, now)
	for _, sum := range c.Sums[oldest:] {
		room.Used = room.Used.Add(sum)
	}
	fits := func(used model.Decimal) bool { return charge.Sum.IsZero() || !charge.Max.Less(used.Add(charge.Sum)) }
	if room.Fits = fits(room.Used); room.Fits {
		return room
	}
	for i, used := oldest, room.Used; i < len(c.Sums) && room.At.IsZero(); i++ {
		if used = used.Sub(c.Sums[i]); fits(used) {
			room.At = charge.Within.After(c.Lasts[i])
		}
	}
	return room
}

func (v *View) chargeID(charge *model.Charge) string {
	return v.shortDigest("count", charge.Limit, charge.Per)
}

// rooms reads the counts of charges that have their ids.
func (v *View) rooms(charges []model.Charge, now finite.Quantity) []model.Room {
	keys, rooms := make([]store.Key, len(charges)), make([]model.Room, len(charges))
	for i := range charges {
		keys[i] = v.counts.key(memoryID(charges[i].Limit, charges[i].ID))
	}
	v.Prefetch(keys...)
	for i := range charges {
		rooms[i] = new(v.counts.value(keys[i].ID)).room(&charges[i], now)
	}
	return rooms
}

// checkLimits holds an admit or retry to its limits, whatever the authorizer made of them.
func (v *View) checkLimits(entry *model.Entry) error {
	if len(entry.Charges) == 0 || entry.MemoryReplaced {
		return nil
	}
	for i, room := range v.rooms(entry.Charges, entry.Time) {
		charge := &entry.Charges[i]
		if !room.Fits && !slices.ContainsFunc(entry.Decision.Approvals, func(asked approvers.Requirement) bool { return asked.Name == charge.Else }) {
			refusal := model.Refuse(model.ErrLimitReached, "limit %q is reached: %s", charge.Limit, room.Shortage(charge, entry.Time))
			return refusal.RetryAt(room.At, entry.Time)
		}
	}
	return nil
}

// enactCharges counts an attempt that is being prepared.
func (v *View) enactCharges(entry *model.Entry, operationID string, a *attempt) {
	for i := range entry.Charges {
		charge, now := &entry.Charges[i], entry.Time
		id := memoryID(charge.Limit, charge.ID)
		kept := charged{Count: id, ByCost: charge.ByCost}
		if !kept.ByCost {
			kept.Sum = charge.Sum
		}
		a.Charges, a.ChargedAt = append(a.Charges, kept), now

		c := v.counts.value(id)
		if c.At == 0 {
			c.Since = now
			v.Head.Memory++
		}
		c.Max, c.Within, c.At, c.Place, c.Call = charge.Max, charge.Within, entry.Seq, i, operationID
		v.addToCount(id, &c, kept.counted(a), now)
	}
}

func (v *View) addToCount(id string, c *count, sum model.Decimal, now finite.Quantity) {
	ended := c.ended(c.Within, now)
	if ended > 0 {
		c.Since = c.Lasts[ended-1].Add(finite.Q(1))
	}
	c.Lasts, c.Sums = slices.Clone(c.Lasts[ended:]), slices.Clone(c.Sums[ended:])
	if len(c.Lasts) == 0 || c.Lasts[len(c.Lasts)-1] != now && (c.Within/bucketsPerSpan).After(c.Opened).Less(now) {
		c.Opened, c.Lasts, c.Sums = now, append(c.Lasts, now), append(c.Sums, model.Decimal{})
	}
	newest := len(c.Lasts) - 1
	c.Lasts[newest], c.Sums[newest] = now, c.Sums[newest].Add(sum)
	v.schedule(KindCount, id, &c.memoryMeta, c.Within.After(now))
	v.counts.put(id, c)
}

// counts reports whether a charge that was made at some time still counts.
func (c *count) counts(charged, now finite.Quantity) bool {
	return c.At != 0 && !charged.Less(c.Since) && now.Less(c.Within.After(charged))
}

// checkStillCounted refuses a bare dispatch whose room may have gone to another call.
func (v *View) checkStillCounted(entry *model.Entry, a *attempt) error {
	for _, charge := range a.Charges {
		if c := v.counts.value(charge.Count); !entry.MemoryReplaced && !c.counts(a.ChargedAt, entry.Time) {
			return model.Refuse(model.ErrLimitReached, "the attempt was admitted longer ago than the span of the limit %q, so it no longer holds room there; "+
				"have it settled as not applied, and retry it", nameOf(charge.Count))
		}
	}
	return nil
}

// moveCharges lets the spans of an attempt run from its bare dispatch. Otherwise calls
// that were admitted in different spans could all take effect in one.
func (v *View) moveCharges(a *attempt, now finite.Quantity) {
	if len(a.Charges) == 0 || a.ChargedAt == now {
		return
	}
	for _, charge := range a.Charges {
		if c := v.counts.value(charge.Count); c.At != 0 {
			c.correct(a.ChargedAt, charge.counted(a), model.Decimal{})
			v.addToCount(charge.Count, &c, charge.counted(a), now)
		}
	}
	a.ChargedAt = now
}

// correct changes what a charge of some time amounts to, and reports whether its bucket was still there.
func (c *count) correct(charged finite.Quantity, was, is model.Decimal) bool {
	at, _ := slices.BinarySearchFunc(c.Lasts, charged, finite.Quantity.Compare)
	if at == len(c.Lasts) || charged.Less(c.Since) {
		return false
	}
	c.Sums = slices.Clone(c.Sums)
	c.Sums[at] = c.Sums[at].Add(is).Sub(was)
	return true
}

// counted is what a charge amounts to, as its attempt stands.
func (c charged) counted(a *attempt) model.Decimal {
	switch {
	case a.WouldBeRefused:
		return model.Decimal{}
	case c.ByCost && a.Status.Open():
		return model.DecimalOf(a.Amount.Add(a.Excess))
	case c.ByCost:
		return model.DecimalOf(a.Cost.Add(a.Excess))
	case a.Status == finite.AttemptFailed && !a.AppliedLate:
		return model.Decimal{}
	}
	return c.Sum
}

// recount corrects the counts of an attempt that has changed.
func (v *View) recount(before, after *attempt) {
	for _, charge := range after.Charges {
		was, is := charge.counted(before), charge.counted(after)
		if was == is {
			continue
		}
		if c := v.counts.value(charge.Count); c.correct(after.ChargedAt, was, is) {
			v.counts.put(charge.Count, &c)
		}
	}
}

// Count returns nil if there is no such count, or if nothing in it counts any more.
func (v *View) Count(id string) *model.Count {
	c, now := v.counts.value(id), v.Now()
	shown := &model.Count{Limit: nameOf(id), Max: c.Max, Within: c.Within, Call: c.Call}
	for i := len(c.Sums) - 1; i >= c.ended(c.Within, now); i-- {
		if !c.Sums[i].IsZero() {
			shown.Used, shown.FreesAt = shown.Used.Add(c.Sums[i]), c.Within.After(c.Lasts[i])
		}
	}
	if shown.Used.IsZero() {
		return nil
	}
	if charges := v.contentAt(c.At).charges; c.Place < len(charges) {
		shown.Per = charges[c.Place].Per
	}
	shown.Left = c.Max.Sub(shown.Used)
	return shown
}
