package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A file is the absolute path of a database, with links resolved.
//
// Only SQLite may open it. Closing any other descriptor would drop the locks
// that this process holds on it.
type file string

// creating guards createIfMissing, the one other place that opens the file. Its descriptor must be
// closed before another goroutine can find the file and lock it.
var creating sync.Mutex

// createIfMissing makes an empty private file, unless there is one. SQLite gives the
// -wal and -shm files the same permissions.
func createIfMissing(path string) error {
	creating.Lock()
	defer creating.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func resolveFile(path string) (file, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, errors.New("it is not a regular file")
	}
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", nil, err
		}
		// filepath.Abs would remove ".." before links are resolved.
		path = dir + string(filepath.Separator) + path
	}
	path, err = filepath.EvalSymlinks(path)
	return file(path), info, err
}

func (f file) uri(query string) string {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(string(f)), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()
}

// exists reports whether there is a file of this name plus a suffix.
func (f file) exists(suffix string) bool {
	_, err := os.Lstat(string(f) + suffix)
	return err == nil
}

// inspect runs read on a connection of its own that changes and creates
// nothing. A read-only connection would create a missing log, so a file without
// one is read as immutable, and read again if that proves untrue.
func (f file) inspect(ctx context.Context, read func(*conn) error) error {
	once := func(query string) error {
		c, err := connect(f.uri(query))
		if err != nil {
			return err
		}
		defer c.close()
		return read(c)
	}
	for ctx.Err() == nil {
		before, err := os.Stat(string(f))
		if err != nil {
			return err
		}
		if f.exists("-wal") {
			return once("mode=ro")
		}
		readErr := once("mode=ro&immutable=1")
		after, err := os.Stat(string(f))
		if err != nil {
			return err
		}
		if !f.exists("-wal") && after.Size() == before.Size() && after.ModTime().Equal(before.ModTime()) {
			return readErr
		}
	}
	return ctx.Err()
}
