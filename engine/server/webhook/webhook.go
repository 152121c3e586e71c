// Package webhook announces each new approval request to an HTTP endpoint.
//
//	go webhook.Run(ctx, webhook.Config{Engine: e, URL: receiver, Secret: secret, PublicURL: "https://writ.example.com"})
//
// [Run] reads requests from the store, so it never delays a decision, and it sees
// those that other processes open.
//
// # The event
//
// There is one type of event, which is sent as a POST of JSON:
//
//	{"type": "request.opened", "timestamp": "2030-01-02T03:04:05Z",
//	 "data": {"id": "c3VwcG9ydA.5f0c…", "url": "https://writ.example.com/requests/c3VwcG9ydA.5f0c…",
//	          "mission": "support", "requester": "support-bot",
//	          "requirement": {"name": "refund", "version": 1, "quorum": 1},
//	          "capability": "refund", "resource": "orders", "expiresAt": "1893639845000"}}
//
// The timestamp is when the request was opened, and expiresAt is in Unix milliseconds. A proposal has
// "proposal" in place of the capability and resource, with the value "grant", "activatePlan" or "amendMission".
// The body never has the payload, a document, or the policy's reasons, which may quote the payload.
//
// # The signature
//
// Deliveries follow the Standard Webhooks scheme, with these headers:
//
//   - webhook-id is the same for every delivery about one request.
//   - webhook-timestamp is the time of this delivery, in Unix seconds.
//   - webhook-signature is "v1," and the base64 HMAC-SHA256 of ID.TIMESTAMP.BODY.
//
// The key is the secret after "whsec_", decoded from base64. Check the body's bytes before parsing
// them, and refuse a timestamp that is more than a few minutes off, as the example does.
//
// # Delivery
//
// Any 2xx status within 15 seconds is a success. A redirect is a failure, and is not followed.
// The first retry comes within a second, and the wait doubles up to 5 minutes. A Retry-After in
// seconds lengthens it, up to the same limit. Retries end when the request is no longer pending.
//
// Every process that runs the webhook announces every request, and a restart announces those that
// are still pending. So drop a webhook-id that you have seen in the last 24 hours. The store is read
// five times a second, so a request that is answered sooner may never be announced.
//
// Up to 32 deliveries are sent at once, in no order, and 4,096 are kept in memory. The rest wait in the store.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
)

// Config says what is announced, and where. Engine, URL, Secret and PublicURL are required.
type Config struct {
	Engine *engine.Engine
	// Principal reads the requests, so the policy must let it. The default is a
	// host with the id "webhook".
	Principal engine.Principal
	// URL receives the announcements. It is never logged, since it may hold a secret.
	URL string
	// Secret is 24 to 64 random bytes in base64, with or without the prefix "whsec_".
	Secret string
	// PublicURL is the address of the reviewer pages.
	PublicURL string
	// Transport reaches URL. The default is [http.DefaultTransport].
	Transport http.RoundTripper
	// Logger is told of failures. The default is silent.
	Logger *zerolog.Logger
}

// Validate checks URL and Secret, for a service that must refuse to start
// before it has an engine.
func (c Config) Validate() error {
	if !isHTTP(c.URL) {
		return errors.New("webhook: the URL must be an absolute http or https address")
	}
	_, err := parseSecret(c.Secret)
	return err
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

type limits struct {
	// undelivered bounds the messages in memory, and connections those being sent.
	undelivered, connections int
	timeout                  time.Duration
	firstWait, longestWait   time.Duration
}

var defaultLimits = limits{undelivered: 4096, connections: 32, timeout: 15 * time.Second, firstWait: time.Second, longestWait: 5 * time.Minute}

// Run announces the requests that are pending, and then each new one, until ctx
// ends. It returns an error at once if config is not valid, and otherwise nil.
func Run(ctx context.Context, config Config) error {
	s, err := newSender(config, defaultLimits)
	if err != nil {
		return err
	}
	s.run(ctx)
	return nil
}

type sender struct {
	config      Config
	limits      limits
	key         signingKey
	client      *http.Client
	connections semaphore
}

func newSender(config Config, limits limits) (*sender, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Engine == nil {
		return nil, errors.New("webhook: Config.Engine is required")
	}
	if !isHTTP(config.PublicURL) {
		return nil, errors.New("webhook: the public URL must be an absolute http or https address, since each announcement has a link")
	}
	if config.Principal.ID == "" {
		config.Principal = engine.Principal{ID: "webhook", Kind: engine.Host}
	}
	config.PublicURL = strings.TrimRight(config.PublicURL, "/")
	config.Logger = cmp.Or(config.Logger, new(zerolog.Nop()))
	key, err := parseSecret(config.Secret)
	return &sender{
		config: config, limits: limits, key: key, connections: make(semaphore, limits.connections),
		client: &http.Client{
			Transport: config.Transport, Timeout: limits.timeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, err
}

func (s *sender) run(ctx context.Context) {
	var deliveries sync.WaitGroup
	defer deliveries.Wait()
	// The store is polled several times a second, which is too often to log an outage.
	outages := s.config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	undelivered := make(semaphore, s.limits.undelivered)
	for details, err := range s.config.Engine.WatchRequests(ctx, s.config.Principal) {
		if err != nil {
			outages.Error().Err(err).Msg("webhook cannot read requests")
			continue
		}
		m, err := newMessage(&details.Request, s.config.PublicURL)
		if err != nil {
			s.config.Logger.Error().Err(err).Str("request", details.ID).Msg("webhook cannot encode a request")
			continue
		}
		// Waiting here loses nothing: later requests stay in the store.
		if !undelivered.acquire(ctx) {
			return
		}
		deliveries.Go(func() {
			defer undelivered.release()
			s.deliver(ctx, m)
		})
	}
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) release() { <-s }
