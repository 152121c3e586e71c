package model

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/writ/writ/engine/finite"
)

// A Decimal is what a limit counts: an exact number from 0 up, with up to six places.
// In JSON it is a string, such as "19.99".
type Decimal struct{ millionths finite.Quantity }

const (
	decimalPlaces = 6
	million       = 1_000_000
)

// DecimalOf returns a quantity as a decimal, or the greatest decimal if it is more.
func DecimalOf(q finite.Quantity) Decimal {
	if n, fits := q.Uint64(); fits {
		if high, low := bits.Mul64(n, million); high == 0 {
			return Decimal{finite.Q(low)}
		}
	}
	if d, err := ParseDecimal(q.String()); err == nil {
		return d
	}
	return Decimal{MaxQuantity}
}

// ParseDecimal reads digits with an optional point, and rounds up to six places.
func ParseDecimal(text string) (Decimal, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	fraction += "000000"
	digits := strings.TrimLeft(whole+fraction[:decimalPlaces], "0")
	if digits == "" {
		digits = "0"
	}
	millionths, err := finite.ParseQuantity(digits)
	if err != nil || whole == "" || strings.Trim(fraction, "0123456789") != "" {
		return Decimal{}, fmt.Errorf("%.40q is not a number from 0 up with at most %d digits", text, finite.MaxDigits-decimalPlaces)
	}
	if strings.Trim(fraction[decimalPlaces:], "0") != "" {
		return Decimal{millionths}.Add(Decimal{finite.Q(1)}), nil
	}
	return Decimal{millionths}, nil
}

// Add returns d + other, or the greatest decimal if that is more.
func (d Decimal) Add(other Decimal) Decimal {
	return Decimal{Capped(d.millionths.Add(other.millionths))}
}

// Sub returns d − other, or 0 if other is greater.
func (d Decimal) Sub(other Decimal) Decimal { return Decimal{d.millionths.Sub(other.millionths)} }

// Less reports whether d < other.
func (d Decimal) Less(other Decimal) bool { return d.millionths.Less(other.millionths) }

// IsZero reports whether d is 0.
func (d Decimal) IsZero() bool { return d.millionths.IsZero() }

func (d Decimal) String() string {
	text, _ := d.AppendText(nil)
	return string(text)
}

// AppendText appends d's digits, without zeros after the point that say nothing.
func (d Decimal) AppendText(to []byte) ([]byte, error) {
	if n, fits := d.millionths.Uint64(); fits && n%million == 0 {
		return finite.Q(n / million).AppendText(to)
	}
	digits := fmt.Sprintf("%07s", d.millionths)
	point := len(digits) - decimalPlaces
	return append(to, strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")...), nil
}

// MarshalText returns d's digits.
func (d Decimal) MarshalText() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalText is [ParseDecimal].
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}
