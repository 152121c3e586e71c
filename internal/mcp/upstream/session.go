package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

const (
	noticeTimeout = 5 * time.Second
	// codeRejected marks an error that the SDK's transport made up.
	codeRejected = -32005
)

// A session is one connection, from its handshake to its end.
type session struct {
	server *Server
	conn   mcp.Connection
	info   Info
	// revision is the protocol revision, once it is agreed.
	revision atomic.Value
	// http is nil over stdio.
	http *httpLink

	life  context.Context
	fail  context.CancelCauseFunc
	close func() error

	// changes counts the times that the tools may have changed.
	changes atomic.Uint64
	lastID  atomic.Int64
	// pending has a pendingRequest for each open request, by its id.
	pending sync.Map
}

type outgoing struct {
	method       string
	params, meta map[string]any
	progress     func(params []byte)
	cancelled    <-chan struct{}
}

type pendingRequest struct {
	answer chan *jsonrpc.Response
	// progress is handed over, so that a slow client cannot hold up the session's reader.
	progress chan []byte
	// noAnswerDue marks a subscription, which stays open.
	noAnswerDue bool
}

func (s *session) ended() bool { return s.life.Err() != nil }

func (s *session) agreedRevision() string {
	revision, _ := s.revision.Load().(string)
	return revision
}

func (s *session) stateless() bool { return s.agreedRevision() == wire.NewestRevision }

func (s *session) encode(id int64, out outgoing) (*jsonrpc.Request, error) {
	params, meta := map[string]any{}, map[string]any{}
	maps.Copy(params, out.params)
	maps.Copy(meta, out.meta)
	if out.progress != nil {
		meta["progressToken"] = id
	}
	if s.stateless() {
		maps.Copy(meta, statelessMeta())
	}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	encoded, err := json.Marshal(params, wire.Verbatim, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	requestID, err := jsonrpc.MakeID(float64(id))
	return &jsonrpc.Request{ID: requestID, Method: out.method, Params: encoded}, err
}

// request sends a request and returns its result. It ends a session that the server says is out of date, so that the
// next request opens a new one.
func (s *session) request(ctx context.Context, out outgoing) ([]byte, error) {
	result, err := s.exchange(ctx, out)
	if answer, ok := err.(*jsonrpc.Error); ok { //nolint:errorlint // Only a bare one is the server's answer.
		err = failureOf(answer)
	}
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Outdated && s.agreedRevision() != "" {
		if s.changes.Add(1); !failure.keepsSession {
			s.fail(err)
		}
	}
	return result, err
}

func (s *session) exchange(ctx context.Context, out outgoing) ([]byte, error) {
	id := s.lastID.Add(1)
	message, err := s.encode(id, out)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, &Failure{Reason: "The request was not sent.", NotRun: true, detail: err.Error()}
	}
	if s.ended() {
		return nil, errNotSent
	}
	wait := pendingRequest{answer: make(chan *jsonrpc.Response, 1), noAnswerDue: out.method == "subscriptions/listen"}
	if out.progress != nil {
		wait.progress = make(chan []byte, 256)
	}
	s.pending.Store(id, wait)
	defer s.pending.Delete(id)

	ctx, hangUp := context.WithCancel(context.WithValue(ctx, requestIDKey{}, id))
	defer hangUp()
	// Over HTTP a write lasts until the answer begins.
	written := make(chan error, 1)
	go func() { written <- s.conn.Write(ctx, message) }()
	askToStop := sync.OnceFunc(func() {
		if s.http != nil && s.stateless() {
			hangUp()
		} else if out.method != "initialize" {
			go s.notify("notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, id))
		}
	})
	for {
		select {
		case params := <-wait.progress:
			out.progress(params)
		case answer := <-wait.answer:
			for len(wait.progress) > 0 {
				out.progress(<-wait.progress)
			}
			return resultOf(answer)
		case err := <-written:
			if err != nil {
				return nil, writeFailure(err)
			}
		case <-out.cancelled:
			out.cancelled = nil
			askToStop()
		case <-ctx.Done():
			if len(wait.answer) == 0 {
				askToStop()
				return nil, ctx.Err()
			}
		case <-s.life.Done():
			if len(wait.answer) == 0 {
				return nil, endFailure(context.Cause(s.life))
			}
		}
	}
}

func resultOf(answer *jsonrpc.Response) ([]byte, error) {
	switch {
	case answer.Error != nil:
		return nil, answer.Error
	case rawJSON(answer.Result).Kind() != '{':
		return nil, errors.New("the server's result is not a JSON object")
	}
	return answer.Result, nil
}

func (s *session) notify(method string, params []byte) {
	s.send(&jsonrpc.Request{Method: method, Params: params})
}

// send writes a message that gets no answer. If the connection is broken, the next request finds out.
func (s *session) send(message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(s.life, noticeTimeout)
	defer cancel()
	if err := s.conn.Write(ctx, message); err != nil {
		s.server.logger.Debug().Err(err).Msg("cannot write to the MCP server")
	}
}

func (s *session) read() {
	for {
		message, err := s.conn.Read(s.life)
		if err != nil {
			s.fail(err)
			return
		}
		s.receive(message)
	}
}

func (s *session) receive(message jsonrpc.Message) {
	switch message := message.(type) {
	case *jsonrpc.Response:
		s.answer(message.ID.Raw(), message)
	case *jsonrpc.Request:
		switch {
		case message.IsCall() && message.Method == "ping":
			go s.send(&jsonrpc.Response{ID: message.ID, Result: []byte("{}")})
		case message.IsCall():
			go s.send(&jsonrpc.Response{ID: message.ID, Error: &jsonrpc.Error{
				Code: jsonrpc.CodeMethodNotFound, Message: "Writ does not relay a server's requests to the client",
			}})
		case message.Method == "notifications/progress":
			s.noteProgress(message.Params)
		case strings.HasSuffix(message.Method, "/list_changed"):
			s.changes.Add(1)
			s.server.changed(strings.TrimSuffix(strings.TrimPrefix(message.Method, "notifications/"), "/list_changed"))
		}
	}
}

func (s *session) answer(id any, answer *jsonrpc.Response) {
	if wait, ok := s.pending.LoadAndDelete(id); ok {
		wait.(pendingRequest).answer <- answer
	}
}

func (s *session) noteProgress(params []byte) {
	var progress struct {
		Token int64 `json:"progressToken"`
	}
	if json.Unmarshal(params, &progress, wire.Verbatim) != nil {
		return
	}
	if wait, ok := s.pending.Load(progress.Token); ok {
		select {
		case wait.(pendingRequest).progress <- params:
		default:
		}
	}
}
