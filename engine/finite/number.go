package finite

import (
	"strconv"
	"strings"
)

const maxSafeInteger = 1<<53 - 1

// readNumber returns a JSON number as an int64 or a float64, or false if
// neither keeps the value that was written.
func readNumber(written string) (any, bool) {
	if !strings.ContainsAny(written, ".eE") {
		n, err := strconv.ParseInt(written, 10, 64)
		return n, err == nil && -maxSafeInteger <= n && n <= maxSafeInteger
	}
	digits, exponent, ok := decimal(written)
	if digits == "" {
		return int64(0), true
	}
	// No float64 needs more than 17 digits, and this keeps ParseFloat's input short.
	if !ok || len(digits) > 17 {
		return nil, false
	}
	f, err := strconv.ParseFloat(digits+"e"+strconv.FormatInt(exponent, 10), 64)
	if err != nil || f > maxSafeInteger {
		return nil, false
	}
	keptDigits, keptExponent, _ := decimal(strconv.FormatFloat(f, 'e', -1, 64))
	if written[0] == '-' {
		f = -f
	}
	if exponent >= 0 {
		return int64(f), true
	}
	return f, keptDigits == digits && keptExponent == exponent
}

// decimal returns a number's magnitude as digits × 10^exponent, with no zero at
// either end of the digits, or false if the exponent is absurd.
func decimal(number string) (digits string, exponent int64, ok bool) {
	ok = true
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		var err error
		exponent, err = strconv.ParseInt(number[at+1:], 10, 32)
		number, ok = number[:at], err == nil
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits = strings.TrimRight(padded, "0")
	return digits, exponent - int64(len(fraction)) + int64(len(padded)-len(digits)), ok
}
