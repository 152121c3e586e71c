package live

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
)

type state = bundle.State[*policy.Policy]

// unsigned provides a directory's policy or the shipped one.
type unsigned struct {
	state   atomic.Pointer[state]
	report  func(Status)
	closing sync.Once
}

func (u *unsigned) Current(time.Time) (*policy.Policy, error) {
	s := u.state.Load()
	if !s.Ready {
		return nil, s.Err
	}
	return s.Value, nil
}

func (u *unsigned) status() Status { return statusOf(*u.state.Load()) }

func (u *unsigned) Close() error {
	u.closing.Do(func() { u.fail(bundle.ErrClosed) })
	return nil
}

// activate puts the result of a load in force, unless it failed.
func (u *unsigned) activate(loaded *policy.Policy, err error) error {
	if err == nil {
		u.state.Store(&state{Ready: true, Value: loaded, Activated: time.Now()})
		u.report(u.status())
	}
	return err
}

func (u *unsigned) fail(err error) {
	s := *u.state.Load()
	s.Ready, s.Err = false, err
	u.state.Store(&s)
	u.report(u.status())
}
