package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	opabundle "github.com/open-policy-agent/opa/v1/bundle"

	"github.com/writ/writ/internal/durable"
)

// A Release is what [Build] writes into the manifest. An empty field other than
// Sequence leaves what the source's own manifest says.
type Release struct {
	// Sequence must be higher than that of every earlier release. Zero stands for
	// the Unix time in milliseconds.
	Sequence uint64
	Name     string
	Revision string
	Expires  time.Time
}

// Build packs and signs a policy's manifest, data files and Rego, without its
// tests and with YAML turned into JSON. The result passes [Verify] and OPA's own
// bundle reader; Build neither compiles nor tests it. How an editor saved the
// files makes no difference.
func Build(source fs.FS, key *PrivateKey, release Release) (*Bundle, error) {
	if key == nil || key.signer == nil {
		return nil, errors.New("a bundle is built with a private key, and none was given")
	}
	if release.Sequence == 0 {
		release.Sequence = uint64(time.Now().UnixMilli())
	}
	files, err := collect(source, release)
	if err != nil {
		return nil, err
	}
	if files[signaturesFile], err = claimsFor(files).sign(key); err != nil {
		return nil, err
	}
	archive, err := pack(files)
	if err != nil {
		return nil, err
	}
	b, err := Verify(bytes.NewReader(archive), key.public)
	if err != nil {
		return nil, err
	}
	if _, err := opabundle.NewReader(bytes.NewReader(archive)).WithSkipBundleVerification(true).Read(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return b, nil
}

// WriteFile saves the archive by renaming it into place, so that a process
// watching path never sees part of it. It replaces only another archive.
func (b *Bundle) WriteFile(path string) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	err := durable.Write(path, func(partial *os.File) error {
		_, err := partial.Write(b.Archive)
		return errors.Join(err, partial.Chmod(0o644))
	})
	if failure, ok := errors.AsType[*fs.PathError](err); ok { // It names the temporary file.
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return err
}

const gzipMagic = "\x1f\x8b"

// checkReplaceable keeps a slip of the hand from destroying a key or a source file.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(gzipMagic))))
	if err == nil && len(start) > 0 && string(start) != gzipMagic {
		return fmt.Errorf("%s: %w and is not an archive, so it is not replaced", path, fs.ErrExist)
	}
	return err
}
