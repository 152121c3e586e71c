package pages

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	sessionLifetime = 12 * time.Hour
	// A browser drops a cookie of more than 4096 bytes, its name included.
	chunkBytes = 3900
	maxChunks  = 6
)

// A session is a person's token. Nothing about it is kept on the server.
type session struct{ token string }

func (s session) csrf() string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte("writ csrf"))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s session) checkForm(csrf string) error {
	if !hmac.Equal([]byte(csrf), []byte(s.csrf())) {
		return &failure{Status: http.StatusForbidden, Title: "This form is out of date",
			Reasons: []string{"It was not shown in your present session. Nothing was changed. Open the page again."}}
	}
	return nil
}

func chunkName(n int) string { return "session" + strconv.Itoa(n) }

// readSession returns the zero session if there is none that can be read.
func (c cookies) readSession(r *http.Request) session {
	var value string
	for n := range maxChunks {
		value += c.get(r, chunkName(n))
	}
	if c.seal != nil {
		sealed, _ := base64.RawURLEncoding.DecodeString(value)
		opened, _ := c.seal.Open(nil, nil, sealed, nil)
		value = string(opened)
	}
	fields, _ := url.ParseQuery(value)
	return session{token: fields.Get("t")}
}

func (c cookies) writeSession(w http.ResponseWriter, r *http.Request, s session) error {
	value := url.Values{"t": {s.token}}.Encode()
	if c.seal != nil {
		value = base64.RawURLEncoding.EncodeToString(c.seal.Seal(nil, nil, []byte(value), nil))
	}
	chunks := slices.Collect(slices.Chunk([]byte(value), chunkBytes))
	if len(chunks) > maxChunks {
		return &failure{Status: http.StatusUnprocessableEntity, Title: "Your token is too large", Reasons: []string{fmt.Sprintf(
			"It needs %d bytes of cookies, and the limit is %d. Have the issuer put fewer claims, such as groups, in it.", len(value), maxChunks*chunkBytes)}}
	}
	for n, chunk := range chunks {
		c.set(w, chunkName(n), string(chunk), sessionLifetime)
	}
	c.removeChunks(w, r, len(chunks))
	return nil
}

func (c cookies) removeChunks(w http.ResponseWriter, r *http.Request, from int) {
	for n := from; n < maxChunks; n++ {
		// Cookies under a path are not sent to the public sign-in form.
		if c.path != "/" || c.get(r, chunkName(n)) != "" {
			c.remove(w, chunkName(n))
		}
	}
}
