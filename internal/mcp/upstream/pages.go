package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/writ/writ/internal/mcp/wire"
)

// maxPages stops a server whose cursors never end.
const maxPages = 1000

// ParsePage returns the entries in a member of a list's result, and its next cursor if it has one.
func ParsePage(result []byte, member string) (entries []rawJSON, cursor rawJSON, err error) {
	var members map[string]rawJSON
	if err = json.Unmarshal(result, &members, wire.Verbatim); err == nil && members[member] != nil {
		err = json.Unmarshal(members[member], &entries, wire.Verbatim)
	}
	if err != nil {
		return nil, nil, &Failure{Reason: fmt.Sprintf("The server's list of %s is malformed.", member), detail: err.Error()}
	}
	if cursor = members["nextCursor"]; cursor.Kind() == 'n' {
		cursor = nil
	}
	return entries, cursor, nil
}

// AllPages follows a list's cursors, of which "" is one only if emptyIsCursor. Where a server pages badly, by going
// round in circles or by refusing its own cursor, the list ends there. No entry comes twice.
func AllPages(member string, emptyIsCursor bool, fetch func(cursor rawJSON) ([]byte, error)) (all []rawJSON, err error) {
	var cursor rawJSON
	cursors, seen, size := map[string]bool{}, map[string]bool{}, 0
	for range maxPages {
		result, err := fetch(cursor)
		if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && cursor != nil && answer.Code == jsonrpc.CodeInvalidParams {
			break
		} else if err != nil {
			return nil, err
		}
		var entries []rawJSON
		if entries, cursor, err = ParsePage(result, member); err != nil {
			return nil, err
		}
		had := len(all)
		for _, entry := range entries {
			if !seen[string(entry)] {
				all, seen[string(entry)] = append(all, entry), true
			}
		}
		size += len(result)
		last := cursor == nil || string(cursor) == `""` && !emptyIsCursor
		repeats := len(all) == had && (len(entries) > 0 || cursors[string(cursor)])
		if last || repeats || size > wire.MaxMessageBytes {
			break
		}
		cursors[string(cursor)] = true
	}
	return all, nil
}

func (s *session) list(ctx context.Context, method, member string) ([]rawJSON, error) {
	// Before the newest revision, many servers ended a list with an empty cursor.
	return AllPages(member, s.stateless(), func(cursor rawJSON) ([]byte, error) {
		out := outgoing{method: method}
		if cursor != nil {
			out.params = map[string]any{"cursor": cursor}
		}
		return s.request(ctx, out)
	})
}

// List returns all the entries of one of the server's lists.
func (s *Server) List(ctx context.Context, method, member string) (entries []rawJSON, err error) {
	err = s.withSession(ctx, func(live *session) error {
		entries, err = live.list(ctx, method, member)
		return err
	})
	return entries, err
}
