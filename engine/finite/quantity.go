package finite

import (
	"cmp"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// A Quantity is an exact natural number: an amount, a count, or a time in Unix
// milliseconds. The zero value is 0, and == compares values. In JSON it is a
// string of digits.
type Quantity struct {
	small uint64
	// large holds the digits of a value that does not fit small.
	large string
}

// Q returns n as a quantity.
func Q(n uint64) Quantity { return Quantity{small: n} }

// Millis returns a time, such as a time.Time, as a quantity. Times before 1970 are 0.
func Millis(t interface{ UnixMilli() int64 }) Quantity {
	return Q(uint64(max(t.UnixMilli(), 0)))
}

// ParseQuantity reads 1 to 100 digits with no sign or leading zero.
func ParseQuantity(digits string) (Quantity, error) {
	q, ok := parseQuantity(digits)
	if !ok {
		return q, refuse(ErrInvalidRecord, "%s is not a quantity: %s", quote(digits), quantityForm)
	}
	return q, nil
}

// ParseTime reads a clock value, which is a quantity of Unix milliseconds.
func ParseTime(digits string) (Quantity, error) {
	q, ok := parseQuantity(digits)
	if !ok {
		return q, refuse(ErrInvalidTime, "now is %s, not a time in Unix milliseconds: %s", quote(digits), quantityForm)
	}
	return q, nil
}

const quantityForm = "write 1 to 100 digits with no sign, point or leading zero"

func parseQuantity(digits string) (Quantity, bool) {
	if len(digits) == 0 || len(digits) > MaxDigits || (digits[0] == '0' && len(digits) > 1) {
		return Quantity{}, false
	}
	if strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return Quantity{}, false
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return Q(n), true
	}
	return Quantity{large: digits}, true
}

// Uint64 returns q, and whether it fits.
func (q Quantity) Uint64() (uint64, bool) { return q.small, q.large == "" }

// Big returns q as a new big.Int.
func (q Quantity) Big() *big.Int {
	if q.large == "" {
		return new(big.Int).SetUint64(q.small)
	}
	n, _ := new(big.Int).SetString(q.large, 10)
	return n
}

func fromBig(n *big.Int) Quantity {
	if n.IsUint64() {
		return Q(n.Uint64())
	}
	return Quantity{large: n.String()}
}

// Add returns q + other.
func (q Quantity) Add(other Quantity) Quantity {
	if sum, carry := bits.Add64(q.small, other.small, 0); carry == 0 && q.large == "" && other.large == "" {
		return Q(sum)
	}
	return fromBig(new(big.Int).Add(q.Big(), other.Big()))
}

// Sub returns q − other, or 0 if other is greater.
func (q Quantity) Sub(other Quantity) Quantity {
	switch {
	case !other.Less(q):
		return Quantity{}
	case q.large == "":
		return Q(q.small - other.small)
	default:
		return fromBig(new(big.Int).Sub(q.Big(), other.Big()))
	}
}

// Compare returns -1, 0 or 1 as q is less than, equal to or greater than other.
func (q Quantity) Compare(other Quantity) int {
	if q.large == "" && other.large == "" {
		return cmp.Compare(q.small, other.small)
	}
	return cmp.Or(cmp.Compare(len(q.large), len(other.large)), strings.Compare(q.large, other.large))
}

// Less reports whether q < other.
func (q Quantity) Less(other Quantity) bool { return q.Compare(other) < 0 }

// IsZero reports whether q is 0.
func (q Quantity) IsZero() bool { return q == Quantity{} }

func (q Quantity) String() string {
	if q.large != "" {
		return q.large
	}
	return strconv.FormatUint(q.small, 10)
}

// AppendText appends q's digits.
func (q Quantity) AppendText(dst []byte) ([]byte, error) {
	if q.large != "" {
		return append(dst, q.large...), nil
	}
	return strconv.AppendUint(dst, q.small, 10), nil
}

// MarshalText returns q's digits.
func (q Quantity) MarshalText() ([]byte, error) { return q.AppendText(nil) }

// UnmarshalText is [ParseQuantity].
func (q *Quantity) UnmarshalText(digits []byte) (err error) {
	*q, err = ParseQuantity(string(digits))
	return err
}
