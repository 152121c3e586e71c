package server

import (
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

func (s *Server) listCounts(x *exchange) (reply, error) {
	return paged(x, "counts", func(page engine.Page) (engine.List[engine.Count], error) {
		return s.config.Engine.Counts(x.ctx, x.who, x.mission(), page)
	})
}

func (s *Server) listFacts(x *exchange) (reply, error) {
	return paged(x, "facts", func(page engine.Page) (engine.List[engine.KnownFact], error) {
		return s.config.Engine.Facts(x.ctx, x.who, x.mission(), page)
	})
}

func (s *Server) clearFacts(x *exchange) (reply, error) {
	filter, err := parseBody(s, x, parseFactFilter)
	if err != nil {
		return reply{}, err
	}
	cleared, err := s.config.Engine.ClearFacts(x.ctx, x.who, x.mission(), filter)
	return reply{body: client.Cleared{Cleared: cleared}}, err
}

// parseFactFilter refuses an empty or null field, which the engine would take to mean all.
func parseFactFilter(body []byte) (filter engine.FactFilter, err error) {
	var given map[string]string
	if err = decode(body, &filter); err == nil {
		err = decode(body, &given)
	}
	for name, value := range given {
		if value == "" {
			return filter, refuse(finite.ErrInvalidRecord, "field %.100q is empty; give it a value, or leave it out to clear all", name)
		}
	}
	return filter, err
}
