package oidc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"

	"github.com/writ/writ/engine/approvers"
)

// fetchInterval spaces fetches out, so that forged tokens cannot flood the issuer.
const fetchInterval = time.Second

// publication is what the issuer published at one time.
type publication struct {
	keys        []jose.JSONWebKey
	endpoint    oauth2.Endpoint
	requestedAt time.Time
}

func (p *publication) verifies(signed *jose.JSONWebSignature) bool {
	header := signed.Signatures[0].Protected
	return slices.ContainsFunc(p.keys, func(key jose.JSONWebKey) bool {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			return false
		}
		_, err := signed.Verify(key.Key)
		return err == nil
	})
}

func (p *publication) hasKey(id string) bool {
	return id != "" && slices.ContainsFunc(p.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

// keyCache stands in for go-oidc's RemoteKeySet, which trusts a withdrawn key
// indefinitely and fetches once for every forged token.
type keyCache struct {
	fetch    func(context.Context) (*publication, error)
	lifetime time.Duration
	timeout  time.Duration
	latest   atomic.Pointer[publication]

	mu        sync.Mutex
	pending   *refresh
	nextFetch time.Time
}

// refresh is one fetch, shared by everyone who waits for it.
type refresh struct {
	done      chan struct{}
	published *publication
	err       error
}

// verify refuses a signature only after trying keys that were requested after the token arrived.
// So a token signed just after a rotation waits for the next fetch and is not turned away.
func (c *keyCache) verify(ctx context.Context, signed *jose.JSONWebSignature) error {
	const forged = "the token's signature matches none of the issuer's keys"
	arrived := time.Now()
	published, err := c.current(ctx)
	if err != nil {
		return err
	}
	for !published.verifies(signed) {
		if !published.requestedAt.Before(arrived) {
			if len(published.keys) == 0 {
				return approvers.Unavailable("the issuer publishes no usable signing key")
			}
			return approvers.NotAuthenticated(forged)
		}
		keyIsKnown := published.hasKey(signed.Signatures[0].Protected.KeyID)
		if published, err = c.await(ctx); err != nil {
			if keyIsKnown {
				return approvers.NotAuthenticated(forged)
			}
			return err
		}
	}
	return nil
}

// current returns keys that are within their lifetime. It renews them in the
// background from half-way, so a busy service neither waits for a fetch nor
// notices a short outage.
func (c *keyCache) current(ctx context.Context) (*publication, error) {
	published := c.latest.Load()
	if published == nil {
		return c.await(ctx)
	}
	age := time.Since(published.requestedAt)
	if age >= c.lifetime {
		return c.await(ctx)
	}
	if age >= c.lifetime/2 {
		c.schedule(ctx)
	}
	return published, nil
}

func (c *keyCache) await(ctx context.Context) (*publication, error) {
	r := c.schedule(ctx)
	select {
	case <-r.done:
		return r.published, r.err
	case <-ctx.Done():
		return nil, unavailable("gave up waiting for the issuer's keys", ctx.Err())
	}
}

func (c *keyCache) schedule(ctx context.Context) *refresh {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = &refresh{done: make(chan struct{})}
		// Others share this fetch, so it outlives the caller who started it.
		go c.run(context.WithoutCancel(ctx), c.pending, time.Until(c.nextFetch))
	}
	return c.pending
}

func (c *keyCache) run(ctx context.Context, r *refresh, delay time.Duration) {
	time.Sleep(delay)
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	requestedAt := time.Now()
	if r.published, r.err = c.fetch(ctx); r.err == nil {
		r.published.requestedAt = requestedAt
		c.latest.Store(r.published)
	}
	c.mu.Lock()
	c.pending, c.nextFetch = nil, requestedAt.Add(fetchInterval)
	c.mu.Unlock()
	close(r.done)
}
