package pages

import (
	"net/url"
	"strconv"
	"time"

	"github.com/writ/writ/engine"
)

const (
	// listSize is the length of each list about missions, and requestListSize that of each list of requests.
	listSize        = 25
	requestListSize = 50
	// windowSize is the most rows that one visit reads in order to sort or count them.
	windowSize = 5000

	// These bound the work of one list, however little of it the person may see.
	maxReads    = 25
	readSize    = windowSize / maxReads
	maxListTime = 5 * time.Second
)

// readRows reads a list from a cursor on, until it has page.Limit rows or reaches maxReads
// or maxListTime. The engine's own pages may be short or empty without being the last.
func readRows[Item, Row any](page engine.Page, read func(engine.Page) (engine.List[Item], error), row func(Item) (Row, bool)) (rows []Row, next string, err error) {
	wanted, began := page.Limit, time.Now()
	for range maxReads {
		page.Limit = min(wanted-len(rows), readSize)
		list, err := read(page)
		if err != nil {
			return nil, "", err
		}
		for _, item := range list.Items {
			if made, shown := row(item); shown {
				rows = append(rows, made)
			}
		}
		page.After = list.Next
		if list.Next == "" || len(rows) >= wanted || time.Since(began) > maxListTime {
			break
		}
	}
	return rows, page.After, nil
}

func keepAll[Item any](item Item) (Item, bool) { return item, true }

// A listing is one of a page's lists. Its name is the id of its section, and the query
// parameter that holds its cursor. A list that is read a window at a time also has a row to start at.
type listing struct {
	v          *visit
	path, name string
}

func (v *visit) listing(path, name string) listing { return listing{v, path, name} }

func (l listing) cursor() string { return l.v.query(l.name) }

func (l listing) startName() string { return l.name + "-start" }

// from selects that many rows, starting at the list's cursor.
func (l listing) from(rows int) engine.Page { return engine.Page{After: l.cursor(), Limit: rows} }

// A pager links to a list's first and next pages. Either may be empty.
type pager struct{ First, Next string }

func (l listing) link(cursor string, start uint64) string {
	query := l.v.r.URL.Query()
	for _, name := range []string{l.name, l.startName(), unsentParameter} {
		query.Del(name)
	}
	if cursor != "" {
		query.Set(l.name, cursor)
	}
	if start > 0 {
		query.Set(l.startName(), strconv.FormatUint(start, 10))
	}
	return l.v.base + l.path + (&url.URL{RawQuery: query.Encode(), Fragment: l.name}).String()
}

func (l listing) pager(next string) (p pager) {
	if l.cursor() != "" || l.v.query(l.startName()) != "" {
		p.First = l.link("", 0)
	}
	if next != "" {
		p.Next = l.link(next, 0)
	}
	return p
}

// paginate returns one page of a window of rows. Its last page links to the next window, whose cursor is further.
func paginate[Row any](l listing, window []Row, size uint64, further string) ([]Row, pager, error) {
	start, err := l.v.queryNumber(l.startName(), 0)
	rows, links := window[min(start, uint64(len(window))):], l.pager(further)
	if uint64(len(rows)) > size {
		rows, links.Next = rows[:size], l.link(l.cursor(), start+size)
	}
	return rows, links, err
}

// queryNumber reads a query parameter that is a number.
func (v *visit) queryNumber(name string, otherwise uint64) (uint64, error) {
	if v.query(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(v.query(name), 10, 63)
	if err != nil {
		return 0, errNoPage
	}
	return n, nil
}
