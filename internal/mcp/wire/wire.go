// Package wire carries JSON-RPC messages as MCP's stdio transport does, one a line.
// Unlike the SDK's transport it survives a line that is not a message, such as a server's banner.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// NewestRevision is the revision of MCP that has no sessions: every request says who the client is.
const NewestRevision = "2026-07-28"

// MaxMessageBytes is the longest message. A longer one breaks the connection.
const MaxMessageBytes = 64 << 20

// Verbatim has the options that pass on a peer's JSON as it was written. Never use it for JSON that is decided on.
var Verbatim = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// A Conn is an mcp.Connection.
type Conn struct {
	messages chan jsonrpc.Message
	readErr  error
	done     chan struct{}
	close    func()
	writing  sync.Mutex
	out      io.Writer
}

// NewConn returns a connection that writes to out, and reads what [Conn.Scan] gives it. It closes neither stream.
func NewConn(out io.Writer) *Conn {
	c := &Conn{messages: make(chan jsonrpc.Message), done: make(chan struct{}), out: out}
	c.close = sync.OnceFunc(func() { close(c.done) })
	return c
}

// Scan reads lines until in or the connection ends. It skips those for which decode,
// which must not keep its argument, fails.
func (c *Conn) Scan(in io.Reader, decode func(line []byte) (jsonrpc.Message, error)) {
	defer close(c.messages)
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 64<<10), MaxMessageBytes)
	searched := 0
	// A long line arrives in pieces, and must not be searched from its start each time.
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	for scanner.Scan() {
		line := bytes.TrimSpace(scanner.Bytes())
		if len(line) == 0 {
			continue
		}
		if message, err := decode(line); err == nil {
			select {
			case c.messages <- message:
			case <-c.done:
				return
			}
		}
	}
	if c.readErr = io.EOF; scanner.Err() != nil {
		c.readErr = fmt.Errorf("reading a message, of at most %d MiB: %w", MaxMessageBytes>>20, scanner.Err())
	}
}

// Done is closed once the connection has ended, before a Read or Write reports it.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Read returns the next message.
func (c *Conn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case <-c.done:
		return nil, io.EOF
	case message, open := <-c.messages:
		if open {
			return message, nil
		}
		c.close()
		if c.readErr == nil {
			return nil, io.EOF
		}
		return nil, c.readErr
	}
}

// Write sends a message.
func (c *Conn) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.WriteLine(line, nil)
}

// WriteLine sends an encoded message. If beforeEnd is set, it is called when all but the
// last two bytes are written, so the peer cannot have acted on the message yet.
func (c *Conn) WriteLine(line []byte, beforeEnd func()) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if beforeEnd != nil {
		last := len(line) - 1
		_, err = c.out.Write(line[:last])
		line = line[last:]
		beforeEnd()
	}
	if err == nil {
		_, err = c.out.Write(append(line, '\n'))
	}
	if err != nil {
		c.close()
	}
	return err
}

// Close ends the connection.
func (c *Conn) Close() error {
	c.close()
	return nil
}

// SessionID is empty, since a stream is its own session.
func (c *Conn) SessionID() string { return "" }
