package live

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"

	"github.com/writ/writ/bundle"
)

// A recordingFS records the state of each file that a load reads, to tell later whether any has changed.
type recordingFS struct {
	fsys fs.FS
	// A stamp is cheap enough to compare at each decision. A digest also shows a
	// rewrite that keeps the size and the time.
	stamps  map[string]stamp
	digests map[string]string
}

func newRecordingFS(fsys fs.FS) *recordingFS {
	return &recordingFS{fsys: fsys, stamps: map[string]stamp{}, digests: map[string]string{}}
}

func (r *recordingFS) Open(name string) (fs.File, error) {
	r.stamps[name], r.digests[name] = r.stamp(name), r.digest(name)
	return r.fsys.Open(name)
}

// Stat records only a broken link, since any other file that matters is then opened.
func (r *recordingFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(r.fsys, name)
	if err != nil {
		r.stamps[name] = r.stamp(name)
	}
	return info, err
}

func (r *recordingFS) stampsChanged() bool { return differs(r.stamps, r.stamp) }
func (r *recordingFS) changed() bool       { return r.stampsChanged() || differs(r.digests, r.digest) }

func differs[T comparable](seen map[string]T, look func(name string) T) bool {
	for name, was := range seen {
		if look(name) != was {
			return true
		}
	}
	return false
}

// A stamp describes a file, or why it cannot be seen. A folder's time changes with its entries.
type stamp struct {
	mode       fs.FileMode
	size, time int64
	failure    string
}

func (r *recordingFS) stamp(name string) stamp {
	info, err := fs.Stat(r.fsys, name)
	if err != nil {
		return stamp{failure: err.Error()}
	}
	return stamp{mode: info.Mode(), size: info.Size(), time: info.ModTime().UnixNano()}
}

func (r *recordingFS) digest(name string) string {
	switch info, err := fs.Stat(r.fsys, name); {
	case err == nil && info.IsDir():
		return fmt.Sprint(fs.ReadDir(r.fsys, name))
	case err != nil || !info.Mode().IsRegular():
		return ""
	}
	file, err := r.fsys.Open(name)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, bundle.MaxUnpacked))
	return fmt.Sprintf("%x %v", hash.Sum(nil), err)
}
