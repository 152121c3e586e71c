package pages

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

const (
	minuteMillis = 60_000
	hourMillis   = 60 * minuteMillis
	dayMillis    = 24 * hourMillis
	yearMillis   = 365.25 * dayMillis
)

// number writes every digit, in groups of three.
func number(q finite.Quantity) template.HTML {
	digits := q.String()
	var grouped strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%3 == 0 {
			grouped.WriteByte(',')
		}
		grouped.WriteByte(digits[i])
	}
	return template.HTML(`<data value="` + digits + `">` + grouped.String() + "</data>")
}

func count(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

const yearTenThousand = 253402300800000

func timestamp(millis finite.Quantity) template.HTML {
	if !millis.Less(finite.Q(yearTenThousand)) {
		return "after the year 9999 (" + number(millis) + " ms)"
	}
	t := time.UnixMilli(millis.Big().Int64()).UTC()
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `">` + t.Format("2 Jan 2006, 15:04:05 UTC") + "</time>")
}

// relative says roughly how far then is from the mission's time.
func relative(then, now finite.Quantity) string {
	form, distance := "%s ago", now.Sub(then)
	if now.Less(then) {
		form, distance = "in %s", then.Sub(now)
	}
	millis, fits := distance.Uint64()
	rounded := func(unit uint64, name string) string { return fmt.Sprintf(form, count((millis+unit/2)/unit, name)) }
	switch {
	case !fits || millis > 1000*yearMillis:
		return fmt.Sprintf(form, "over 1000 years")
	case millis >= 2*yearMillis:
		return rounded(yearMillis, "year")
	case millis >= 2*dayMillis:
		return rounded(dayMillis, "day")
	case millis >= 90*minuteMillis:
		return rounded(hourMillis, "hour")
	case millis >= minuteMillis:
		return rounded(minuteMillis, "minute")
	case now.Less(then):
		return "in under a minute"
	}
	return "just now"
}

// minutes writes a span as a field of minutes takes it.
func minutes(s engine.Span) string {
	return strconv.FormatFloat(float64(s)/minuteMillis, 'f', -1, 64)
}

// span writes a length of time in words, if it is whole in some unit.
func span(s engine.Span) string {
	for _, unit := range []struct {
		millis engine.Span
		name   string
	}{{dayMillis, "day"}, {hourMillis, "hour"}, {minuteMillis, "minute"}} {
		if s%unit.millis == 0 {
			return count(uint64(s/unit.millis), unit.name)
		}
	}
	return s.String()
}
