package devdir

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// Any program can take the port of a server that has ended. So on each new connection a
// server first proves that it holds the directory's tokens, and only then is it sent one.

const (
	proofPath    = "/dev/proof"
	proofHeader  = "Writ-Proof"
	proofTimeout = 10 * time.Second
)

// Sign returns an HMAC of the parts, which only a holder of the owner's token can make.
func (t Tokens) Sign(parts ...string) string {
	mac := hmac.New(sha256.New, []byte(t.Owner))
	fmt.Fprintf(mac, "%q", parts)
	return hex.EncodeToString(mac.Sum(nil))
}

// Proving adds the route of the proof to a server. The proof covers the server's address, so it cannot be relayed from another.
func (t Tokens) Proving(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != proofPath {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set(proofHeader, t.Sign("proof", fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), r.URL.RawQuery))
		w.WriteHeader(http.StatusNoContent)
	})
}

// Transport returns a transport that sends requests only to the directory's own servers.
func (t Tokens) Transport() *http.Transport {
	return &http.Transport{IdleConnTimeout: time.Minute, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil && !t.hasProof(conn) {
			conn.Close()
			return nil, fmt.Errorf("the program at %s is not this directory's development server", address)
		}
		return conn, err
	}}
}

func (t Tokens) hasProof(conn net.Conn) bool {
	challenge, address := rand.Text(), conn.RemoteAddr().String()
	defer time.AfterFunc(proofTimeout, func() { conn.Close() }).Stop()
	fmt.Fprintf(conn, "GET %s?%s HTTP/1.1\r\nHost: %s\r\n\r\n", proofPath, challenge, address)
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 4<<10)), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return hmac.Equal([]byte(response.Header.Get(proofHeader)), []byte(t.Sign("proof", address, challenge)))
}
