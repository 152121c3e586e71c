package main

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/dev"
)

type logFlags struct {
	filter          engine.CallFilter
	refused, follow bool
	limit           uint
	entry           uint64
}

// A loggedCall is a call and the mission that it is in.
type loggedCall struct {
	Mission string `json:"mission"`
	engine.CallRecord
}

func newLogCommand() *cobra.Command {
	r, f := &remote{}, &logFlags{}
	cmd := r.withFlags(r.command(&cobra.Command{
		Use:   "log [MISSION]",
		Short: "Show what agents did and were refused",
		Long: `Show the calls of one mission, or of all that you may read, newest first. Each line says why the
call was refused or who approved it. An agent may read its own calls by naming the mission.

A long payload is cut at "…", and ends with # and a digest, so that two can be told apart.
--entry shows one call whole. With --follow, a call that is open is shown again when it ends.
Times are in UTC.`,
		Example: `  writ log --since 24h --refused
  writ log support --follow
  writ log support --entry 12`,
	}, f.run), dev.Owner)
	flags := cmd.Flags()
	flags.Var(timeFlag{&f.filter.Since}, "since", "only calls from this time on: how long ago, such as 24h or 7d, a date in UTC, or an RFC 3339 time")
	flags.Var(timeFlag{&f.filter.Until}, "until", "only calls before this time, written as for --since")
	flags.StringVar(&f.filter.Requester, "requester", "", "only the calls of the principal with this `ID`")
	flags.StringVar(&f.filter.Capability, "capability", "", "only the calls of this `CAPABILITY`")
	flags.StringVar((*string)(&f.filter.Outcome), "outcome", "", "only calls with this `OUTCOME`: open, applied, not-applied, unknown or refused")
	flags.StringVar(&f.filter.Search, "search", "", "only calls with this `TEXT` in their id, capability, resource, payload, code or reasons")
	flags.BoolVar(&f.refused, "refused", false, "only refused calls")
	flags.BoolVarP(&f.follow, "follow", "f", false, "show the last calls, oldest first, and then each new one and how it ends")
	flags.UintVarP(&f.limit, "limit", "n", 0, "only the newest `N` calls (default: all, or 10 with --follow and no --since)")
	flags.Uint64Var(&f.entry, "entry", 0, "show the call of entry `N` whole")
	return cmd
}

func (f *logFlags) run(c remoteCall) error {
	given := c.Flags().Changed
	switch {
	case f.refused && given("outcome"):
		return usagef("give --refused or --outcome, not both")
	case f.follow && given("until"):
		return usagef("--follow has no end; leave out --until")
	case given("entry") && slices.ContainsFunc(strings.Fields("since until requester capability outcome search refused follow limit"), given):
		return usagef("--entry names one call; leave out the filters, --limit and --follow")
	case f.refused:
		f.filter.Outcome = engine.CallRefused
	}
	switch {
	case given("limit"):
	case f.follow && !given("since"):
		f.limit = 10
	default:
		f.limit = ^uint(0)
	}
	if f.follow {
		return follow(c, f.filter, f.limit)
	}
	// An agent may read its own calls in a mission that it may not read.
	missions := c.args
	if len(missions) == 0 {
		all, err := c.missions()
		if err != nil {
			return err
		}
		if len(all) == 0 {
			return fmt.Errorf("%w; name one to see your own calls in it", errNoMission)
		}
		for _, mission := range all {
			missions = append(missions, mission.ID)
		}
	}
	if given("entry") {
		if len(missions) > 1 {
			return usagef("there are %d missions; name the one that entry %d is in", len(missions), f.entry)
		}
		return showCall(c, missions[0], f.entry)
	}
	layout := newLogLayout(c, len(missions) > 1)
	return printPages(c, atMost(f.limit, newestFirst(c, missions, f.filter)), layout.headings(), layout.row)
}

