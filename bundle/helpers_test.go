package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/internal/testkit"
)

var (
	trustedKey = testkit.Must(GenerateKey(Ed25519))
	otherKey   = testkit.Must(GenerateKey(Ed25519))
	rsaKey     = sync.OnceValue(func() *PrivateKey { return testkit.Must(GenerateKey(RSA)) })
)

// wantError requires an error of the given kind, if any, that says mention.
func wantError(t testing.TB, err, kind error, mention string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error: %v\nwant kind %v, mentioning %q", err, kind, mention)
	}
}

const module = "package writ\n\ndecision := {\"policy\": \"DENY\"}\n"

// tree maps names to contents.
type tree map[string]string

func sampleTree() tree {
	return tree{
		".manifest":             `{"revision":"r1","roots":["writ"],"metadata":{"writ":{"sequence":7}}}`,
		"writ/decision.rego":    module,
		"writ/limits/data.json": `{"cap": 5000, "big": 123456789012345678901234567890}`,
	}
}

func (files tree) with(name, content string) tree {
	changed := maps.Clone(files)
	changed[name] = content
	return changed
}

func (files tree) without(name string) tree {
	changed := maps.Clone(files)
	delete(changed, name)
	return changed
}

func (files tree) withWrit(metadata string) tree {
	return files.with(".manifest", `{"metadata":{"writ":`+metadata+`}}`)
}

func (files tree) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, content := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return fsys
}

// signed signs whatever it is given, as a careless signer might.
func (files tree) signed(key *PrivateKey, edits ...func(*claims)) tree {
	forms := map[string][]byte{}
	for name, content := range files {
		forms[name] = []byte(content)
		if form, err := signedForm(name, forms[name]); err == nil {
			forms[name] = form
		}
	}
	c := claimsFor(forms)
	for _, edit := range edits {
		edit(&c)
	}
	return files.with(signaturesFile, string(testkit.Must(c.sign(key))))
}

// archive packs the files and then entries that have only a header.
func (files tree) archive(extra ...*tar.Header) []byte {
	var raw bytes.Buffer
	entries := tar.NewWriter(&raw)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		testkit.Must(0, entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		testkit.Must(io.WriteString(entries, files[name]))
	}
	for _, header := range extra {
		testkit.Must(0, entries.WriteHeader(header))
	}
	_ = entries.Close() // It fails when a header promises content.
	return gzipped(raw.Bytes())
}

func gzipped(raw []byte) []byte {
	var archive bytes.Buffer
	zipped := testkit.Must(gzip.NewWriterLevel(&archive, gzip.BestSpeed))
	testkit.Must(zipped.Write(raw))
	testkit.Must(0, zipped.Close())
	return archive.Bytes()
}

func unpack(archive []byte) tree {
	files := tree{}
	testkit.Must(0, walkArchive(archive, func(name string, _ int64, content io.Reader) error {
		files[name] = string(testkit.Must(io.ReadAll(content)))
		return nil
	}))
	return files
}

func readTree(fsys fs.FS) tree {
	files := tree{}
	testkit.Must(0, fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(testkit.Must(fs.ReadFile(fsys, name)))
		}
		return err
	}))
	return files
}

func verify(archive []byte) (*Bundle, error) {
	return Verify(bytes.NewReader(archive), trustedKey.Public())
}

// numbered is a good archive whose revision is its sequence.
func numbered(sequence uint64) []byte {
	return built(trustedKey, Release{Sequence: sequence, Revision: fmt.Sprint(sequence)})
}

func built(key *PrivateKey, release Release) []byte {
	return testkit.Must(Build(sampleTree().fs(), key, release)).Archive
}

// savedAs lists the ways in which editors save a text.
func savedAs(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"BOM":      "\ufeff" + text,
		"CRLF":     crlf,
		"UTF-16LE": testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE": testkit.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
	}
}
