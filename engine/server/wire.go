package server

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"strconv"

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

// verbatim keeps journal lines and results byte for byte, escapes and all.
var verbatim = jsontext.PreserveRawStrings(true)

type reply struct {
	// status is 200 unless set.
	status         int
	etag, location string
	body           any
}

func (r reply) write(w http.ResponseWriter) error {
	body, err := r.encode()
	if err == nil {
		r.send(w, body)
	}
	return err
}

func (r reply) encode() ([]byte, error) {
	body, err := json.Marshal(r.body, json.Deterministic(true), verbatim)
	return append(body, '\n'), err
}

func (r reply) send(w http.ResponseWriter, body []byte) {
	if r.etag != "" {
		w.Header().Set("ETag", r.etag)
	}
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	send(w, cmp.Or(r.status, http.StatusOK), "application/json", body)
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller has gone, and there is nobody to tell.
}

func etagOf(revision uint64) string { return `"` + strconv.FormatUint(revision, 10) + `"` }

// paged replies with one page of a list, as {name: […], "next": cursor}.
func paged[T any](x *exchange, name string, list func(engine.Page) (engine.List[T], error)) (reply, error) {
	page := engine.Page{After: x.query.Get("after")}
	if limit := x.query.Get("limit"); limit != "" {
		var err error
		if page.Limit, err = strconv.Atoi(limit); err != nil || page.Limit < 1 {
			return reply{}, refuse(finite.ErrInvalidRecord, "limit is %.40q; it must be a number from 1 to %d", limit, engine.MaxPageSize)
		}
	}
	found, err := list(page)
	body := map[string]any{name: found.Items}
	if found.Next != "" {
		body["next"] = found.Next
	}
	return reply{body: body}, err
}

func mapList[T, U any](list engine.List[T], convert func(T) U) engine.List[U] {
	converted := engine.List[U]{Next: list.Next}
	for _, item := range list.Items {
		converted.Items = append(converted.Items, convert(item))
	}
	return converted
}
