package upstream

import (
	"bytes"
	"regexp"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// garbledGrace is how long a proper answer may follow a line that looked like a broken one, and was perhaps only a log.
const garbledGrace = time.Second

var (
	leadingID  = regexp.MustCompile(`^[^{]*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d+)`)
	trailingID = regexp.MustCompile(`"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}$`)
	methodName = regexp.MustCompile(`^[^{]*\{[^{]*"method"\s*:`)
)

// decodeLine decodes a line from a server. If the line is broken, it fails the request that the line seems to answer,
// which would otherwise wait until its time-out.
func (s *session) decodeLine(line []byte) (jsonrpc.Message, error) {
	message, err := jsonrpc.DecodeMessage(line)
	if err == nil || methodName.Match(line) {
		return message, err
	}
	match := leadingID.FindSubmatch(line)
	if match == nil {
		match = trailingID.FindSubmatch(line[max(0, len(line)-100):])
	}
	var ids []int64
	if match != nil {
		id, _ := strconv.ParseInt(string(match[1]), 10, 64) // One that is too large is not pending.
		ids = append(ids, id)
	} else if bytes.Contains(line, []byte(`"jsonrpc"`)) {
		for id, wait := range s.pending.Range {
			if !wait.(pendingRequest).noAnswerDue {
				ids = append(ids, id.(int64))
			}
		}
	}
	// With several requests open, a line without an id could be any one's answer.
	if len(ids) == 1 {
		time.AfterFunc(garbledGrace, func() { s.answer(ids[0], &jsonrpc.Response{Error: errGarbled}) })
	}
	return nil, err
}
