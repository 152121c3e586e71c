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
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxMessageBytes is the longest message. A longer one breaks the connection.
const MaxMessageBytes = 64 << 20

// Verbatim passes on a peer's JSON as it was written. It is never for what is decided.
var Verbatim = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// A Conn is an [mcp.Connection], and the [mcp.Transport] that yields it.
type Conn struct {
	// AnswerMalformed answers a line that is not a message with an error, as a server must.
	AnswerMalformed bool

	lines   chan []byte
	readErr error
	done    chan struct{}
	close   func()
	writing sync.Mutex
	out     io.Writer
}

// NewConn starts reading from in. It closes neither stream.
func NewConn(in io.Reader, out io.Writer) *Conn {
	c := &Conn{lines: make(chan []byte), done: make(chan struct{}), out: out}
	c.close = sync.OnceFunc(func() { close(c.done) })
	go c.scan(in)
	return c
}

func (c *Conn) scan(in io.Reader) {
	defer close(c.lines)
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
		if line := bytes.TrimSpace(scanner.Bytes()); len(line) > 0 {
			select {
			case c.lines <- bytes.Clone(line):
			case <-c.done:
				return
			}
		}
	}
	if c.readErr = io.EOF; scanner.Err() != nil {
		c.readErr = fmt.Errorf("reading a message, of at most %d MiB: %w", MaxMessageBytes>>20, scanner.Err())
	}
}

// Connect returns c.
func (c *Conn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

// Done is closed once the connection has ended, before a Read or Write reports it.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Read returns the next message.
func (c *Conn) Read(context.Context) (jsonrpc.Message, error) {
	for {
		select {
		case <-c.done:
			return nil, io.EOF
		case line, open := <-c.lines:
			if !open {
				c.close()
				if c.readErr == nil {
					return nil, io.EOF
				}
				return nil, c.readErr
			}
			message, err := jsonrpc.DecodeMessage(line)
			if err == nil {
				return message, nil
			}
			if c.AnswerMalformed {
				if err := c.writeLine(malformed(line)); err != nil {
					return nil, err
				}
			}
		}
	}
}

func malformed(line []byte) []byte {
	code, text := jsonrpc.CodeParseError, "the line is not JSON"
	if jsontext.Value(line).IsValid(Verbatim) {
		code, text = jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message; batches are not supported"
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, text)
}

// Write sends a message.
func (c *Conn) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.writeLine(line)
}

func (c *Conn) writeLine(line []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(line, '\n'))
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
