package pages

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/typed"
)

func parseNumber(what, entered string) (finite.Quantity, error) {
	q, err := typed.Number(entered)
	if err != nil {
		return q, invalid(fmt.Sprintf("The %s must be a whole number, such as 1500 or 1,500, and %.40q is not one.", what, entered))
	}
	return q, nil
}

// parsePositive returns zero for an empty field.
func parsePositive(what, entered string) (finite.Quantity, error) {
	if entered == "" {
		return finite.Quantity{}, nil
	}
	q, err := parseNumber(what, entered)
	if err == nil && q.IsZero() {
		err = invalid("The " + what + " must be a whole number from 1 up.")
	}
	return q, err
}

// parseTime reads what a date or time field sends, as UTC.
func parseTime(what, entered string) (finite.Quantity, error) {
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, entered); err == nil && t.Unix() >= 0 {
			return finite.Millis(t), nil
		}
	}
	return finite.Quantity{}, invalid(fmt.Sprintf("The %s must be a date from 1970 on, such as 2030-01-31 or 2030-01-31T17:00, and %.40q is not one.", what, entered))
}

func parseFutureTime(what, entered string, now finite.Quantity) (finite.Quantity, error) {
	then, err := parseTime(what, entered)
	if err == nil && !now.Less(then) {
		err = invalid(fmt.Sprintf("The %s, %s UTC, has passed.", what, entered))
	}
	return then, err
}

// parseNames reads one name from each line.
func parseNames(entered string) (names []string) {
	for line := range strings.Lines(entered) {
		if name := strings.TrimSpace(line); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
