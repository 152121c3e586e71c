package server

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

// decode reads a body as strictly as the core reads a command, and with its codes.
func decode(body []byte, into any) error {
	if len(body) > finite.MaxInputBytes {
		return refuse(finite.ErrInputLimit, "the body is over the limit of %d bytes", finite.MaxInputBytes)
	}
	if _, err := finite.ParseObject(body); err != nil {
		return err
	}
	err := json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if err == nil || engine.CodeOf(err) != "" {
		return err
	}
	field, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return refuse(finite.ErrInvalidRecord, "the body does not have the form that /v1/openapi.json gives")
	case errors.Is(err, json.ErrUnknownName):
		return refuse(finite.ErrInvalidRecord, "field %.100q is unknown", field.JSONPointer.LastToken())
	}
	return refuse(finite.ErrInvalidRecord, "field %.100q is of the wrong kind", field.JSONPointer.LastToken())
}

// parseQuantity reads a whole number, or a string of digits.
func parseQuantity(value jsontext.Value) (finite.Quantity, error) {
	return finite.ParseQuantity(string(bytes.Trim(value, `"`)))
}

const (
	// A request is charged requestBytes of memory, plus bodyCopies times its body,
	// which is copied that often on its way to the store.
	requestBytes = 32 << 10
	bodyCopies   = 10
	// maxDiscardBytes is how much of a body that is not wanted is read and dropped.
	// Many clients look at no reply until they have sent everything.
	maxDiscardBytes = 16 << 20
)

// readBody reserves memory for the body before it reads any. A caller who is confined to
// other missions is refused whatever they send, so a long body of theirs is dropped.
func (x *exchange) readBody() error {
	limit := int64(finite.MaxInputBytes)
	outsider := x.mission() != "" && !x.who.MayEnter(x.mission())
	if outsider {
		limit = engine.MaxRefusedBytes
	}
	if x.ContentLength >= 0 {
		limit = min(limit, x.ContentLength)
	}
	err := x.hold.Take(x.Context(), requestBytes+bodyCopies*int(limit))
	if err == nil {
		if x.body, err = io.ReadAll(io.LimitReader(x.Body, limit+1)); err != nil {
			return refuse(finite.ErrInvalidJSON, "the body did not arrive whole, so nothing was decided")
		}
		if int64(len(x.body)) <= limit {
			x.hold.Shrink(requestBytes + bodyCopies*len(x.body))
			return nil
		}
	}
	if outsider {
		x.body = nil
	}
	x.hold.Shrink(len(x.body))
	if x.ContentLength <= maxDiscardBytes {
		_, _ = io.CopyN(io.Discard, x.Body, maxDiscardBytes) // The refusal follows either way.
	}
	return err
}

// maxParsingBytes bounds the bodies that the server parses itself at one time. The engine parses commands.
const maxParsingBytes = 64 << 20

// parseBody waits briefly for the memory to parse a body.
func parseBody[T any](s *Server, x *exchange, parse func([]byte) (T, error)) (parsed T, err error) {
	weight := 0
	if len(x.body) <= finite.MaxInputBytes {
		weight = finite.Weight(x.body)
	}
	if full := s.parsing.Use(x.ctx, weight, func() { parsed, err = parse(x.body) }); full != nil {
		return parsed, full
	}
	return parsed, err
}
