package live

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
)

// Build is [bundle.Build] for a policy that must load: it compiles the source and
// the signed result, and fails unless they are the same policy. It runs no tests.
func Build(source fs.FS, key *bundle.PrivateKey, release bundle.Release, options ...policy.Option) (*bundle.Bundle, *policy.Policy, error) {
	authored, err := policy.Load(source, options...)
	if err != nil {
		return nil, nil, err
	}
	return BuildTested(source, authored, key, release, options...)
}

// BuildTested is [Build] for a source that was loaded earlier, to be tested: it
// fails unless what it signs is still that policy.
func BuildTested(source fs.FS, authored *policy.Policy, key *bundle.PrivateKey, release bundle.Release, options ...policy.Option) (*bundle.Bundle, *policy.Policy, error) {
	b, err := bundle.Build(source, key, release)
	if err != nil {
		return nil, nil, err
	}
	signed, err := policy.Load(b.Files, options...)
	if err != nil {
		return nil, nil, err
	}
	if contentOf(signed) != contentOf(authored) {
		return nil, nil, fmt.Errorf("the bundle would hold another policy (%s) than its source (%s); did a file change during the build?",
			contentOf(signed), contentOf(authored))
	}
	return b, signed, nil
}

// contentOf returns a revision without the label, which a release may replace.
func contentOf(p *policy.Policy) string {
	revision := p.Revision()
	return revision[strings.LastIndex(revision, "@")+1:]
}
