package pages

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// cookies are those of one site. Their names tell it from others on the same host.
type cookies struct {
	prefix string
	secure bool
	// path is where the browser sends them.
	path string
	// seal is set on a development server, so that its cookie is no bearer token and ends with the process.
	seal cipher.AEAD
}

func newCookies(publicURL string, dev bool) (cookies, error) {
	name := sha256.Sum256([]byte(publicURL))
	c := cookies{prefix: fmt.Sprintf("writ-%x-", name[:4]), path: "/", secure: strings.HasPrefix(publicURL, "https:")}
	if c.secure && !dev { // __Host- forbids the secret path that development needs.
		c.prefix = "__Host-" + c.prefix
	}
	if !dev {
		return c, nil
	}
	key := make([]byte, 32)
	rand.Read(key)
	block, err := aes.NewCipher(key)
	if err == nil {
		c.seal, err = cipher.NewGCMWithRandomNonce(block)
	}
	return c, err
}

// everywhere returns cookies that are sent to every path. They must hold no secret.
func (c cookies) everywhere() cookies {
	c.path = "/"
	return c
}

func (c cookies) get(r *http.Request, name string) string {
	cookie, err := r.Cookie(c.prefix + name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (c cookies) set(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	// Lax, not Strict: a link in a chat message must find the person signed in.
	http.SetCookie(w, &http.Cookie{
		Name: c.prefix + name, Value: value, Path: c.path, MaxAge: int(lifetime.Seconds()),
		Secure: c.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func (c cookies) remove(w http.ResponseWriter, name string) { c.set(w, name, "", -time.Second) }
