package bundle

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/layout"
)

var errNoKeys = errors.New("no trusted key was given, and a bundle is never loaded unverified")

// Verify reads an archive and returns it if one of the keys signed exactly its
// content, it has a sequence and it has not expired. Whether that sequence is
// new enough is for a [Loader] to say.
func Verify(r io.Reader, keys ...PublicKey) (*Bundle, error) {
	archive, err := readArchive(r)
	if err != nil {
		return nil, err
	}
	b, err := authenticate(archive, keys)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if b.expiredAt(now) {
		return nil, b.expiryError()
	}
	if err := b.checkStarted(now); err != nil {
		return nil, err
	}
	return b, nil
}

// authenticate makes every check that needs neither a clock nor a store. It
// reads the archive twice, so that no file is held in memory before a trusted
// signature has been found to list it.
func authenticate(archive []byte, keys []PublicKey) (*Bundle, error) {
	if len(keys) == 0 {
		return nil, errNoKeys
	}
	found, signature, err := hashFiles(archive)
	if err != nil {
		return nil, err
	}
	signed, keyID, err := verifySignature(signature, keys)
	if err != nil {
		return nil, err
	}
	listed, err := signed.filesByName()
	if err != nil {
		return nil, err
	}
	if err := compare(found, listed); err != nil {
		return nil, err
	}
	b := &Bundle{Archive: archive, KeyID: keyID, notBefore: claimTime(signed.NotBefore)}
	if b.Files, err = extract(archive, listed); err != nil {
		return nil, err
	}
	if err := readManifest(b); err != nil {
		return nil, err
	}
	if expires := claimTime(signed.Expires); !expires.IsZero() && !b.expiredAt(expires) {
		b.Expires = expires
	}
	b.Digest = digest(listed, b.Expires)
	return b, nil
}

// hashFiles returns the hash of each file's bytes, and the signatures file.
func hashFiles(archive []byte) (hashes map[string]string, signature []byte, err error) {
	hashes = map[string]string{}
	var names []string
	buffer := make([]byte, 32<<10)
	err = walkArchive(archive, func(name string, size int64, content io.Reader) (err error) {
		names = append(names, name)
		if name == signaturesFile {
			if size > maxSignatures {
				return fmt.Errorf("%w: %s is over %d MiB", ErrTooLarge, signaturesFile, maxSignatures>>20)
			}
			signature, err = readFile(size, content)
			return err
		}
		if err := checkKind(name); err != nil {
			return err
		}
		hash := sha256.New()
		if _, err := io.CopyBuffer(hash, content, buffer); err != nil {
			return damaged(err)
		}
		hashes[name] = hex.EncodeToString(hash.Sum(nil))
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if err := checkDistinct(names); err != nil {
		return nil, nil, err
	}
	if signature == nil {
		return nil, nil, fmt.Errorf("%w: it has no %s; writ bundle build signs one", ErrUnsigned, signaturesFile)
	}
	return hashes, signature, nil
}

func readFile(size int64, content io.Reader) ([]byte, error) {
	file := make([]byte, size)
	if _, err := io.ReadFull(content, file); err != nil {
		return nil, damaged(err)
	}
	return file, nil
}

// compare checks the list of files, and the hashes of those signed as bytes.
func compare(found map[string]string, signed map[string]signedFile) error {
	for _, name := range slices.Sorted(maps.Keys(found)) {
		switch file, listed := signed[name]; {
		case !listed:
			return fmt.Errorf("%w: %q was added", ErrTampered, name)
		case !signedAsValue(name) && file.Hash != found[name]:
			return changed(name)
		case name != manifestFile && strings.HasSuffix(name, manifestFile):
			return fmt.Errorf("%w: OPA would read %q as a manifest; the only one must be %s, at the top", ErrMalformed, name, manifestFile)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(signed)) {
		if _, present := found[name]; !present {
			return fmt.Errorf("%w: %q was removed", ErrTampered, name)
		}
	}
	return nil
}

func changed(name string) error { return fmt.Errorf("%w: %q was changed", ErrTampered, name) }

// extract returns the signed files. An uncompressed zip file is the standard
// library's immutable, indexed file system in memory.
func extract(archive []byte, signed map[string]signedFile) (fs.FS, error) {
	var tree bytes.Buffer
	files := zip.NewWriter(&tree)
	err := walkArchive(archive, func(name string, size int64, content io.Reader) error {
		if name == signaturesFile {
			return nil
		}
		if !signed[name].allowsSize(size) {
			return changed(name)
		}
		file, err := readFile(size, content)
		if err != nil {
			return err
		}
		if file, err = signedForm(name, file); err != nil {
			return err
		}
		if hashOf(file) != signed[name].Hash {
			return changed(name)
		}
		w, err := files.CreateHeader(&zip.FileHeader{Name: localName(name), Method: zip.Store})
		if err != nil {
			return err
		}
		_, err = w.Write(file)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	return zip.NewReader(bytes.NewReader(tree.Bytes()), int64(tree.Len()))
}

// signedForm returns the bytes of a file that its hash is taken over.
func signedForm(name string, file []byte) ([]byte, error) {
	if signedAsValue(name) {
		return canonical(name, file)
	}
	if path.Ext(name) == ".json" {
		if err := jsontext.NewDecoder(bytes.NewBuffer(file)).SkipValue(); errors.Is(err, jsontext.ErrDuplicateName) {
			return nil, malformedFile(name, err)
		}
	}
	return file, nil
}

func readManifest(b *Bundle) error {
	file, err := fs.ReadFile(b.Files, manifestFile)
	if err != nil {
		return fmt.Errorf("%w: it has no %s; writ bundle build adds one", ErrNoSequence, manifestFile)
	}
	m, err := layout.ParseManifest(file)
	if err != nil {
		return refusedFile(err)
	}
	b.Name, b.Revision, b.Expires = m.Name, m.Revision, m.Expires
	b.Sequence, err = m.Sequence()
	return err
}

// digest covers the expiry too, so that signing the same files again with a
// later exp claim cannot revive a sequence.
func digest(signed map[string]signedFile, expires time.Time) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(signed)) {
		fmt.Fprintf(hash, "%s  %s\n", signed[name].Hash, name)
	}
	if !expires.IsZero() {
		fmt.Fprintf(hash, "expires %s\n", expires.UTC().Format(time.RFC3339Nano))
	}
	return hex.EncodeToString(hash.Sum(nil))
}
