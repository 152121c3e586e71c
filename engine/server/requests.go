package server

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/internal/inflight"
)

func (s *Server) requestOf(request engine.Request) client.Request {
	return client.Request{Request: request, URL: s.RequestURL(request.ID)}
}

func (s *Server) detailsFor(caller identity.Caller) func(engine.RequestDetails) client.RequestDetails {
	return func(details engine.RequestDetails) client.RequestDetails {
		inScope := caller.MayAnswer(details.Requirement)
		details.Answerable, details.Retractable = details.Answerable && inScope, details.Retractable && inScope
		return client.RequestDetails{RequestDetails: details, URL: s.RequestURL(details.ID)}
	}
}

// A requestList is one of the engine's lists of requests.
type requestList func(*engine.Engine, context.Context, engine.Principal, string, engine.Page) (engine.List[engine.RequestDetails], error)

func (s *Server) listRequests(of requestList) endpoint {
	return func(x *exchange) (reply, error) {
		return paged(x, "requests", func(page engine.Page) (engine.List[client.RequestDetails], error) {
			list, err := of(s.config.Engine, x.ctx, x.who, x.query.Get("mission"), page)
			return mapList(list, s.detailsFor(x.caller)), err
		})
	}
}

func (s *Server) readRequest(x *exchange) (reply, error) {
	details, err := s.config.Engine.Request(x.ctx, x.who, x.PathValue("request"))
	return reply{body: s.detailsFor(x.caller)(details)}, err
}

func (s *Server) propose(x *exchange) (reply, error) {
	proposal, err := parseBody(s, x, func(body []byte) (proposal engine.Proposal, err error) {
		err = decode(body, &proposal)
		proposal.Document = proposal.Document.Packed()
		return proposal, err
	})
	// Let the engine refuse a caller who is confined to other missions, so that the refusal is recorded.
	if err != nil && x.who.MayEnter(x.mission()) {
		return reply{}, err
	}
	request, err := s.config.Engine.Propose(x.ctx, x.who, x.mission(), proposal)
	return reply{status: http.StatusAccepted, body: s.requestOf(request), location: s.config.PublicURL + "/v1/requests/" + request.ID}, err
}

// answerHandler passes the token to [engine.Prove], which records a denial. It reads no body
// until the token is accepted, and records nothing of a request that has no token.
func (s *Server) answerHandler(answer func(*exchange, approvers.Proof, engine.Terms) (engine.Request, error)) handler {
	identities := s.config.Identities
	prove := func(ctx context.Context, r *http.Request) (approvers.Proof, error) {
		return engine.Prove(ctx, s.config.Engine, identities.Approvers(), bearerToken(r), r.PathValue("request"))
	}
	serve := func(x *exchange) (reply, error) {
		proof, err := prove(x.ctx, x.Request)
		if err != nil {
			return reply{}, err
		}
		terms, err := parseBody(s, x, parseTerms)
		if err != nil {
			return reply{}, err
		}
		request, err := answer(x, proof, terms)
		return reply{body: s.requestOf(request)}, err
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := identities.Identify(r.Context(), bearerToken(r))
		if err == nil {
			return s.serveExchange(&exchange{Request: r, writer: w, caller: caller, who: caller.Principal}, serve)
		}
		if bearerToken(r) != "" {
			s.recordBadToken(r, prove)
		}
		// Only a known caller learns whether there is such a request.
		return err
	}
}

// recordBadToken records an answer whose token was not accepted, unless memory is short.
// All such callers share the memory of one principal.
func (s *Server) recordBadToken(r *http.Request, prove func(context.Context, *http.Request) (approvers.Proof, error)) {
	ctx, cancel := context.WithTimeout(r.Context(), decideTimeout)
	defer cancel()
	hold := s.pools.For(engine.Principal{})
	defer hold.Release()
	if hold.Take(ctx, inflight.ReadBytes) == nil {
		_, _ = prove(ctx, r) // The caller is told that the token is bad, whatever comes of this.
	}
}

func (s *Server) approve(x *exchange, proof approvers.Proof, terms engine.Terms) (engine.Request, error) {
	return s.config.Engine.Approve(x.ctx, x.PathValue("request"), proof, terms)
}

func (s *Server) reject(x *exchange, proof approvers.Proof, terms engine.Terms) (engine.Request, error) {
	if terms != (engine.Terms{Note: terms.Note}) {
		return engine.Request{}, refuse(finite.ErrInvalidRecord, "a rejection takes only a reason")
	}
	return s.config.Engine.Reject(x.ctx, x.PathValue("request"), proof, terms.Note)
}

func (s *Server) retract(x *exchange, proof approvers.Proof, terms engine.Terms) (engine.Request, error) {
	if terms != (engine.Terms{}) {
		return engine.Request{}, refuse(finite.ErrInvalidRecord, "taking an answer back takes no fields")
	}
	return s.config.Engine.Retract(x.ctx, x.PathValue("request"), proof)
}

func parseTerms(body []byte) (terms engine.Terms, err error) {
	if len(body) <= finite.MaxInputBytes && len(bytes.TrimSpace(body)) == 0 {
		return terms, nil
	}
	var sent struct {
		Note      string         `json:"note"`
		Reason    string         `json:"reason"`
		Uses      jsontext.Value `json:"uses"`
		ExpiresAt jsontext.Value `json:"expiresAt"`
		Standing  bool           `json:"standing"`
	}
	if err := decode(body, &sent); err != nil {
		return terms, err
	}
	if sent.Note != "" && sent.Reason != "" {
		return terms, refuse(finite.ErrInvalidRecord, "note and reason are the same field; give one")
	}
	terms.Note, terms.Standing = cmp.Or(sent.Note, sent.Reason), sent.Standing
	if terms.Uses, err = parsePositive("uses", sent.Uses); err == nil {
		terms.ExpiresAt, err = parsePositive("expiresAt", sent.ExpiresAt)
	}
	return terms, err
}

// parsePositive refuses zero, which the engine would take for the default and so allow
// more than the reviewer said.
func parsePositive(field string, value jsontext.Value) (finite.Quantity, error) {
	if value == nil {
		return finite.Quantity{}, nil
	}
	quantity, err := parseQuantity(value)
	if err != nil || quantity.IsZero() {
		return finite.Quantity{}, refuse(finite.ErrInvalidRecord, `%s must be a whole number above zero, such as "2"`, field)
	}
	return quantity, nil
}
