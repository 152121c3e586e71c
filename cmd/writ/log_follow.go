package main

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server/client"
)

const followInterval = 500 * time.Millisecond

// A follower finds, at each poll, the calls that have begun or ended since the last.
type follower struct {
	remoteCall
	filter engine.CallFilter
	// outcome is filtered here and not by the service, since a call that is open may end with it.
	outcome engine.CallOutcome
	cursors map[string]cursor
	// ownCallsOnly is set for a caller who may read their own calls, but not the length of the journal.
	ownCallsOnly bool
}

// A cursor is how far a mission has been followed.
type cursor struct {
	seen uint64
	// open has the entries of the calls that had not ended.
	open []uint64
}

func follow(c remoteCall, filter engine.CallFilter, backlog uint) error {
	f := &follower{remoteCall: c, filter: filter, outcome: filter.Outcome, cursors: map[string]cursor{}}
	if f.outcome.Effect() != "" {
		f.filter.Outcome = ""
	}
	calls, err := f.poll(backlog)
	if err != nil {
		return err
	}
	layout, columns := newLogLayout(c, len(c.args) == 0), new(table)
	rows := [][]string{strings.Fields(layout.headings())}
	for failing := false; ; rows = nil {
		if c.json {
			for _, call := range calls {
				if err := c.printJSON(call); err != nil {
					return err
				}
			}
		} else {
			for _, call := range calls {
				rows = append(rows, layout.row(call))
			}
			if err := columns.print(c.OutOrStdout(), rows); err != nil {
				return err
			}
		}
		select {
		case <-c.Context().Done():
			return nil
		case <-time.After(followInterval):
		}
		calls, err = f.poll(^uint(0))
		if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status < http.StatusInternalServerError {
			return err
		}
		if err != nil && !failing && c.Context().Err() == nil {
			c.PrintErrf("%s: %s; trying again\n", c.CommandPath(), indented(err.Error(), "  "))
		}
		failing = err != nil
	}
}

// poll returns at most so many of the newest calls, oldest first. If it fails, the next poll finds them.
func (f *follower) poll(most uint) (calls []loggedCall, err error) {
	lengths, err := f.journalLengths()
	if err != nil {
		return nil, err
	}
	moved := map[string]cursor{}
	for _, mission := range slices.Sorted(maps.Keys(lengths)) {
		if !f.ownCallsOnly && lengths[mission] == f.cursors[mission].seen {
			continue
		}
		found, next, err := f.pollMission(mission, most)
		if err != nil {
			return nil, err
		}
		// What the filter passed over is not searched again.
		next.seen = max(next.seen, lengths[mission])
		calls, moved[mission] = append(calls, found...), next
	}
	maps.Copy(f.cursors, moved)
	slices.SortStableFunc(calls, func(a, b loggedCall) int { return a.Time.Compare(b.Time) })
	return calls[uint(len(calls))-min(most, uint(len(calls))):], nil
}

func (f *follower) journalLengths() (map[string]uint64, error) {
	if !f.ownCallsOnly {
		missions, err := f.missions()
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusForbidden || len(f.args) == 0 {
			lengths := map[string]uint64{}
			for _, mission := range missions {
				lengths[mission.ID] = mission.Entries
			}
			return lengths, err
		}
		f.ownCallsOnly = true
	}
	return map[string]uint64{f.args[0]: 0}, nil
}

func (f *follower) pollMission(mission string, most uint) (calls []loggedCall, next cursor, err error) {
	last, filter := f.cursors[mission], f.filter
	note := func(call engine.CallRecord) {
		if f.outcome == "" || f.outcome == call.Outcome {
			calls = append(calls, loggedCall{mission, call})
		}
	}
	next.seen, filter.AfterEntry = last.seen, last.seen
	for call, err := range f.service.Calls(f.Context(), mission, filter) {
		if err != nil {
			return nil, last, err
		}
		if next.seen = max(next.seen, call.Entry); uint(len(calls)) == most {
			break
		}
		if note(call); call.Outcome == engine.CallOpen {
			next.open = append(next.open, call.Entry)
		}
	}
	for _, entry := range last.open {
		switch call, err := f.service.Call(f.Context(), mission, entry); {
		case err != nil:
			return nil, last, err
		case call.Entry != entry: // It was tried again, and that try is listed.
		case call.Outcome == engine.CallOpen:
			next.open = append(next.open, entry)
		default:
			note(call.CallRecord)
		}
	}
	slices.Reverse(calls)
	return calls, next, nil
}
