// Package typed reads numbers and lengths of time as people type them.
package typed

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/writ/writ/engine/finite"
)

var (
	// Any other comma may be a decimal point.
	inThousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+$`)
	inDays      = regexp.MustCompile(`^(\d+(?:[.]\d+)?)d`)
)

// Number reads a whole number, such as 1500 or 1,500.
func Number(text string) (finite.Quantity, error) {
	if inThousands.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	return finite.ParseQuantity(text)
}

// Duration reads a length of time above zero. It is written as in Go, and may start with days, as in 7d or 1d12h.
func Duration(text string) (total time.Duration, ok bool) {
	if found := inDays.FindStringSubmatch(text); found != nil {
		hours, err := time.ParseDuration(found[1] + "h")
		if err != nil || hours > math.MaxInt64/24 {
			return 0, false
		}
		total, text = 24*hours, "0h"+text[len(found[0]):]
	}
	more, err := time.ParseDuration(text)
	total += more // An overflow is negative.
	return total, err == nil && total > 0
}
