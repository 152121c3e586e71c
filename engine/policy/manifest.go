package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/format"

	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/internal/layout"
)

type manifest struct {
	revision string
	expires  time.Time // zero for never
	roots    layout.Roots
}

func (m *manifest) parse(text []byte) mistake.List {
	parsed, err := layout.ParseManifest(text)
	if err != nil {
		return mistake.InFile(err)
	}
	*m = manifest{parsed.Revision, parsed.Expires, parsed.Roots}
	return nil
}

// outsideRoots finds the rules and data that the manifest keeps out of a release.
func (s *source) outsideRoots() (found mistake.List) {
	roots := s.manifest.roots
	cause := fmt.Sprintf("the manifest's roots %q do not permit it; move it under one, or add a root to %s", roots, layout.ManifestFile)
	for _, m := range s.modules {
		if path, err := m.parsed.Package.Path.Ptr(); err == nil && !m.isTest() && !roots.Contain(path) {
			found = append(found, mistake.At(m.parsed.Package.Location, "%v: %s", m.parsed.Package, cause))
		}
	}
	for _, path := range roots.Outside(s.data.Root) {
		found = append(found, s.data.ErrorAt(path, cause))
	}
	return found
}

// revision digests the formatted rules and the data, so that file names and layout do not count.
func (s *source) revision(config config) string {
	var texts []string
	for _, m := range s.modules {
		if !m.isTest() {
			texts = append(texts, m.formatted())
		}
	}
	slices.Sort(texts)
	digest := sha256.New()
	for _, text := range append(texts, s.data.Value().String(), config.developmentOwner) {
		fmt.Fprintf(digest, "%d:%s", len(text), text)
	}
	if s.manifest.revision == "" {
		return fmt.Sprintf("sha256:%x", digest.Sum(nil))
	}
	return fmt.Sprintf("%s@sha256:%x", s.manifest.revision, digest.Sum(nil))
}

// formatted returns the module as `opa build` would store it.
func (m module) formatted() string {
	options := parserOptions()
	text, err := format.SourceWithOpts(m.file, []byte(m.text), format.Opts{RegoVersion: options.RegoVersion, ParserOptions: &options})
	if err != nil {
		return m.text
	}
	return string(text)
}
