package bundle

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"
)

// pollInterval is how often a file and the store are looked at.
const pollInterval = 200 * time.Millisecond

// A Source is where a [Loader] looks for releases: a [File], an [HTTP] server, a
// [Fetcher] or fixed [Bytes]. It is not trusted, and may be shared between loaders.
type Source struct {
	// fetch returns a nil archive if the source still has the known version.
	fetch    func(ctx context.Context, known version) ([]byte, version, error)
	interval time.Duration
	backOff  bool
}

// A version lets a source tell cheaply that nothing has changed.
type version struct {
	etag string
	file fs.FileInfo
	read time.Time
}

// delay returns the pause before the next fetch.
func (s Source) delay(failures int) time.Duration {
	if !s.backOff {
		return s.interval
	}
	delay := s.interval
	if failures > 0 {
		const longest = 8 // intervals
		delay = min(min(s.interval, time.Second)<<min(failures-1, 20), longest*s.interval)
	}
	// Jitter keeps replicas that started together from asking together.
	return delay - rand.N(delay/5+1)
}

// Bytes is a source that always has the one archive, such as an embedded one.
func Bytes(archive []byte) Source {
	archive = append([]byte{}, archive...)
	return Source{interval: time.Second, fetch: func(context.Context, version) ([]byte, version, error) {
		return archive, version{}, nil
	}}
}

// File watches an archive on disk. The path is resolved afresh five times a
// second, so the file may be rewritten, renamed over or swapped by a symlink.
func File(path string) Source {
	return Source{interval: pollInterval, fetch: func(_ context.Context, known version) ([]byte, version, error) {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, version{}, fmt.Errorf("cannot read the bundle: %w", err)
		case !info.Mode().IsRegular():
			return nil, version{}, fmt.Errorf("cannot read the bundle: %s is not a regular file", path)
		case info.Size() > MaxPacked:
			return nil, version{}, errArchiveTooLarge
		case known.isUnchanged(info):
			return nil, known, nil
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, version{}, fmt.Errorf("cannot read the bundle: %w", err)
		}
		defer file.Close()
		archive, err := readArchive(file)
		return archive, version{file: info, read: time.Now()}, err
	}}
}

// isUnchanged reports whether reading the file can be skipped. A rewrite can keep the size and
// time, so the file is read again anyway after a second for each MiB.
func (v version) isUnchanged(info fs.FileInfo) bool {
	return v.file != nil && os.SameFile(v.file, info) &&
		v.file.Size() == info.Size() && v.file.ModTime().Equal(info.ModTime()) &&
		time.Since(v.read) < time.Duration(info.Size())*time.Second>>20
}
