package local

import (
	"context"
	"io"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/engine/server/pages"
)

// An Attachment keeps a directory's service running. Close it when done.
//
// If the service is stopped or replaced, it attaches to the next one. It starts one itself only when a link is needed.
type Attachment struct {
	control controlClient
	url     atomic.Value
	detach  context.CancelFunc
	staying sync.WaitGroup
}

// Attach makes sure that the service runs, from this binary, and tells it the missions' policy. The context bounds only the start.
func Attach(ctx context.Context, config Config, missions ...string) (*Attachment, error) {
	req, err := config.startRequest(missions...)
	if err != nil {
		return nil, err
	}
	c, err := newControlClient(config.Dir)
	if err != nil {
		return nil, err
	}
	attached, detach := context.WithCancel(context.Background())
	starting, started := context.WithTimeout(ctx, answerTimeout)
	defer started()
	defer context.AfterFunc(starting, detach)()
	req.Stay = true
	got, err := c.send(attached, req)
	if err != nil {
		detach()
		return nil, err
	}
	a := &Attachment{control: c, detach: detach}
	a.url.Store(got.url)
	// From now on accept any service. Otherwise two attachments could keep ending each other's.
	req.Binary, req.Listen = "", ""
	a.staying.Go(func() {
		for {
			if got.body != nil {
				_, _ = io.Copy(io.Discard, got.body) // It ends with the service, or with the attachment.
				got.body.Close()
			}
			if !sleep(attached, time.Second) {
				return
			}
			got, _ = c.try(attached, req) // There may be no service.
		}
	})
	return a, nil
}

// URL returns where the service was last seen.
func (a *Attachment) URL() string { return a.url.Load().(string) }

// SignInURL returns a link that signs a browser in as the reviewer. It holds that token.
func (a *Attachment) SignInURL() string { return pages.SignInURL(a.URL(), a.control.tokens.Reviewer) }

// RequestURL returns the address of a request's page, and starts the service again if it has ended.
func (a *Attachment) RequestURL(id string) string {
	if got, err := a.control.send(context.Background(), controlRequest{}); err == nil {
		a.url.Store(got.url)
	}
	return a.URL() + "/requests/" + url.PathEscape(id)
}

// Show is as [Connection.Show].
func (a *Attachment) Show(ctx context.Context, requestID string) error {
	return a.control.show(ctx, requestID)
}

// Close lets the service end, once nothing else keeps it.
func (a *Attachment) Close() error {
	a.detach()
	a.staying.Wait()
	a.control.http.CloseIdleConnections()
	return nil
}
