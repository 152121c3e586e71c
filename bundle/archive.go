package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/writ/writ/internal/layout"
)

const (
	manifestFile   = layout.ManifestFile
	signaturesFile = ".signatures.json"

	// maxTarOverhead bounds the headers and padding around the files.
	maxTarOverhead = MaxFiles * (4 << 10)
)

var (
	errArchiveTooLarge = fmt.Errorf("%w: the archive is over %d MiB", ErrTooLarge, MaxPacked>>20)
	errContentTooLarge = fmt.Errorf("%w: it unpacks to over %d MiB", ErrTooLarge, MaxUnpacked>>20)
	errTooManyFiles    = fmt.Errorf("%w: it has over %d files", ErrTooLarge, MaxFiles)
	errTooMuchPadding  = fmt.Errorf("%w: it has over %d MiB of headers and padding", ErrTooLarge, maxTarOverhead>>20)
)

// readArchive reads r to its end, or to just past the limit.
func readArchive(r io.Reader) ([]byte, error) {
	archive, err := io.ReadAll(io.LimitReader(r, MaxPacked+1))
	if err != nil {
		return nil, err
	}
	if len(archive) > MaxPacked {
		return nil, errArchiveTooLarge
	}
	return archive, nil
}

// walkArchive streams each file to visit. It stops before it unpacks the first
// file that would pass a limit.
func walkArchive(archive []byte, visit func(name string, size int64, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return fmt.Errorf("%w: it is not a .tar.gz archive", ErrMalformed)
	}
	stream := &io.LimitedReader{R: unzipped, N: maxTarOverhead}
	entries := tar.NewReader(stream)
	var files, unpacked int64
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			err = checkPadding(stream)
		}
		switch {
		case stream.N <= 0:
			return errTooMuchPadding
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // OPA writes absolute names.
			return damaged(err)
		case header == nil:
			return nil
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("%w: %.200q is a link or a special file", ErrMalformed, header.Name)
		case files == MaxFiles:
			return errTooManyFiles
		case header.Size > MaxUnpacked-unpacked:
			return errContentTooLarge
		}
		files, unpacked, stream.N = files+1, unpacked+header.Size, stream.N+header.Size
		name, err := cleanName(header.Name)
		if err != nil {
			return err
		}
		if err := visit(name, header.Size, entries); err != nil {
			return err
		}
	}
}

func damaged(err error) error {
	return fmt.Errorf("%w: the archive is damaged or cut short: %w", ErrMalformed, err)
}

// checkPadding reads past the last entry, which also checks the gzip checksum.
func checkPadding(stream io.Reader) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := stream.Read(buffer)
		switch {
		case bytes.Count(buffer[:n], []byte{0}) != n:
			return errors.New("there is data after its end")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// cleanName returns an entry's name as a signature lists it.
func cleanName(raw string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(raw, "/"), "./")
	plain := name
	// "opa build -b ../policy" keeps the dots in the names of modules.
	for layout.IsModule(plain) && strings.HasPrefix(plain, "../") && len(name) <= layout.MaxName {
		plain = plain[len("../"):]
	}
	if err := layout.CheckName(plain); err != nil {
		return "", fmt.Errorf("%w: %.100q: %w", ErrMalformed, raw, err)
	}
	return name, nil
}

// localName returns a file's name in [Bundle.Files]. A module's place has no
// meaning, so it is moved out of ".." and out of hidden folders, where a reader
// would pass over rules that were signed.
func localName(name string) string {
	if !layout.IsModule(name) {
		return name
	}
	return strings.ReplaceAll("/"+name, "/.", "/_.")[1:]
}

// checkDistinct refuses names that could not all be files of one tree.
func checkDistinct(names []string) error {
	local := make([]string, len(names))
	for i, name := range names {
		local[i] = localName(name) + "/"
	}
	slices.Sort(local)
	for i := 1; i < len(local); i++ {
		if strings.HasPrefix(local[i], local[i-1]) {
			return fmt.Errorf("%w: %q is in the archive twice", ErrMalformed, strings.TrimSuffix(local[i-1], "/"))
		}
	}
	return nil
}

// checkKind refuses a file that would make OPA run something other than the Rego.
func checkKind(name string) error {
	switch path.Base(name) {
	case "patch.json":
		return fmt.Errorf("%w: %q makes it a delta bundle, which cannot be signed; publish a whole one", ErrUnsupported, name)
	case "policy.wasm":
		return fmt.Errorf("%w: %q makes it a wasm bundle; build it with the target rego", ErrUnsupported, name)
	case "plan.json", "plan.pb", ".manifest.pb":
		return fmt.Errorf("%w: %q makes it a plan bundle; build it with the target rego", ErrUnsupported, name)
	}
	return nil
}

// pack makes an archive that depends only on the files' names and contents.
func pack(files map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if err := entries.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := entries.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
