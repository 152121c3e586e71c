package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/engine/policy/internal/lint"
	"github.com/writ/writ/engine/policy/internal/plan"
	"github.com/writ/writ/engine/policy/internal/program"
)

// A Policy is a compiled bundle. It is immutable and safe for concurrent use.
type Policy struct {
	revision         string
	manifest         manifest
	rego             *evaluator
	checks           *checks.Set
	plans            plan.Set
	words            vocabulary          // nil unless the Rego reads the payload or preconditions
	mayCall          *plan.Plan          // answers MayCall; nil if the Rego cannot
	memo             *plan.Memo[verdict] // nil if turned off
	memoCosts        []MemoCost
	roles            Roles
	explainer        func() *explainer
	keylessFactNames []string // the facts in input.facts
	offersStanding   bool     // whether any capability offers a standing approval

	capabilities, resources []string
}

var (
	_ engine.QuickAuthorizer = (*Policy)(nil)
	_ engine.Pricer          = (*Policy)(nil)
)

// Load compiles the bundle source in fsys: Rego files, data.json and data.yaml
// files, and an optional .manifest. Each mistake is an [*Error], and several are
// joined, one a line.
func Load(fsys fs.FS, options ...Option) (*Policy, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	src, err := readSource(fsys)
	if err != nil {
		return nil, err
	}
	return load(src, config)
}

// LoadDir is [Load] for a directory. Its errors name files by their path in dir.
func LoadDir(dir string, options ...Option) (*Policy, error) {
	// Links are resolved once, so that swapping one cannot mix two versions.
	// Kubernetes swaps the one named ..data.
	root, err := filepath.EvalSymlinks(filepath.Join(dir, "..data"))
	if err != nil {
		if root, err = filepath.EvalSymlinks(dir); err != nil {
			return nil, &Error{File: dir, Cause: causeOf(err), Wrapped: err}
		}
	}
	p, err := Load(os.DirFS(root), options...)
	return p, prefixFiles(dir, err)
}

func load(src *source, config config) (*Policy, error) {
	if err := src.additionsToShipped().Err(); err != nil {
		return nil, err
	}
	modules, err := src.productionModules(config)
	if err != nil {
		return nil, err
	}
	rego, err := newEvaluator(modules, src.data, config)
	if err != nil {
		return nil, err
	}
	compiled := program.New(rego.compiler)
	if len(compiled.RulesAt(program.DecisionRef)) == 0 {
		return nil, &Error{File: "writ", Cause: "no rule defines data.writ.decision; start from the shipped policy (writ init)"}
	}
	if err := rego.problems(compiled, src.data); err != nil {
		return nil, err
	}
	set, err := compileChecks(src.data, config)
	if err != nil {
		return nil, err
	}
	capabilities, resources := listedNames(src.data)
	if err := lint.Check(lint.Policy{Rego: compiled, Data: src.data, Checks: set, Capabilities: capabilities, Resources: resources, Holds: builtinIsTrue}); err != nil {
		return nil, err
	}
	if err := src.outsideRoots().Err(); err != nil {
		return nil, err
	}
	hostNames := config.hostNames()
	p := &Policy{
		revision: src.revision(config), manifest: src.manifest, rego: rego, checks: set,
		plans: plan.NewSet(compiled, hostNames), mayCall: plan.ForMayCall(compiled, hostNames), memoCosts: plan.MemoCosts(compiled, hostNames),
		capabilities: capabilities, resources: resources, roles: listedRoles(src.data),
		keylessFactNames: keylessFacts(set), offersStanding: set.Offers(),
		explainer: lazyExplainer(rego, modules, src.data, config),
	}
	if p.plans.Any.ReadsPayload {
		p.words = newVocabulary(compiled, src.data)
	}
	if !config.withoutMemo {
		p.memo = plan.NewMemo[verdict]()
	}
	return p, nil
}

// Revision identifies the policy in the journal: the manifest's revision, "@" and
// a digest of the rules and data. Tests, layout and file names do not count, so
// a directory and the archive built from it have the same revision.
func (p *Policy) Revision() string { return p.revision }

// A MemoCost is the File, Line and Reason of Rego that makes decisions miss the memo.
// They are still right, but take tens of microseconds instead of one.
type MemoCost = plan.MemoCost

// MemoCosts lists the lines that read what changes from call to call, or call the host.
func (p *Policy) MemoCosts() []MemoCost { return slices.Clone(p.memoCosts) }
