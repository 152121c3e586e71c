package service

import (
	"bytes"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const certificateRecheck = time.Second

// A certificate follows its files, since certificates are renewed in place.
type certificate struct {
	files  TLS
	logger zerolog.Logger

	mu         sync.Mutex
	checked    time.Time
	chain, key []byte
	current    *tls.Certificate
}

func (t TLS) load(logger zerolog.Logger) (*tls.Config, error) {
	c := &certificate{files: t, logger: logger}
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: c.get}, c.read()
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.checked) >= certificateRecheck {
		if err := c.read(); err != nil {
			c.logger.Warn().Err(err).Msg("keeping the last good certificate")
		}
	}
	return c.current, nil
}

func (c *certificate) read() error {
	c.checked = time.Now()
	chain, chainErr := readText(c.files.CertFile)
	key, keyErr := readText(c.files.KeyFile)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	if c.current != nil && bytes.Equal(chain, c.chain) && bytes.Equal(key, c.key) {
		return nil
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil {
		c.chain, c.key, c.current = chain, key, &pair
	}
	return err
}
