package pages

import (
	"math/big"

	"github.com/writ/writ/engine/finite"
)

const meterWidth = 1000

// A meter draws shares of a limit, in thousandths from its left edge.
type meter struct{ Spent, Reserved, Asked int64 }

func newMeter(limit, spent, reserved, asked finite.Quantity) meter {
	held := spent.Add(reserved)
	return meter{Spent: scale(spent, limit, meterWidth), Reserved: scale(held, limit, meterWidth), Asked: scale(held.Add(asked), limit, meterWidth)}
}

// scale returns a part's length, where the whole has that size.
func scale(part, whole finite.Quantity, size int64) int64 {
	if !part.Less(whole) {
		return size
	}
	n := part.Big()
	return n.Div(n.Mul(n, big.NewInt(size)), whole.Big()).Int64()
}
