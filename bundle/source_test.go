package bundle

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/internal/testkit"
)

func TestFileIsWatchedHoweverItIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		at := func(name string) string { return filepath.Join(dir, name) }
		// Every file gets the same size and time, as reproducible builds may give it.
		write := func(name string, sequence uint64) {
			testkit.Check(t, os.MkdirAll(filepath.Dir(at(name)), 0o700))
			testkit.Check(t, os.WriteFile(at(name), paddedTo(1100, numbered(sequence)), 0o600))
			testkit.Check(t, os.Chtimes(at(name), time.Unix(1, 0), time.Unix(1, 0)))
		}
		write("a/bundle", 1)
		testkit.Check(t, os.Symlink("a", at("current")))
		l := open(t, configFor(newStore(), File(at("current/bundle"))))

		write("a/bundle", 2)
		aSecondPasses()
		wantInForce(t, l, "2")

		write("a/new", 3)
		testkit.Check(t, os.Rename(at("a/new"), at("a/bundle")))
		aSecondPasses()
		wantInForce(t, l, "3")

		write("b/bundle", 4)
		testkit.Check(t, os.Symlink("b", at("next")))
		testkit.Check(t, os.Rename(at("next"), at("current")))
		aSecondPasses()
		wantInForce(t, l, "4")

		testkit.Check(t, os.Remove(at("b/bundle")))
		aSecondPasses()
		wantInForce(t, l, "4")
		wantError(t, l.State().Err, fs.ErrNotExist, "current/bundle")

		write("b/bundle", 4)
		aSecondPasses()
		testkit.Check(t, l.State().Err)
	})
}

// paddedTo lengthens an archive with a comment in its gzip header.
func paddedTo(size int, archive []byte) []byte {
	const headerLength, hasComment = 10, 1 << 4
	archive[3] |= hasComment
	return []byte(string(archive[:headerLength]) + strings.Repeat("x", size-len(archive)-1) + "\x00" + string(archive[headerLength:]))
}

func TestFileRefusals(t *testing.T) {
	dir := t.TempDir()
	openFails(t, configFor(newStore(), File(dir)), nil, "not a regular file")
	huge := filepath.Join(dir, "huge")
	testkit.Check(t, os.WriteFile(huge, nil, 0o600))
	testkit.Check(t, os.Truncate(huge, MaxPacked+1))
	openFails(t, configFor(newStore(), File(huge)), ErrTooLarge, "32 MiB")
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTPUsesETagsButKeepsNoneOfARefusedBundle(t *testing.T) {
	var (
		mu          sync.Mutex
		archive     = numbered(1)
		etag, token = `"a"`, "first"
		unchanged   atomic.Int64
	)
	change := func(apply func()) {
		mu.Lock()
		defer mu.Unlock()
		apply()
	}
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Header.Get("If-None-Match") == etag:
			unchanged.Add(1)
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("ETag", etag)
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(archive)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		// An open connection would keep the bubble's clock from moving.
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		source := testkit.Must(HTTP(address, HTTPOptions{Interval: 100 * time.Millisecond, Client: client, Token: func(context.Context) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			return token, nil
		}}))
		l := open(t, configFor(newStore(), source))
		aSecondPasses()
		testkit.Equal(t, "polls are conditional", unchanged.Load() > 1, true)
		testkit.Check(t, l.State().Err)

		change(func() { archive, etag, token = built(otherKey, Release{}), `"b"`, "second" })
		aSecondPasses()
		wantError(t, l.State().Err, ErrUntrustedKey, "")
		wantInForce(t, l, "1")

		change(func() { archive = numbered(2) }) // under the same ETag
		aSecondPasses()
		wantInForce(t, l, "2")
		testkit.Check(t, l.State().Err)
	})
}

func TestHTTPFailures(t *testing.T) {
	for mention, handler := range map[string]http.HandlerFunc{
		"403 Forbidden":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"304 Not Modified": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) },
		"not a .tar.gz":    func(http.ResponseWriter, *http.Request) {},
		"unexpected EOF":   func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") },
		"over 32 MiB": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(MaxPacked+1))
		},
		"too large":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, &endless{}) },
		"10 redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
	} {
		openFails(t, configFor(newStore(), testkit.Must(HTTP(serve(t, handler), HTTPOptions{}))), nil, mention)
	}
	_, err := HTTP("bundle.tar.gz", HTTPOptions{})
	wantError(t, err, nil, "https://host/path")
}

func TestHTTPCredentialsStayWithTheServer(t *testing.T) {
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("the mirror got %v", r.Header)
		}
		_, _ = w.Write(numbered(1))
	})
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" && r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("the origin got %v", r.Header)
		}
		if r.URL.Path == "/abort" {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, mirror, http.StatusFound)
	})
	bearer := HTTPOptions{Token: func(context.Context) (string, error) { return "secret", nil }}
	wantInForce(t, open(t, configFor(newStore(), testkit.Must(HTTP(origin+"/?sig=secret", bearer)))), "1")
	basic := strings.Replace(origin, "//", "//secret:secret@", 1)
	wantInForce(t, open(t, configFor(newStore(), testkit.Must(HTTP(basic, HTTPOptions{})))), "1")

	_, err := Open(t.Context(), configFor(newStore(), testkit.Must(HTTP(basic+"/abort?sig=secret", HTTPOptions{}))))
	wantError(t, err, nil, origin+"/abort")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the error shows a credential: %v", err)
	}
}

func TestFetcherBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := []time.Duration{1, 2, 4, 8, 16, 16, 2, 2}
		calls := make(chan time.Time, 100)
		l := testkit.Must(Start(configFor(newStore(), Fetcher(2*time.Second, func(context.Context, string) (*http.Response, error) {
			if calls <- time.Now(); len(calls) <= 6 {
				return nil, errDown
			}
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(numbered(1))))}, nil
		}))))
		time.Sleep(time.Minute)
		wantInForce(t, l, "1")
		testkit.Check(t, l.Close())
		last := <-calls
		for i, seconds := range want {
			next := <-calls
			if pause, full := next.Sub(last), seconds*time.Second; pause > full || pause < full*4/5 {
				t.Errorf("pause %d is %v, want up to %v", i, pause, full)
			}
			last = next
		}
	})
}
