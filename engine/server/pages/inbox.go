package pages

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

var sortChoices = []choice{{"", "Oldest first"}, {"newest", "Newest first"}, {"deadline", "Soonest deadline"}, {"amount", "Largest amount"}}

func inboxOrder(sort string) func(a, b requestRow) int {
	return func(a, b requestRow) (order int) {
		switch sort {
		case "newest":
			order = b.CreatedAt.Compare(a.CreatedAt)
		case "deadline":
			order = a.AnswerBy.Compare(b.AnswerBy)
		case "amount":
			order = cmp.Or(b.Amount, &finite.Quantity{}).Compare(*cmp.Or(a.Amount, &finite.Quantity{}))
		}
		return cmp.Or(order, a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	}
}

// A facet is a field of a request that the inbox can be narrowed by.
type facet struct {
	name, label string
	of          func(*requestRow) string
}

var facets = []facet{
	{"mission", "Mission", func(r *requestRow) string { return r.Mission }},
	{"capability", "Action", func(r *requestRow) string { return r.Headline.Verb }},
	{"requester", "Asked by", func(r *requestRow) string { return r.Requester }},
	{"requirement", "Needs", func(r *requestRow) string { return r.Requirement }},
}

func (v *visit) facetMenu(f facet, rows []requestRow) menu {
	counts := map[string]int{}
	for i := range rows {
		counts[f.of(&rows[i])]++
	}
	return v.nameMenu(f.name, f.label, slices.Sorted(maps.Keys(counts)), func(name string) string {
		return fmt.Sprintf("%s (%d)", shortName(name), counts[name])
	})
}

// inboxView is the query that keeps the inbox's order and filters, from one request to the next.
func (v *visit) inboxView() string {
	view := url.Values{"sort": {v.query("sort")}, "q": {v.query("q")}}
	for _, f := range facets {
		view.Set(f.name, v.query(f.name))
	}
	maps.DeleteFunc(view, func(_ string, values []string) bool { return values[0] == "" })
	if len(view) == 0 {
		return ""
	}
	return "?" + view.Encode()
}

// An inbox has the requests that wait for one person, and in order those that pass their filters.
type inbox struct {
	waiting, matching []requestRow
	// further is the cursor of whatever one visit could not read.
	further string
}

func (v *visit) readInbox(from engine.Page) (in inbox, err error) {
	mission, search, filters := decodeID(v.query("mission")), strings.ToLower(v.query("q")), v.r.URL.Query()
	if mission != "" && !finite.IsText(mission) {
		return in, errNoPage
	}
	in.waiting, in.further, err = readRows(from, func(page engine.Page) (engine.List[engine.RequestDetails], error) {
		return v.Engine.Requests(v.ctx, v.caller.Principal, mission, page)
	}, func(details engine.RequestDetails) (requestRow, bool) {
		if !details.Answerable || !v.caller.MayAnswer(details.Requirement) {
			return requestRow{}, false
		}
		row := newRequestRow(&details)
		excludes := func(f facet) bool { return filters.Get(f.name) != "" && decodeID(filters.Get(f.name)) != f.of(&row) }
		if !slices.ContainsFunc(facets, excludes) && (search == "" || mentions(&details.Request, search)) {
			in.matching = append(in.matching, row)
		}
		return row, true
	})
	slices.SortFunc(in.matching, inboxOrder(v.query("sort")))
	return in, err
}

func mentions(request *engine.Request, lowerCase string) bool {
	words := headlineOf(request).String()
	if request.Action != nil {
		words += " " + request.Action.Payload.String()
	}
	return strings.Contains(strings.ToLower(words), lowerCase)
}

type inboxPage struct {
	Rows              []requestRow
	Waiting, Matching int
	// Partial says that there are more requests than one visit reads.
	Partial bool
	// Newest is when the last of those that match was asked.
	Newest       finite.Quantity
	Search, View string
	Menus        []menu
	Pager        pager
}

func showInbox(v *visit) error {
	list := v.listing("/", "inbox")
	in, err := v.readInbox(list.from(windowSize))
	if err != nil {
		return err
	}
	page := inboxPage{
		Waiting: len(in.waiting), Matching: len(in.matching), Partial: in.further != "" || list.cursor() != "",
		Search: v.query("q"), View: v.inboxView(), Menus: []menu{{"sort", "Order", v.query("sort"), sortChoices}},
	}
	if page.Rows, page.Pager, err = paginate(list, in.matching, requestListSize, in.further); err != nil {
		return err
	}
	for _, f := range facets {
		page.Menus = append(page.Menus, v.facetMenu(f, in.waiting))
	}
	title := "Inbox"
	if len(in.matching) > 0 {
		title, page.Newest = fmt.Sprintf("(%d) Inbox", len(in.matching)), slices.MaxFunc(in.matching, inboxOrder("")).CreatedAt
	}
	return v.render(http.StatusOK, "inbox", title, page)
}

// showNext leads to the request that follows this one in the inbox, or else to its first, or else to the inbox.
func showNext(v *visit) error {
	details, err := v.request()
	if err != nil {
		return err
	}
	in, err := v.readInbox(engine.Page{Limit: windowSize})
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(in.matching, func(row requestRow) bool { return row.ID == details.ID })
	if len(others) == 0 {
		return v.redirect("/" + v.inboxView())
	}
	at, _ := slices.BinarySearchFunc(others, newRequestRow(&details), inboxOrder(v.query("sort")))
	return v.redirect(requestPath(others[at%len(others)].ID) + v.inboxView())
}
