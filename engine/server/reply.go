package server

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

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
