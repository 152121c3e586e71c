package bundle

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	defaultHTTPInterval = 10 * time.Second
	downloadTimeout     = 2 * time.Minute
	maxRedirects        = 10
)

// HTTPOptions are the optional settings of [HTTP].
type HTTPOptions struct {
	// Interval is the time between polls. The default is 10 seconds.
	Interval time.Duration
	// Token returns a bearer token. It is called for each poll, so it may rotate.
	Token func(context.Context) (string, error)
	// Client sends the requests, for mutual TLS, OAuth 2 or a proxy.
	Client *http.Client
}

// HTTP polls a bundle server. A user and password in the URL are sent as basic
// authentication. Errors show neither those nor the query, and a redirect to
// another origin gets no Authorization header from the first request.
func HTTP(rawURL string, options HTTPOptions) (Source, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return Source{}, errors.New("a bundle server's URL must have the form https://host/path")
	}
	var client http.Client
	if options.Client != nil {
		client = *options.Client
	}
	client.CheckRedirect = withoutCredentials(client.CheckRedirect)
	return Fetcher(options.Interval, func(ctx context.Context, etag string) (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
		if err != nil {
			return nil, err
		}
		// Otherwise a server that labels the archive as gzip-encoded gets it unpacked.
		request.Header.Set("Accept-Encoding", "identity")
		if etag != "" {
			request.Header.Set("If-None-Match", etag)
		}
		if options.Token != nil {
			token, err := options.Token(ctx)
			if err != nil {
				return nil, fmt.Errorf("no token: %w", err)
			}
			request.Header.Set("Authorization", "Bearer "+token)
		}
		return client.Do(request)
	}), nil
}

// withoutCredentials is stricter than net/http, which passes credentials on to
// subdomains, to other ports and from https to http.
func withoutCredentials(check func(*http.Request, []*http.Request) error) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, via []*http.Request) error {
		next.Header.Del("Referer")
		if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
			next.Header.Del("Authorization")
		}
		switch {
		case check != nil:
			return check(next, via)
		case len(via) >= maxRedirects:
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		return nil
	}
}

// Fetcher polls through get, which sends etag as If-None-Match unless it is
// empty, and "Accept-Encoding: identity" so that net/http does not unpack the
// archive. The source closes the response. An interval of zero means 10 seconds.
//
// After a failure or a refused bundle the pause starts at a second, or the
// interval if shorter, and doubles up to eight intervals. A download may take two minutes.
func Fetcher(interval time.Duration, get func(ctx context.Context, etag string) (*http.Response, error)) Source {
	if interval <= 0 {
		interval = defaultHTTPInterval
	}
	return Source{interval: interval, backOff: true, fetch: func(ctx context.Context, known version) ([]byte, version, error) {
		ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
		defer cancel()
		response, err := get(ctx, known.etag)
		if err != nil {
			return nil, version{}, fetchError(err)
		}
		defer response.Body.Close()
		switch status := response.StatusCode; {
		case status == http.StatusNotModified && known.etag != "":
			return nil, known, nil
		case status != http.StatusOK:
			return nil, version{}, fetchError(fmt.Errorf("the server answered %d %s", status, http.StatusText(status)))
		case response.ContentLength > MaxPacked:
			return nil, version{}, errArchiveTooLarge
		}
		archive, err := readArchive(response.Body)
		if err == nil && strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
			archive, err = undoGzipEncoding(archive)
		}
		if err != nil {
			return nil, version{}, fetchError(err)
		}
		return archive, version{etag: response.Header.Get("ETag")}, nil
	}}
}

// undoGzipEncoding unpacks a body once if the server compressed the archive again. Some servers
// only label it as compressed.
func undoGzipEncoding(body []byte) ([]byte, error) {
	if outer, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		inner := bufio.NewReader(outer)
		if start, _ := inner.Peek(len(gzipMagic)); string(start) == gzipMagic {
			return readArchive(inner)
		}
	}
	return body, nil
}

// fetchError leaves out the parts of a URL that may hold a credential.
func fetchError(err error) error {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return fmt.Errorf("cannot fetch the bundle: %w", err)
	}
	address, err := url.Parse(failed.URL)
	if err != nil {
		return fmt.Errorf("cannot fetch the bundle: %w", failed.Err)
	}
	shown := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
	return fmt.Errorf("cannot fetch the bundle from %s: %w", &shown, failed.Err)
}
