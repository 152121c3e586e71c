package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/open-policy-agent/opa/v1/format"
)

const (
	manifestFile = ".manifest"

	// maxRevision leaves room for the digest in the journal's 256 characters.
	maxRevision = 180
)

type manifest struct {
	revision string
	expires  time.Time // zero for never
}

func (m *manifest) parse(name string, text []byte) mistakes {
	value, mistake := parseJSON(name, text)
	if mistake != nil {
		return mistakes{mistake}
	}
	fail := func(cause string, path ...string) mistakes {
		return mistakes{{File: name, Line: jsonLine(text, path), Cause: cause}}
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return fail("must hold an object")
	}
	if revision, present := fields["revision"]; present {
		if m.revision, ok = revision.(string); !ok || utf8.RuneCountInString(m.revision) > maxRevision {
			return fail(fmt.Sprintf("revision must be a string of at most %d characters", maxRevision), "revision")
		}
	}
	if fmt.Sprint(fields["rego_version"]) == "0" {
		return fail("Rego v0 is not supported; convert the policy with opa fmt --v0-v1", "rego_version")
	}
	if expires, present := lookup(fields, "metadata", "writ", "expires"); present {
		var err error
		if m.expires, err = time.Parse(time.RFC3339, fmt.Sprint(expires)); err != nil {
			return fail("metadata.writ.expires must be a time such as 2030-01-31T00:00:00Z", "metadata", "writ", "expires")
		}
	}
	return nil
}

func (s *source) revision(config config) string {
	var texts []string
	for _, m := range s.modules {
		if !m.isTest() {
			texts = append(texts, m.formatted())
		}
	}
	slices.Sort(texts)
	digest := sha256.New()
	for _, text := range append(texts, s.data.value().String(), config.developmentOwner) {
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
