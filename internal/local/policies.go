package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/internal/devdir"
	shipped "github.com/writ/writ/policies"
)

const (
	policyAttribute = "policy"
	// noPolicy is the name of the one under which every call needs approval. Any other name is an absolute path.
	noPolicy = "none"
	// retryLoad is how long a policy that did not load is left alone.
	retryLoad = time.Second
	// fileCheckReuse spares a call a second and third look at the policy's files, after the one that found its agent's roles.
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

// loadedPolicy are a policy that has loaded.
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
		Path: name, AllowUnsigned: true, Watch: true, ShareLook: fileCheckReuse, Options: []policy.Option{owner}, Logger: logger,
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

// principal returns an agent or a person who acts under these rules.
func (p *loadedPolicy) principal(id string, kind engine.Kind) engine.Principal {
	return engine.Principal{ID: id, Kind: kind, Roles: devdir.RolesOf(kind, p.roles()), Attributes: map[string]string{policyAttribute: p.name}}
}

func (p *loadedPolicy) owner() engine.Principal { return p.principal(devdir.Owner, engine.Human) }

// A policyRouter is the authorizer of a service. It gives each query to the policy that was asked for, and loads that on first use.
type policyRouter struct {
	logger zerolog.Logger

	mu        sync.Mutex
	byMission map[string]string
	byName    map[string]*loading
}

type loading struct {
	wait func() (*loadedPolicy, error)
	// failed is when it turned out not to load.
	failed time.Time
}

func (p *policyRouter) load(name string) (*loadedPolicy, error) {
	p.mu.Lock()
	l := p.byName[name]
	if l == nil || !l.failed.IsZero() && time.Since(l.failed) > retryLoad {
		l = &loading{wait: sync.OnceValues(func() (*loadedPolicy, error) { return loadPolicy(name, p.logger) })}
		p.byName[name] = l
	}
	p.mu.Unlock()
	loaded, err := l.wait()
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		l.failed = cmp.Or(l.failed, time.Now())
	}
	return loaded, err
}

// nameFor returns "" for a mission in which no policy has been asked for.
func (p *policyRouter) nameFor(query *engine.Query) string {
	name := query.Principal.Attributes[policyAttribute]
	if name == "" && query.Requester != nil {
		name = query.Requester.Attributes[policyAttribute]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(name, p.byMission[query.Mission.ID])
}

func (p *policyRouter) Authorize(ctx context.Context, query *engine.Query) (engine.Decision, error) {
	var loaded *loadedPolicy
	err := fmt.Errorf("this service has not been told the policy of mission %q; start its gate or server", query.Mission.ID)
	name := p.nameFor(query)
	if name != "" {
		loaded, err = p.load(name)
	}
	// A person may set up a mission before anything has asked for a policy in it.
	if err != nil && query.Principal.Kind == engine.Human && (onlyReadsOrStops(query) || name == "" && query.Type != engine.TypeApprove) {
		loaded, err = p.load(noPolicy)
	}
	if err != nil {
		// This is a decision and not an error, since only a decision's reasons reach the caller.
		return engine.Decision{Reasons: append([]string{"the policy is not available, so this is refused"}, strings.Split(err.Error(), "\n")...)}, nil
	}
	return loaded.authorizer.Authorize(ctx, query)
}

// onlyReadsOrStops picks what a person must be able to do in a mission whose policy is gone.
func onlyReadsOrStops(query *engine.Query) bool {
	switch command := query.Command.(type) {
	case *finite.RevokeGrant, *finite.WithdrawApproval:
		return true
	case *finite.SetMissionState:
		return command.State == finite.Suspended
	default:
		return query.Type == engine.TypeRead || query.Type == engine.TypeReject
	}
}

// Cost knows only the requester, so without its policy it leaves the call at 1, for Authorize to judge.
func (p *policyRouter) Cost(ctx context.Context, query *engine.Query) (finite.Quantity, error) {
	name := p.nameFor(query)
	if name == "" {
		return finite.Q(1), nil
	}
	loaded, err := p.load(name)
	if err != nil {
		return finite.Quantity{}, err
	}
	return loaded.authorizer.Cost(ctx, query)
}

// rolesFor returns the roles that a principal's own policy lists or, if it has none, that any mission's does.
func (p *policyRouter) rolesFor(who engine.Principal) (all policy.Roles) {
	names := []string{who.Attributes[policyAttribute]}
	if names[0] == "" {
		p.mu.Lock()
		names = slices.Compact(slices.Sorted(maps.Values(p.byMission)))
		p.mu.Unlock()
	}
	for _, name := range names {
		if loaded, err := p.load(name); err == nil {
			roles := loaded.roles()
			all.Owners, all.Reviewers = append(all.Owners, roles.Owners...), append(all.Reviewers, roles.Reviewers...)
			all.Callers = append(all.Callers, roles.Callers...)
		}
	}
	return all
}

// bind makes a policy the mission's, once save has taken the change.
func (p *policyRouter) bind(mission, name string, save func(byMission map[string]string) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byMission[mission] == name {
		return nil
	}
	changed := map[string]string{}
	maps.Copy(changed, p.byMission)
	changed[mission] = name
	err := save(changed)
	if err == nil {
		p.byMission = changed
	}
	return err
}

func (p *policyRouter) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.byName {
		if loaded, failed := l.wait(); failed == nil {
			err = errors.Join(err, loaded.close())
		}
	}
	return err
}
