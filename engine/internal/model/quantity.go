package model

import (
	"strings"
	"time"

	"github.com/writ/writ/engine/finite"
)

// MaxQuantity is the greatest quantity that can be parsed. A greater one must not be stored.
var MaxQuantity, _ = finite.ParseQuantity(strings.Repeat("9", finite.MaxDigits))

// Capped returns q, or [MaxQuantity] if q is more.
func Capped(q finite.Quantity) finite.Quantity { return Min(q, MaxQuantity) }

// Later returns the time that is at least so long after now.
func Later(now finite.Quantity, by time.Duration) finite.Quantity {
	return Capped(now.Add(finite.Q(uint64((by-1)/time.Millisecond + 1))))
}

// Max returns the greater quantity.
func Max(a, b finite.Quantity) finite.Quantity {
	if a.Less(b) {
		return b
	}
	return a
}

// Min returns the lesser quantity.
func Min(a, b finite.Quantity) finite.Quantity {
	if a.Less(b) {
		return a
	}
	return b
}
