package main

import (
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/engine/server/client"
)

// shortIDLength is the least number of hex digits that name a request. An agent cannot choose a
// request's key, and each try at a new one costs it a journal entry, so 48 bits are too many for
// it to make a request with the short id of one that a reviewer has seen.
const shortIDLength = 12

var hexDigits = regexp.MustCompile(`^[0-9a-f]+$`)

func keyOf(requestID string) string { return requestID[strings.IndexByte(requestID, '.')+1:] }

func shortID(requestID string) string { return fmt.Sprintf("%.*s", shortIDLength, keyOf(requestID)) }

// requestIDs returns the whole id of each request that the arguments name, once, or fails for all.
func (c remoteCall) requestIDs() ([]string, error) {
	ctx := c.Context()
	return resolveRequests(c.args, c.service.Requests(ctx, ""), c.service.Standing(ctx, ""), c.service.Answered(ctx, ""))
}

// resolveRequests takes ids, links and short ids. It looks a short id up in the first list that has a match, and reads all of that list.
func resolveRequests(names []string, lists ...iter.Seq2[client.RequestDetails, error]) (ids []string, err error) {
	whole, sought := map[string]string{}, map[string][]client.RequestDetails{}
	for _, name := range names {
		switch id := path.Base(name); {
		case strings.Index(id, ".") > 0:
			whole[name] = id
		case len(name) < shortIDLength || !hexDigits.MatchString(name):
			return nil, usagef("%q names no request; give its id, its link, or all %d digits of the short id that `writ approvals list` shows", name, shortIDLength)
		default:
			sought[name] = nil
		}
	}
	for _, list := range lists {
		if len(sought) == 0 {
			break
		}
		for request, err := range list {
			if err != nil {
				return nil, err
			}
			for name := range sought {
				if strings.HasPrefix(keyOf(request.ID), name) {
					sought[name] = append(sought[name], request)
				}
			}
		}
		for name, matches := range sought {
			if len(matches) > 1 {
				return nil, ambiguous(name, matches)
			}
			if len(matches) == 1 {
				whole[name] = matches[0].ID
				delete(sought, name)
			}
		}
	}
	for _, name := range names {
		if whole[name] == "" {
			return nil, answerNo(fmt.Errorf("%s is no pending request, standing approval or answer of yours, so nothing was done; "+
				"if it has expired or somebody else has answered it, name it by its link", name))
		}
		if !slices.Contains(ids, whole[name]) {
			ids = append(ids, whole[name])
		}
	}
	return ids, nil
}

func ambiguous(name string, matches []client.RequestDetails) error {
	text := fmt.Sprintf("%s matches %d requests, so nothing was done; give the whole id of one:", name, len(matches))
	for _, r := range matches {
		text += fmt.Sprintf("\n%s  %q asks for %s  %s", r.ID, r.Requester.ID, askedText(r.Request), detailText(r.Request))
	}
	return usagef("%s", text)
}
