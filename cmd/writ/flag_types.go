package main

import (
	"errors"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/typed"
)

// quantityFlag is a flag that holds a [finite.Quantity].
type quantityFlag struct{ *finite.Quantity }

func (quantityFlag) Type() string { return "N" }

func (q quantityFlag) Set(digits string) (err error) {
	if *q.Quantity, err = typed.Number(digits); err != nil {
		return errors.New("it must be a whole number such as 1500 or 1,500, with no sign or leading zero")
	}
	return nil
}

// durationFlag is a flag that holds a length of time above zero. As in a policy, it may begin with days.
type durationFlag struct{ length *time.Duration }

func (durationFlag) Type() string { return "DURATION" }

func (d durationFlag) String() string {
	if *d.length == 0 {
		return ""
	}
	return engine.Span(d.length.Milliseconds()).String()
}

func (d durationFlag) Set(text string) error {
	length, ok := typed.Duration(text)
	if !ok || length < time.Millisecond {
		return errors.New("it must be a length of time above zero, such as 30m, 8h or 7d")
	}
	*d.length = length
	return nil
}

// timeAfter takes the service's time as now, since that is the clock that things expire by.
func timeAfter(now finite.Quantity, length time.Duration) finite.Quantity {
	return engine.Span(length.Milliseconds()).After(now)
}

// timeFlag is a flag that holds a time in Unix milliseconds.
type timeFlag struct{ *finite.Quantity }

func (timeFlag) Type() string { return "TIME" }

func (m timeFlag) Set(text string) error {
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		moment, err = time.Parse(time.DateOnly, text)
	}
	if ago, ok := typed.Duration(text); ok {
		moment, err = time.Now().Add(-ago), nil
	}
	if err != nil || moment.UnixMilli() <= 0 {
		return errors.New("it must be how long ago, such as 24h or 7d, or a date after 1970 such as 2030-01-31 or 2030-01-31T09:00:00+01:00")
	}
	*m.Quantity = finite.Millis(moment)
	return nil
}
