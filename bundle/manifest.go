package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxBundleName = 200

// An object is a JSON object whose values pass through unchanged.
type object map[string]jsontext.Value

// A manifest is .manifest, opened down to metadata.writ.
type manifest struct {
	top, metadata, writ object
}

func parseManifest(file []byte) (manifest, error) {
	var (
		m   manifest
		err error
	)
	if m.top, err = parseObject(file, "its content"); err != nil {
		return m, err
	}
	if m.metadata, err = parseObject(m.top["metadata"], "metadata"); err != nil {
		return m, err
	}
	if m.writ, err = parseObject(m.metadata["writ"], "metadata.writ"); err != nil {
		return m, err
	}
	for _, key := range slices.Sorted(maps.Keys(m.writ)) {
		// A misspelt "expires" would otherwise give a bundle that never does.
		if key != "sequence" && key != "expires" && key != "name" {
			return m, manifestError("metadata.writ has the unknown key %.100q; it takes sequence, expires and name", key)
		}
	}
	return m, nil
}

func parseObject(value jsontext.Value, what string) (object, error) {
	parsed := object{}
	if value != nil && (value.Kind() != '{' || json.Unmarshal(value, &parsed) != nil) {
		return nil, manifestError("%s must be an object", what)
	}
	return parsed, nil
}

func manifestError(format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", ErrMalformed, manifestFile, fmt.Sprintf(format, args...))
}

func (o object) text(key, what string) (string, error) {
	var text string
	if value, ok := o[key]; ok && (value.Kind() != '"' || json.Unmarshal(value, &text) != nil) {
		return "", manifestError("%s must be a string", what)
	}
	return text, nil
}

// describe fills in what the manifest says of b.
func (m manifest) describe(b *Bundle) (err error) {
	if resolvers := string(m.top["wasm"]); resolvers != "" && resolvers != "[]" && resolvers != "null" {
		return fmt.Errorf("%w: its manifest makes it a wasm bundle; build it with the target rego", ErrUnsupported)
	}
	if b.Sequence, err = m.sequence(); err != nil {
		return err
	}
	if b.Revision, err = m.top.text("revision", "revision"); err != nil {
		return err
	}
	if b.Name, err = m.writ.text("name", "metadata.writ.name"); err != nil {
		return err
	}
	if len(b.Name) > maxBundleName {
		return manifestError("metadata.writ.name is over %d bytes long", maxBundleName)
	}
	b.Expires, err = m.expires()
	return err
}

func (m manifest) sequence() (uint64, error) {
	value, ok := m.writ["sequence"]
	if !ok {
		return 0, fmt.Errorf("%w: set metadata.writ.sequence in %s, or use writ bundle build", ErrNoSequence, manifestFile)
	}
	sequence, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: metadata.writ.sequence must be a whole number from 0 to 2^64-1, without quotes, not %#.40q",
			ErrNoSequence, string(value))
	}
	return sequence, nil
}

func (m manifest) expires() (time.Time, error) {
	if _, ok := m.writ["expires"]; !ok {
		return time.Time{}, nil
	}
	text, err := m.writ.text("expires", "metadata.writ.expires")
	if err != nil {
		return time.Time{}, err
	}
	expires, err := time.Parse(time.RFC3339, text)
	if err != nil || expires.IsZero() { // Zero would read as no expiry.
		return time.Time{}, manifestError("metadata.writ.expires must be a time such as 2030-01-31T00:00:00Z, not %.40q", text)
	}
	return expires, nil
}

// stamp returns the canonical manifest with the release's details in it.
func (m manifest) stamp(release Release) ([]byte, error) {
	var failure error
	set := func(o object, key string, value any) {
		if failure == nil {
			o[key], failure = json.Marshal(value)
		}
	}
	set(m.writ, "sequence", release.Sequence)
	if release.Name != "" {
		set(m.writ, "name", release.Name)
	}
	if !release.Expires.IsZero() {
		set(m.writ, "expires", release.Expires.UTC())
	}
	if release.Revision != "" {
		set(m.top, "revision", release.Revision)
	}
	set(m.metadata, "writ", m.writ)
	set(m.top, "metadata", m.metadata)
	if failure != nil {
		return nil, malformedFile(manifestFile, failure)
	}
	file, err := json.Marshal(m.top)
	if err != nil {
		return nil, err
	}
	return canonical(manifestFile, file)
}
