package gate

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestNoCallBeginsBeforeAReportThatAnOutageHeldUp(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newScript(t)
	remote := w.useService()
	var away atomic.Bool
	service := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(remote.URL)))
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if away.Load() && strings.HasSuffix(r.URL.Path, "/finish") {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		service.ServeHTTP(rw, r)
	}))
	t.Cleanup(proxy.Close)
	remote.URL = proxy.URL
	c := w.connect(s)

	away.Store(true)
	testkit.Equal(t, "the result", c.call("read", `{}`), "done")
	testkit.Contains(t, c.call("run", `{}`), "NOT EXECUTED")
	away.Store(false)
	w.await("the report arrives by itself", func() bool { return len(w.unresolved()) == 0 })
	testkit.Equal(t, "the next call", c.call("run", `{}`), "done")
	testkit.Equal(t, "calls", s.calls(), 2)
}
