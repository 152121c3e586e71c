package pages

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

var (
	plainID = regexp.MustCompile(`^[\w-][\w.-]*$`)
	ownPage = regexp.MustCompile(`^/((requests|missions)(/[\w~-][\w.~-]*){0,2})?(\?[\w=&.~-]*)?$`)
)

// encodeID writes any id in a way that browsers, forms and proxies leave alone,
// which they do not for "..", "%2F" or a line break.
func encodeID(id string) string {
	if plainID.MatchString(id) {
		return id
	}
	return "~" + base64.RawURLEncoding.EncodeToString([]byte(id))
}

// decodeID returns "", which is no id, for a malformed one.
func decodeID(encoded string) string {
	rest, isEncoded := strings.CutPrefix(encoded, "~")
	if !isEncoded {
		return encoded
	}
	id, err := base64.RawURLEncoding.DecodeString(rest)
	if err != nil {
		return ""
	}
	return string(id)
}

func missionPath(id string) string { return "/missions/" + encodeID(id) }

func requestPath(id string) string { return "/requests/" + id }

// localPage returns path if it is one of these pages, and otherwise the inbox.
func localPage(path string) string {
	// It must fit in the cookie of a sign-in, beside the verifier.
	if len(url.QueryEscape(path)) > chunkBytes-100 || !ownPage.MatchString(path) {
		return "/"
	}
	return path
}
