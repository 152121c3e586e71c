package live

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
)

const directoryPoll = 200 * time.Millisecond

type state = bundle.State[*policy.Policy]

// unsigned is the supply of a directory or of the shipped policy.
type unsigned struct {
	state   atomic.Pointer[state]
	report  func(Status)
	stop    context.CancelFunc
	watcher sync.WaitGroup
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
	u.closing.Do(func() {
		u.stop()
		u.watcher.Wait()
		u.fail(false, bundle.ErrClosed)
	})
	return nil
}

// fix puts the result of a load in force, unless it failed.
func (u *unsigned) fix(loaded *policy.Policy, err error) error {
	if err == nil {
		u.state.Store(&state{Ready: true, Value: loaded, Activated: time.Now()})
		u.report(u.status())
	}
	return err
}

func (u *unsigned) fail(ready bool, err error) {
	s := *u.state.Load()
	s.Ready, s.Err = ready, err
	u.state.Store(&s)
	u.report(u.status())
}

// watch loads dir, and again whenever something that the last load read changes.
func (u *unsigned) watch(dir string, options []policy.Option) error {
	load := func() (*witness, *policy.Policy, error) {
		w := &witness{fsys: os.DirFS(dir), seen: map[string]string{}}
		loaded, err := policy.Load(w, options...)
		if err != nil {
			err = fmt.Errorf("in %s: %w", dir, err)
		}
		return w, loaded, err
	}
	last, loaded, err := load()
	if err := u.fix(loaded, err); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	u.stop = stop
	pause := func() bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(directoryPoll):
			return true
		}
	}
	u.watcher.Go(func() {
		for pause() {
			if !last.changed() {
				continue
			}
			// A save in progress could lack a rule, so the files must first stay as they are.
			if next, loaded, err := load(); pause() && !next.changed() {
				if last = next; u.fix(loaded, err) != nil {
					u.fail(true, err)
				}
			}
		}
	})
	return nil
}

// A witness is a file system that notes how everything read from it looked.
type witness struct {
	fsys fs.FS
	seen map[string]string
}

func (w *witness) Open(name string) (fs.File, error) {
	w.seen[name] = w.look(name)
	return w.fsys.Open(name)
}

// Stat notes only a broken link: whatever else matters is then opened.
func (w *witness) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(w.fsys, name)
	if err != nil {
		w.seen[name] = w.look(name)
	}
	return info, err
}

func (w *witness) changed() bool {
	for name, was := range w.seen {
		if w.look(name) != was {
			return true
		}
	}
	return false
}

// look describes a folder by its entries and a file by its content.
func (w *witness) look(name string) string {
	info, err := fs.Stat(w.fsys, name)
	switch {
	case err != nil:
		return err.Error()
	case info.IsDir():
		return fmt.Sprint(fs.ReadDir(w.fsys, name))
	case !info.Mode().IsRegular():
		return info.Mode().String()
	}
	file, err := w.fsys.Open(name)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, bundle.MaxUnpacked))
	return fmt.Sprintf("%x %v", hash.Sum(nil), err)
}
