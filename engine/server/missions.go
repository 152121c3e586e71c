package server

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

func missionOf(mission engine.Mission) client.Mission {
	return client.Mission{ID: mission.Contract.MissionID, Mission: mission}
}

func (s *Server) readCaller(x *exchange) (reply, error) { return reply{body: x.who}, nil }

func (s *Server) createMission(x *exchange) (reply, error) {
	contract, err := parseBody(s, x, finite.ParseContract)
	if err != nil {
		return reply{}, err
	}
	mission, err := s.config.Engine.CreateMission(x.ctx, x.who, contract)
	return reply{
		status: http.StatusCreated, body: missionOf(mission), etag: etagOf(mission.Revision),
		location: s.config.PublicURL + "/v1/missions/" + url.PathEscape(contract.MissionID),
	}, err
}

func (s *Server) readMission(x *exchange) (reply, error) {
	mission, err := s.config.Engine.Mission(x.ctx, x.who, x.mission())
	return reply{body: missionOf(mission), etag: etagOf(mission.Revision)}, err
}

func (s *Server) applyCommand(x *exchange) (reply, error) {
	options, err := expectedRevision(x.Header)
	if err != nil {
		return reply{}, err
	}
	var receipt client.Receipt
	if value := x.query.Get("dryRun"); x.query.Has("dryRun") {
		if receipt.DryRun, err = strconv.ParseBool(value); err != nil {
			return reply{}, refuse(finite.ErrInvalidRecord, "dryRun is %.40q; it must be true or false", value)
		}
	}
	if receipt.DryRun {
		options = append(options, engine.DryRun())
	}
	receipt.Receipt, err = s.config.Engine.ApplyJSON(x.ctx, x.who, x.mission(), x.body, options...)
	if receipt.DryRun {
		return reply{body: receipt}, err
	}
	return reply{body: receipt, etag: etagOf(receipt.Revision)}, err
}

// expectedRevision takes a weak tag too, since a proxy that compresses makes one.
func expectedRevision(header http.Header) ([]engine.ApplyOption, error) {
	values := header.Values("If-Match")
	tag := strings.Join(values, ", ")
	if len(values) == 0 || tag == "*" {
		return nil, nil
	}
	revision, err := strconv.ParseUint(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`), 10, 64)
	if err != nil {
		return nil, refuse(finite.ErrInvalidRecord, `If-Match is %.40q; it must be one revision, such as "12"`, tag)
	}
	return []engine.ApplyOption{engine.IfRevision(revision)}, nil
}

func (s *Server) readOperation(x *exchange) (reply, error) {
	operation, err := s.config.Engine.Operation(x.ctx, x.who, x.mission(), x.PathValue("operation"))
	return reply{body: operation}, err
}

func (s *Server) listMissions(x *exchange) (reply, error) {
	return paged(x, "missions", func(page engine.Page) (engine.List[client.Mission], error) {
		list, err := s.config.Engine.Missions(x.ctx, x.who, page)
		return mapList(list, missionOf), err
	})
}

func (s *Server) listRuns(x *exchange) (reply, error) {
	return paged(x, "runs", func(page engine.Page) (engine.List[engine.Run], error) {
		return s.config.Engine.Runs(x.ctx, x.who, x.mission(), page)
	})
}

func (s *Server) listGrants(x *exchange) (reply, error) {
	return paged(x, "grants", func(page engine.Page) (engine.List[engine.Grant], error) {
		return s.config.Engine.Grants(x.ctx, x.who, x.mission(), page)
	})
}

func (s *Server) listOperations(x *exchange) (reply, error) {
	return paged(x, "operations", func(page engine.Page) (engine.List[engine.Operation], error) {
		return s.config.Engine.Operations(x.ctx, x.who, x.mission(), page)
	})
}

func (s *Server) listUnresolved(x *exchange) (reply, error) {
	return paged(x, "operations", func(page engine.Page) (engine.List[engine.OperationDetails], error) {
		return s.config.Engine.Unresolved(x.ctx, x.who, x.mission(), page)
	})
}

// listJournal gives entries as they were stored, so that a reader can check the chain.
func (s *Server) listJournal(x *exchange) (reply, error) {
	return paged(x, "entries", func(page engine.Page) (engine.List[jsontext.Value], error) {
		list, err := s.config.Engine.Journal(x.ctx, x.who, x.mission(), page)
		return mapList(list, func(entry *engine.Entry) jsontext.Value { return entry.Line() }), err
	})
}
