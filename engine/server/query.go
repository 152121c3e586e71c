package server

import (
	"strconv"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

func parseEntryNumber(name, value string) (uint64, error) {
	seq, err := strconv.ParseUint(value, 10, 63)
	if err != nil {
		return 0, refuse(finite.ErrInvalidRecord, "%s is %.40q; it must be the number of a journal entry", name, value)
	}
	return seq, nil
}

func parseTime(name, value string) (finite.Quantity, error) {
	if t, err := time.Parse(time.RFC3339, value); err == nil && t.Unix() >= 0 {
		return finite.Millis(t), nil
	}
	millis, err := finite.ParseQuantity(value)
	if err != nil {
		return millis, refuse(finite.ErrInvalidRecord, "%s is %.40q; it must be Unix milliseconds, or a time from 1970 on such as 2030-01-31T00:00:00Z", name, value)
	}
	return millis, nil
}

// paged replies with one page of a list, as {name: […], "next": cursor}.
func paged[T any](x *exchange, name string, list func(engine.Page) (engine.List[T], error)) (reply, error) {
	page := engine.Page{After: x.query.Get("after")}
	if limit := x.query.Get("limit"); limit != "" {
		var err error
		if page.Limit, err = strconv.Atoi(limit); err != nil || page.Limit < 1 {
			return reply{}, refuse(finite.ErrInvalidRecord, "limit is %.40q; it must be a number from 1 to %d", limit, engine.MaxPageSize)
		}
	}
	found, err := list(page)
	body := map[string]any{name: found.Items}
	if found.Next != "" {
		body["next"] = found.Next
	}
	return reply{body: body}, err
}

func mapList[T, U any](list engine.List[T], convert func(T) U) engine.List[U] {
	converted := engine.List[U]{Next: list.Next}
	for _, item := range list.Items {
		converted.Items = append(converted.Items, convert(item))
	}
	return converted
}
