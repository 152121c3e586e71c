package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/builtins"
	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

// An Error is a mistake in a policy, found when it loads or as it decides. It has the
// fields File, Line and Cause. What it wraps, unlike its own text, may quote a payload.
type Error = mistake.Error

// flatten returns the errors that errors.Join put together.
func flatten(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			all = append(all, flatten(inner)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

// prefixFiles puts dir before the file of each mistake.
func prefixFiles(dir string, err error) error {
	for _, cause := range flatten(err) {
		if fault, ok := errors.AsType[*Error](cause); ok && fault.File != "" {
			fault.File = filepath.Join(dir, filepath.FromSlash(fault.File))
		}
	}
	return err
}

// causeOf drops the path from a file system's error, since an Error has its own.
func causeOf(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// withConflictingRules repeats each conflict between rules in every file that has one. OPA
// names only the first, which is often a shipped one.
func withConflictingRules(found mistake.List, modules map[string]*ast.Module) mistake.List {
	all := slices.Clone(found)
	for _, fault := range found {
		for _, module := range modules {
			i := slices.IndexFunc(module.Rules, func(rule *ast.Rule) bool {
				return strings.HasPrefix(fault.Cause, fmt.Sprintf("conflicting rules %v found", program.NameOf(rule)))
			})
			if i >= 0 {
				all = append(all, mistake.At(module.Rules[i].Location, "%s", fault.Cause))
			}
		}
	}
	return all
}

// regoMistakes converts what OPA's parser or compiler reports.
func regoMistakes(file string, err error) (found mistake.List) {
	var all ast.Errors
	if !errors.As(err, &all) {
		return mistake.List{{File: file, Cause: err.Error()}}
	}
	for _, e := range all {
		fault := mistake.At(e.Location, "%s", e.Message)
		fault.File = cmp.Or(fault.File, file)
		if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok && ast.BuiltinMap[name] != nil {
			fault.Cause = fmt.Sprintf("the built-in %s is forbidden: a policy may call only deterministic built-ins of bounded cost", name)
		}
		if slices.ContainsFunc(builtins.All(), func(f builtins.Function) bool {
			return e.Message == "undefined function data."+f.Name
		}) {
			fault.Cause += "; `import data.writ` hides Writ's built-ins, so import it under another name"
		}
		if strings.HasPrefix(e.Message, "undefined function data.") && strings.Contains(e.Message, ".internal.member_") {
			fault.Cause += "; a rule named internal hides the keyword `in` from its package, so rename it"
		}
		if detail, ok := e.Details.(*ast.RefErrInvalidDetail); ok && len(detail.OneOf) > 0 {
			fault.Cause += fmt.Sprintf("; use one of %v", detail.OneOf)
		} else if _, isSource := e.Details.(*ast.ParserErrorDetail); e.Details != nil && !isSource {
			fault.Cause += " (" + strings.Join(strings.Fields(strings.Join(e.Details.Lines(), "; ")), " ") + ")"
		}
		found = append(found, fault)
	}
	return found
}
