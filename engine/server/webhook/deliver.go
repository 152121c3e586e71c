package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/writ/writ/engine"
)

// deliver sends a message until it is taken, or its request needs no answer any more.
func (s *sender) deliver(ctx context.Context, m message) {
	ctx, cancel := context.WithTimeout(ctx, engine.RequestLifetime)
	defer cancel()
	for backOff := s.limits.firstWait; ; backOff = min(2*backOff, s.limits.longestWait) {
		retryAfter, err := s.post(ctx, m)
		if err == nil || ctx.Err() != nil {
			return
		}
		wait := min(max(backOff/2+rand.N(backOff/2), retryAfter), s.limits.longestWait)
		s.config.Logger.Warn().Err(err).Str("request", m.requestID).Stringer("retryIn", wait).Msg("webhook not delivered")
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if s.noLongerPending(ctx, m.requestID) {
			return
		}
	}
}

// noLongerPending is false if the request cannot be read, since a needless announcement does no harm.
func (s *sender) noLongerPending(ctx context.Context, requestID string) bool {
	// A read holds the whole payload, so it counts against the same limit as a post.
	if !s.connections.acquire(ctx) {
		return true
	}
	defer s.connections.release()
	details, err := s.config.Engine.Request(ctx, s.config.Principal, requestID)
	return err == nil && details.Status != engine.Pending
}

func (s *sender) post(ctx context.Context, m message) (retryAfter time.Duration, err error) {
	if !s.connections.acquire(ctx) {
		return 0, ctx.Err()
	}
	defer s.connections.release()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, bytes.NewReader(m.body))
	if err != nil {
		return 0, withoutURL(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "writ")
	request.Header.Set("Webhook-Id", m.id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", s.key.sign(m, timestamp))
	response, err := s.client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second, fmt.Errorf("the receiver answered with status %d", response.StatusCode)
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
