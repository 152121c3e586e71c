package pages

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// results are what a person is told after each form that has done its work. Each is
// as true the second time, so a double click gets the same message as a single one.
var results = map[string]string{
	"approve":  "Your approval is on record.",
	"reject":   "Your rejection is on record.",
	"retract":  "Your answer is taken back.",
	"withdraw": "The approval is ended. It lets no further call through.",
	"suspend":  "The mission is suspended.",
	"resume":   "The mission is open again.",
	"revoke":   "The grant is revoked.",
	"settle":   "The attempt is settled.",
	"free":     "The attempt is freed, and its amount is no longer reserved.",
	"amend":    "The mission is amended.",
	"grant":    "The grant is given.",
	"clear":    "The fact is cleared.",
	"create":   "The mission is open. An agent needs a grant in order to act in it.",
}

const (
	resultCookie = "result"
	// unsentParameter marks the way back to a form that was sent after its session had ended.
	unsentParameter = "unsent"
)

// pageTag keeps another tab from taking a result that is meant for this page.
func pageTag(address string) string {
	path, _, _ := strings.Cut(address, "?")
	return fmt.Sprintf(".%.8x", sha256.Sum256([]byte(path)))
}

// redirectWithResult leads to a page, which then shows one of the results.
func (v *visit) redirectWithResult(result, address string) error {
	v.cookies.set(v.w, resultCookie, result+pageTag(address), time.Minute)
	return v.redirect(address)
}

// takeResult returns, once, the message of the form that led to this page.
func (v *visit) takeResult() string {
	result, meant := strings.CutSuffix(v.cookies.get(v.r, resultCookie), pageTag(v.r.URL.EscapedPath()))
	if !meant || v.r.Method != http.MethodGet {
		return ""
	}
	v.cookies.remove(v.w, resultCookie)
	return results[result]
}
