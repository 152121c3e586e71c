package live

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
)

// A Status describes an [Authorizer] at one moment. The fields from Revision to
// Activated are those of the last policy activated, even if it is no longer in force.
type Status struct {
	// Ready reports whether a policy is in force.
	Ready bool
	// Revision is the policy revision that decisions are recorded under.
	Revision string
	// Name, Sequence, Expires and KeyID are zero for an unsigned policy.
	Name      string
	Sequence  uint64
	Expires   time.Time
	KeyID     string
	Activated time.Time
	// Err is everything that is wrong now, and nil once it is mended. With Ready,
	// it means that the last good policy is standing in.
	Err error
}

func statusOf(state bundle.State[*policy.Policy]) Status {
	status := Status{Ready: state.Ready, Activated: state.Activated, Err: state.Err}
	if state.Value != nil {
		status.Revision = state.Value.Revision()
	}
	if b := state.Bundle; b != nil {
		status.Name, status.Sequence, status.Expires, status.KeyID = b.Name, b.Sequence, b.Expires, b.KeyID
	}
	return status
}

func reporter(log zerolog.Logger, onChange func(Status)) func(Status) {
	return func(status Status) {
		level, message := zerolog.InfoLevel, "policy in force"
		switch {
		case errors.Is(status.Err, bundle.ErrClosed):
			level, message = zerolog.DebugLevel, "policy closed"
		case !status.Ready && status.Err == bundle.ErrNoBundle: //nolint:errorlint // Bare, it means that nothing has gone wrong yet.
			level, message = zerolog.DebugLevel, "waiting for a bundle"
		case !status.Ready:
			level, message = zerolog.ErrorLevel, "no policy in force"
		case status.Err != nil:
			level, message = zerolog.WarnLevel, "keeping the last good policy"
		}
		log.WithLevel(level).Str("revision", status.Revision).Uint64("sequence", status.Sequence).Err(status.Err).Msg(message)
		if onChange != nil {
			onChange(status)
		}
	}
}
