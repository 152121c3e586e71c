package bundle

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/writ/writ/internal/layout"
)

// The limits of an archive: 32 MiB packed, 256 MiB unpacked and 10,000 files. They are enforced while it is read.
const (
	MaxPacked   = 32 << 20
	MaxUnpacked = layout.MaxBytes
	MaxFiles    = layout.MaxFiles
)

// A Bundle is an archive whose signature has been verified. It must not be modified.
type Bundle struct {
	// Name tells apart the policies that share a store. It is usually empty.
	Name string
	// Sequence rises with each release.
	Sequence uint64
	// Revision is the manifest's label for the release.
	Revision string
	// Expires is the earlier of the manifest's expiry and the signature's exp
	// claim, or zero if there is neither.
	Expires time.Time
	// Digest is the SHA-256, in hex, of the signed content. It does not depend on
	// the key or on how the archive was packed.
	Digest string
	// KeyID identifies the trusted key that signed the bundle.
	KeyID string
	// Archive is the .tar.gz file.
	Archive []byte
	// Files holds exactly what the signature covers. The manifest and data files
	// are signed as values rather than as text, so they appear as canonical JSON.
	// In a module's path, a name that starts with a dot gets an underscore first.
	Files fs.FS

	notBefore time.Time
}

func (b *Bundle) expiredAt(now time.Time) bool {
	return !b.Expires.IsZero() && !now.Before(b.Expires)
}

func (b *Bundle) expiryError() error {
	return fmt.Errorf("%w: sequence %d was valid until %s; release one with a higher sequence",
		ErrExpired, b.Sequence, b.Expires.UTC().Format(time.RFC3339))
}

func (b *Bundle) checkStarted(now time.Time) error {
	if now.Before(b.notBefore) {
		return fmt.Errorf("%w: its signature's nbf claim is %s", ErrNotYetValid, b.notBefore.UTC().Format(time.RFC3339))
	}
	return nil
}
