package simulation

import (
	"encoding/json"
	"fmt"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

const (
	// Sums are in millionths.
	unit       int64 = 1_000_000
	weightMax        = 900_000
	weightSpan       = 4 * minute
	// A refund of screenedRefund uses up a clearance, and a read of secretOrder taints its requester.
	screenedRefund = 10
	secretOrder    = 5
	taintSpan      = 3 * minute
	taintedReason  = "Whoever has read the secret deletes nothing."
)

// Each order has a customer, written as a number or as a string, and a weight.
var orders = []struct {
	customer any
	weight   float64
	counted  int64
}{{0, 0.1, 100_000}, {1, 0.2, 200_000}, {0, 0.3, 300_000}, {"1", 0.1, 100_000}, {"0", 0.2, 200_000}, {1, 0.1000001, 100_001}}

func actionOn(capability, resource string, order int, price int64) finite.Action {
	payload := map[string]any{"order": order, "customer": orders[order].customer, "weight": orders[order].weight}
	if capability == "refund" {
		payload["amount"] = price
	}
	return testkit.Must(finite.NewAction(capability, resource, payload))
}

func orderOf(action finite.Action) int { return int(action.Payload.Value()["order"].(int64)) }

// memoryRules are a release's limits, facts and standing offer. What is zero, it does not declare.
type memoryRules struct {
	paceMax, paceSpan, spendMax, spendSpan, lookSpan int64
	weighs, regoReads                                bool
	offer
}

type offer struct {
	uses, span   int64
	sameCustomer bool
}

func (w *world) newMemoryRules() memoryRules {
	r := memoryRules{
		paceMax: pick[int64](w, 0, 4, 4, 7), paceSpan: pick(w, 2*minute, 2*minute, 5*minute),
		spendMax: pick[int64](w, 0, 60, 220, 220), spendSpan: pick(w, 6*minute, 6*minute, hour),
		lookSpan: pick(w, 0, 2*minute, 2*minute, 2*minute, 20*minute, 20*minute), weighs: w.chance(70),
	}
	if r.regoReads = r.lookSpan > 0 && w.chance(40); w.chance(75) {
		r.offer = offer{uses: pick[int64](w, 3, 3, 4), span: pick(w, 10*minute, 2*hour, 2*hour), sameCustomer: w.chance(35)}
	}
	return r
}

type object = map[string]any

func (r rules) checks() []byte {
	read, remove, refund := object{"repeatable": true, "cost": "0"}, object{}, object{"cost": "payload.amount"}
	add := func(to object, key string, member object) {
		list, _ := to[key].([]object)
		to[key] = append(list, member)
	}
	duration := func(millis int64) string { return fmt.Sprint(millis, "ms") }
	atMost := func(most int64) string { return fmt.Sprint("payload.amount <= ", most) }
	askRefund := object{"name": "refund", "version": r.refundVersion}

	add(refund, "rules", object{"name": "cap", "require": atMost(refundCap)})
	add(refund, "rules", object{"name": "large", "require": atMost(largeRefund), "else": object{"name": "large"}})
	add(refund, "rules", object{"name": "small", "require": atMost(r.smallRefund), "else": askRefund})
	if r.byOrder {
		refund["identity"] = "payload.order"
	}
	if r.paceMax > 0 {
		pace := object{"name": "pace", "max": r.paceMax, "within": duration(r.paceSpan), "per": "requester.id"}
		add(refund, "limits", pace)
		add(remove, "limits", pace)
	}
	if r.spendMax > 0 {
		add(refund, "limits", object{"name": "spending", "sum": "amount", "max": r.spendMax, "within": duration(r.spendSpan), "per": "payload.customer", "else": askRefund})
	}
	if r.weighs {
		add(read, "limits", object{"name": "weight", "sum": "payload.weight", "max": float64(weightMax) / float64(unit), "within": duration(weightSpan)})
	}
	if r.lookSpan > 0 {
		add(read, "remember", object{"fact": "looked", "on": "applied", "scope": "run", "key": "[payload.order, payload.customer]", "for": duration(r.lookSpan)})
		add(remove, "rules", object{"name": "looked", "require": "seen('looked', payload.order)", "else": object{"name": "delete"}})

		add(read, "remember", object{"fact": "tainted", "on": "begin", "scope": "requester", "when": fmt.Sprint("payload.order == ", secretOrder), "for": duration(taintSpan)})
		add(refund, "rules", object{"name": "clean", "require": "!seen('tainted')", "else": askRefund})

		screened := fmt.Sprint("payload.amount == ", screenedRefund)
		add(read, "remember", object{"fact": "cleared", "on": "applied", "scope": "mission", "key": "payload.customer", "value": "result.clear"})
		add(refund, "remember", object{"fact": "cleared", "on": "begin", "scope": "mission", "key": "payload.customer", "value": "false", "when": screened})
		add(refund, "rules", object{"name": "screened", "require": "!(" + screened + ") || seen('cleared', payload.customer) && fact('cleared', payload.customer)"})
	}
	if r.uses > 0 {
		standing := object{"uses": r.uses, "for": duration(r.span)}
		if r.sameCustomer {
			standing["same"] = "payload.customer"
		}
		refund["standing"], remove["standing"] = standing, standing
	}
	return testkit.Must(json.Marshal(object{"read": read, "delete": remove, "refund": refund}))
}

// The rest is the oracle's own reading of those checks.

// A charge is what a call adds to one count.
type charge struct {
	limit, per       string
	sum, max, within int64
	byCost, asks     bool
}

func (r rules) chargesOf(q *question) (charges []charge) {
	capability := q.action.Capability
	if r.paceMax > 0 && capability != "read" {
		charges = append(charges, charge{limit: "pace", per: q.requester.ID, sum: unit, max: r.paceMax * unit, within: r.paceSpan})
	}
	if r.spendMax > 0 && capability == "refund" {
		charges = append(charges, charge{limit: "spending", per: q.customer(), sum: q.amount * unit, max: r.spendMax * unit, within: r.spendSpan, byCost: true, asks: true})
	}
	if r.weighs && capability == "read" {
		charges = append(charges, charge{limit: "weight", sum: orders[q.order].counted, max: weightMax, within: weightSpan})
	}
	return charges
}

// A place is one key of a fact in one scope, or the mark that the fact is unreadable there.
type place struct {
	name, of, key string
	unreadable    bool
}

func (q *question) place(name, key string) place {
	return place{name: name, of: map[string]string{"looked": q.run, "tainted": q.requester.ID}[name], key: key}
}

func (p place) mark() place { return place{name: p.name, of: p.of, unreadable: true} }

// A setting gives a place a value, for a time or, if that is zero, for good.
type setting struct {
	place
	value bool
	lasts int64
}

func (r rules) setAtBegin(q *question) []setting {
	switch {
	case r.lookSpan == 0:
	case q.action.Capability == "read" && q.order == secretOrder:
		return []setting{{q.place("tainted", ""), true, taintSpan}}
	case q.price == screenedRefund:
		return []setting{{q.place("cleared", q.customer()), false, 0}}
	}
	return nil
}

func (r rules) setOnceApplied(q *question, result string) []setting {
	if r.lookSpan == 0 || q.action.Capability != "read" {
		return nil
	}
	cleared := setting{place: q.place("cleared", q.customer())}
	var told struct{ Clear *bool }
	if json.Unmarshal([]byte(result), &told) == nil && told.Clear != nil {
		cleared.value = *told.Clear
	} else {
		cleared.place = cleared.mark()
	}
	return []setting{{q.place("looked", fmt.Sprint(q.order)), true, r.lookSpan}, {q.place("looked", q.customer()), true, r.lookSpan}, cleared}
}
