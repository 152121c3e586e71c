package server

import (
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

func (s *Server) listCalls(x *exchange) (reply, error) {
	var filter engine.CallFilter
	for name, values := range x.query {
		var err error
		switch value := values[0]; {
		case len(values) > 1:
			err = refuse(finite.ErrInvalidRecord, "the query parameter %.100q is repeated", name)
		case name == "since":
			filter.Since, err = parseTime(name, value)
		case name == "until":
			// The engine would take zero for no bound.
			if filter.Until, err = parseTime(name, value); err == nil && filter.Until.IsZero() {
				err = refuse(finite.ErrInvalidRecord, "until must be after the start of 1970; leave it out for no bound")
			}
		case name == "requester":
			filter.Requester = value
		case name == "capability":
			filter.Capability = value
		case name == "outcome":
			filter.Outcome = engine.CallOutcome(value)
		case name == "search":
			filter.Search = value
		case name == "afterEntry":
			filter.AfterEntry, err = parseEntryNumber(name, value)
		case name != "limit" && name != "after":
			err = refuse(finite.ErrInvalidRecord, "there is no filter %.100q; there are since, until, requester, capability, outcome, search and afterEntry", name)
		}
		if err != nil {
			return reply{}, err
		}
	}
	return paged(x, "calls", func(page engine.Page) (engine.List[engine.CallRecord], error) {
		return s.config.Engine.Calls(x.ctx, x.who, x.mission(), filter, page)
	})
}

func (s *Server) readCall(x *exchange) (reply, error) {
	seq, err := parseEntryNumber("the entry", x.PathValue("entry"))
	if err != nil {
		return reply{}, err
	}
	call, err := s.config.Engine.Call(x.ctx, x.who, x.mission(), seq)
	return reply{body: call}, err
}

func (s *Server) listSpending(x *exchange) (_ reply, err error) {
	var since finite.Quantity
	if x.query.Has("since") {
		if since, err = parseTime("since", x.query.Get("since")); err != nil {
			return reply{}, err
		}
	}
	return paged(x, "spending", func(page engine.Page) (engine.List[engine.Spending], error) {
		return s.config.Engine.Spending(x.ctx, x.who, x.mission(), since, page)
	})
}
