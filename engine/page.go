package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"strings"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

const (
	defaultPageSize = 100
	// MaxPageSize is the most items that one page holds.
	MaxPageSize = 1000

	// A page ends early once it has looked at this much, whether or not the reader may see it.
	maxHiddenRows = 500
	maxPageBytes  = 2 << 20
	maxPageTime   = time.Second
)

// A Page selects part of a list. The zero value is the first 100 items.
type Page struct {
	// After is the Next of the page before.
	After string
	Limit int
}

func (p Page) size() int { return min(cmp.Or(max(p.Limit, 0), defaultPageSize), MaxPageSize) }

// A List is one page of items.
type List[T any] struct {
	Items []T
	// Next is empty on the last page. A page may be short, or even empty, without being the last.
	Next string
}

// All yields the items of every page of a list. It ends after an error.
func All[T any](list func(Page) (List[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := (Page{}); ; {
			found, err := list(page)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range found.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.After = found.Next; page.After == "" {
				return
			}
		}
	}
}

func invalidCursor(cursor string) error {
	return model.Refuse(finite.ErrInvalidRecord, "%.100q is not a page cursor; pass the one that the page before gave", cursor)
}

// pageWork is what one page has taken so far.
type pageWork struct {
	began  time.Time
	bytes  int
	hidden int
}

func (e *pageWork) exhausted() bool {
	return e.hidden >= maxHiddenRows || e.bytes >= maxPageBytes || e.bytes > 0 && time.Since(e.began) > maxPageTime
}

// A converter makes an item of a row, or returns nil to leave it out. It adds whatever else it reads to the page's
// work.
type converter[T any] func(Row, *pageWork) (*T, error)

// A selection is the records of one kind, in one mission or in all.
type selection struct {
	kind, mission string
	// Ids start with prefix. In one mission, they also sort after from.
	prefix, from string
}

// scan fills a page.
func scan[T any](ctx context.Context, from Store, some selection, page Page, convert converter[T]) (List[T], error) {
	r := Range{Kind: some.kind, Mission: some.mission, Limit: page.size() + 1}
	if start := some.prefix + some.from; start != "" {
		r.AfterMission, r.AfterID = some.mission, start
	}
	if page.After != "" {
		position, err := base64.RawURLEncoding.DecodeString(page.After)
		var valid bool
		if r.AfterMission, r.AfterID, valid = strings.Cut(string(position), "\xff"); err != nil || !valid {
			return List[T]{}, invalidCursor(page.After)
		}
	}
	var list List[T]
	for work := (pageWork{began: time.Now()}); ; {
		rows, err := from.Scan(ctx, r)
		if err != nil {
			return List[T]{}, cmp.Or(ctx.Err(), error(model.Unavailable(err)))
		}
		if len(rows) == 0 {
			return list, nil
		}
		for _, row := range rows {
			if len(list.Items) == page.size() || work.exhausted() {
				list.Next = base64.RawURLEncoding.EncodeToString([]byte(r.AfterMission + "\xff" + r.AfterID))
				return list, nil
			}
			if !strings.HasPrefix(row.ID, some.prefix) {
				// The scan jumps to where such ids would be, in this mission or the next.
				if r.AfterMission, r.AfterID, work.hidden = row.Mission, some.prefix, work.hidden+1; row.ID > some.prefix {
					r.AfterID = "\xff"
				}
				break
			}
			item, err := convert(row, &work)
			if err != nil {
				return List[T]{}, err
			}
			if work.bytes += len(row.Value) + 1; item != nil {
				list.Items = append(list.Items, *item)
			} else {
				work.hidden++
			}
			r.AfterMission, r.AfterID = row.Mission, row.ID
		}
	}
}
