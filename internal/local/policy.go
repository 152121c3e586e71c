package local

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"testing/fstest"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/devdir"
	shipped "github.com/writ/writ/policies"
)

const (
	policyAttribute = "policy"
	// noPolicy names the policy under which every call needs approval. Any other name is an absolute path.
	noPolicy = "none"
	// retryLoad is the time before a policy that did not load is tried again.
	retryLoad = time.Second
	// fileCheckReuse is how long one check of the policy's files holds, so that a call checks them once and not three times.
	fileCheckReuse = 2 * time.Millisecond
)

// Requirement is the approval that each call needs where there is no policy.
const Requirement = "tool-call"

// ShippedWith returns the shipped policy with some files replaced or added.
func ShippedWith(replaced map[string]string) (fs.FS, error) {
	files := fstest.MapFS{}
	err := fs.WalkDir(shipped.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files[name] = &fstest.MapFile{}
		files[name].Data, err = shipped.FS.ReadFile(name)
		return err
	})
	for name, text := range replaced {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files, err
}

// askAlways lets an agent call any tool with a person's approval, which may stand for that tool.
var askAlways = map[string]string{
	"writ/permissions/data.json":        "{}",
	"writ/checks/data.json":             `{"every tool": {"capabilities": "*", "standing": {"uses": 200, "for": "8h"}}}`,
	"writ/shipped/roles/any_tool.rego":  "package writ.shipped.roles\n\nmay_call(_) if input.requester.kind == \"agent\"\n",
	"writ/shipped/roles/any_agent.rego": "package writ.shipped.roles\n\ntakes_part if input.principal.kind == \"agent\"\n",
	"writ/ask_always.rego": "package writ\n\napprovals contains {\"name\": \"" + Requirement + "\"} if " +
		"input.command.type in {\"admit\", \"dispatch\", \"retry\"}\n",
}

// A loadedPolicy is a policy that is ready to decide, under the name that it was asked for by.
type loadedPolicy struct {
	name       string
	authorizer interface {
		engine.Authorizer
		engine.Pricer
	}
	// current returns the last version that loaded, or nil once it is closed.
	current func() *policy.Policy
	close   func() error
}

func loadPolicy(name string, logger zerolog.Logger) (*loadedPolicy, error) {
	owner := policy.WithDevelopmentOwner(devdir.OwnerRole)
	if name == noPolicy {
		files, err := ShippedWith(askAlways)
		if err != nil {
			return nil, err
		}
		fixed, err := policy.Load(files, owner)
		return &loadedPolicy{name, fixed, func() *policy.Policy { return fixed }, func() error { return nil }}, err
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; development follows a policy's source, and a signed archive goes in a config file", name)
	}
	following, err := live.OpenPath(context.Background(), live.PathConfig{
		Path: name, AllowUnsigned: true, Watch: true, ReuseCheck: fileCheckReuse, Options: []policy.Option{owner}, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	return &loadedPolicy{name, following, following.Current, following.Close}, nil
}

func (p *loadedPolicy) roles() policy.Roles {
	if current := p.current(); current != nil {
		return current.Roles()
	}
	return policy.Roles{}
}

// principal returns an agent or a person with the roles that this policy lists.
func (p *loadedPolicy) principal(id string, kind engine.Kind) engine.Principal {
	return engine.Principal{ID: id, Kind: kind, Roles: devdir.RolesOf(kind, p.roles()), Attributes: map[string]string{policyAttribute: p.name}}
}

func (p *loadedPolicy) owner() engine.Principal { return p.principal(devdir.Owner, engine.Human) }
