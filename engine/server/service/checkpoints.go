package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
)

// Checkpoints make the service sign the heads of its journals, on a schedule and when it stops; see
// [audit.Signer]. Give every replica the same key.
type Checkpoints struct {
	// KeyFile is the private key from `writ audit keygen`. It is required.
	KeyFile string `json:"key_file"`
	// EverySeconds is the time between checkpoints. The default is 60. None is made while no journal grows.
	EverySeconds uint32 `json:"every_seconds"`
	// CopyFile, if set, always has the last checkpoint too. A store that lacks that checkpoint has been
	// restored, so its missions are held until an owner resumes each.
	CopyFile string `json:"copy_file"`
}

func (c *Checkpoints) validate() error {
	if c != nil && c.KeyFile == "" {
		return errors.New("checkpoints.key_file is required: the private key from `writ audit keygen`")
	}
	return nil
}

// lastSigningTimeout bounds the signing that ends a service.
const lastSigningTimeout = 5 * time.Second

// A checkpointer signs checkpoints. It is nil in a service that has none.
type checkpointer struct {
	signer   *audit.Signer
	every    time.Duration
	logger   zerolog.Logger
	upToDate prometheus.Gauge
}

func (c *Checkpoints) open(store engine.Store, logger zerolog.Logger, registry *prometheus.Registry) (*checkpointer, error) {
	if err := c.validate(); c == nil || err != nil {
		return nil, err
	}
	key, err := audit.ReadSigningKey(c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("checkpoints.key_file: %w", err)
	}
	s := &checkpointer{signer: audit.NewSigner(store, key, c.CopyFile), every: seconds(cmp.Or(c.EverySeconds, 60)), logger: logger}
	s.upToDate = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "writ_checkpoint_timestamp_seconds", Help: "When this process last had signed all that it knew of.",
	})
	return s, registry.Register(s.upToDate)
}

func (s *checkpointer) observe(entry *engine.Entry) {
	if s != nil {
		s.signer.Observe(entry)
	}
}

// start must run before the first call, since it is what holds the missions of a restored store.
func (s *checkpointer) start() error {
	if s == nil {
		return nil
	}
	if _, err := s.round(context.Background()); err != nil {
		return fmt.Errorf("checkpoints: %w", err)
	}
	return nil
}

func (s *checkpointer) finish() {
	if s != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastSigningTimeout)
		defer cancel()
		s.catchUp(ctx)
	}
}

func (s *checkpointer) catchUp(ctx context.Context) {
	for {
		switch more, err := s.round(ctx); {
		case errors.Is(err, context.Canceled):
			return
		case err != nil:
			s.logger.Error().Err(err).Msg("cannot sign a checkpoint")
			return
		case !more:
			s.upToDate.SetToCurrentTime()
			return
		}
	}
}

func (s *checkpointer) round(ctx context.Context) (more bool, err error) {
	round, err := s.signer.Sign(ctx)
	for _, lost := range round.Behind {
		s.logger.Error().Str("cause", lost).Msg("the store is behind its checkpoints, so its missions are held until an owner resumes each")
	}
	if round.Number > 0 {
		s.logger.Debug().Uint64("number", round.Number).Int("journals", round.Journals).Msg("signed a checkpoint")
	}
	return round.More, err
}