// newestFirst merges the calls of missions, and holds one page of each.
func newestFirst(c remoteCall, missions []string, filter engine.CallFilter) iter.Seq2[loggedCall, error] {
	return func(yield func(loggedCall, error) bool) {
		type source struct {
			head loggedCall
			next func() (engine.CallRecord, error, bool)
		}
		var oldestFirst []source
		advance := func(s source) (err error) {
			var more bool
			if s.head.CallRecord, err, more = s.next(); more && err == nil {
				at, _ := slices.BinarySearchFunc(oldestFirst, s, func(a, b source) int { return a.head.Time.Compare(b.head.Time) })
				oldestFirst = slices.Insert(oldestFirst, at, s)
			}
			return err
		}
		var err error
		for i := 0; i < len(missions) && err == nil; i++ {
			next, stop := iter.Pull2(c.service.Calls(c.Context(), missions[i], filter))
			defer stop()
			err = advance(source{loggedCall{Mission: missions[i]}, next})
		}
		for len(oldestFirst) > 0 && err == nil {
			newest := oldestFirst[len(oldestFirst)-1]
			if oldestFirst = oldestFirst[:len(oldestFirst)-1]; !yield(newest.head, nil) {
				return
			}
			err = advance(newest)
		}
		if err != nil {
			yield(loggedCall{}, err)
		}
	}
}

// atMost yields at most so many items.
func atMost[T any](most uint, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		left := most
		for item, err := range items {
			if left == 0 && err == nil || !yield(item, err) {
				return
			}
			if left--; left == 0 {
				return
			}
		}
	}
}

type logLayout struct {
	remoteCall
	withMission bool
	// names has the approvers so far, by id.
	names map[string]string
}

func newLogLayout(c remoteCall, withMission bool) logLayout {
	return logLayout{c, withMission, map[string]string{}}
}

// approvers looks each person's name up once. One that cannot be read leaves the id.
func (l logLayout) approvers(call loggedCall) (people []string) {
	if slices.ContainsFunc(call.Approvers, func(id string) bool { return l.names[id] == "" }) {
		for _, id := range call.Approvers {
			l.names[id] = cmp.Or(l.names[id], id)
		}
		if details, err := l.service.Call(l.Context(), call.Mission, call.Entry); err == nil && details.ApprovedIn != nil {
			for _, answer := range details.ApprovedIn.Answers {
				l.names[answer.Reviewer] = personText(answer.Name, answer.Reviewer)
			}
		}
	}
	for _, id := range call.Approvers {
		people = append(people, l.names[id])
	}
	return people
}

func (l logLayout) headings() string {
	if l.withMission {
		return "TIME MISSION ENTRY REQUESTER " + callHeadings
	}
	return "TIME ENTRY REQUESTER " + callHeadings
}

func (l logLayout) row(call loggedCall) []string {
	row := []string{timeText(call.Time)}
	if l.withMission {
		row = append(row, call.Mission)
	}
	return slices.Concat(row, []string{strconv.FormatUint(call.Entry, 10), abridged(call.Requester, nameWidth)}, callCells(call.CallRecord, l.approvers(call)))
}

const callHeadings = "CAPABILITY RESOURCE AMOUNT COST OUTCOME DETAILS"

func callCells(call engine.CallRecord, approvers []string) []string {
	details := "-"
	if call.Payload != nil {
		details = payloadText(*call.Payload)
	}
	switch {
	case call.Code == engine.ErrApprovalRequired && len(call.Requests) > 0:
		for _, request := range call.Requests {
			details += fmt.Sprintf("  — needs %q, request %s", request.Requirement.Name, shortID(request.ID))
		}
	case call.Outcome == engine.CallRefused && len(call.Reasons) > 0:
		details += "  — " + abridged(strings.Join(call.Reasons, " | "), 3*textWidth)
	case len(call.Approvers) > 0:
		details += "  — approved by " + approvedByText(approvers, call.Standing)
	}
	return []string{
		abridged(call.Capability, nameWidth), abridged(call.Resource, nameWidth), call.Amount.String(), costText(call), outcomeText(call), strings.TrimSpace(details),
	}
}

func approvedByText(approvers []string, standing bool) string {
	text := strings.Join(approvers, ", ")
	if standing {
		text += ", standing"
	}
	return text
}

func costText(call engine.CallRecord) string {
	if call.Cost == nil {
		return "-"
	}
	return call.Cost.String()
}

func outcomeText(call engine.CallRecord) string {
	if call.Code != "" {
		return fmt.Sprintf("%s: %s", call.Outcome, call.Code)
	}
	if call.Failed {
		return string(call.Outcome) + ", failed"
	}
	return string(call.Outcome)
}
