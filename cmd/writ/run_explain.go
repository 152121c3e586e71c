package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/visible"
)

// An explanationPrinter prints how a policy decided.
type explanationPrinter struct {
	printer
	// dir goes before the names of the policy's files, and margin before each line.
	dir, margin string
}

func (p explanationPrinter) place(file string, line int) string {
	return fmt.Sprintf("%s:%d", filepath.Join(p.dir, filepath.FromSlash(file)), line)
}

func (p explanationPrinter) explanation(e *policy.Explanation) {
	for i, evaluation := range e.Evaluations {
		heading := fmt.Sprintf("Rego, asked about %s: %s", evaluation.Command, cmp.Or(string(evaluation.Policy), "an error"))
		if i > 0 {
			evaluation.Rules = newFindings(evaluation, e.Evaluations[0])
		}
		same := i > 0 && evaluation.Policy == e.Evaluations[0].Policy && len(evaluation.Rules) == 0
		if same {
			heading += ", and no other rule fires"
		}
		p.linef("%s%s", p.margin, heading)
		for _, finding := range evaluation.Rules {
			p.finding(finding)
		}
		for _, reason := range evaluation.Miscased {
			p.linef("%s  %-8s a key in another case: %s", p.margin, "refused", reason)
		}
		for _, printed := range evaluation.Prints {
			p.linef("%s  %-8s %s: %s", p.margin, "print", p.place(printed.File, printed.Line), printed.Text)
		}
		if evaluation.Incomplete != "" {
			p.linef("%s  this is incomplete: %s", p.margin, evaluation.Incomplete)
		}
		if !same {
			fmt.Fprintf(p, "%s  %-8s %s\n", p.margin, "input", visible.JSON(evaluation.Input))
		}
	}
	if len(e.Checks) > 0 {
		p.linef("%sChecks", p.margin)
	}
	for _, finding := range e.Checks {
		p.finding(finding)
	}
	if e.Err != nil {
		p.linef("%sThe policy failed, which refuses: %v", p.margin, e.Err)
	}
}

// newFindings returns the rules that fired or failed in an evaluation, and did not in the one before.
func newFindings(evaluation, before policy.Evaluation) []policy.Finding {
	return slices.DeleteFunc(slices.Clone(evaluation.Rules), func(f policy.Finding) bool {
		return f.Outcome == "stopped" || slices.ContainsFunc(before.Rules, func(old policy.Finding) bool { return old.Rule == f.Rule && old.Outcome == f.Outcome })
	})
}

func (p explanationPrinter) finding(f policy.Finding) {
	outcome := p.paint(map[string]color{"refused": red, "failed": red, "asked": yellow, "held": green, "stopped": faint}[string(f.Outcome)], fmt.Sprintf("%-8s", f.Outcome))
	fmt.Fprintf(p, "%s  %s ", p.margin, outcome)
	if f.Shipped {
		p.linef("by the permissions: %s", f.Reason)
		return
	}
	p.linef("%s", p.title(f.Rule))
	margin := p.margin + strings.Repeat(" ", 13)
	if f.SourceLine > 0 {
		p.linef("%sat line %d: %s", margin, f.SourceLine, f.Source)
	} else if f.Source != "" {
		p.linef("%s%s", margin, f.Source)
	}
	for _, value := range f.Values {
		p.linef("%s  %s is %s", margin, value.Source, value.Value)
	}
	if f.Reason != "" && !strings.Contains(f.Name, f.Reason) {
		p.linef("%s%s", margin, f.Reason)
	}
}

// title returns a rule's place and name.
func (p explanationPrinter) title(rule policy.Rule) string {
	name := rule.Name
	if !strings.HasSuffix(rule.File, ".rego") {
		if name = rule.Kind; rule.Name != "" {
			name += fmt.Sprintf(" %q", rule.Name)
		}
	}
	if rule.File == "" {
		return name
	}
	return p.place(rule.File, rule.Line) + ": " + name
}

// prints prints only what the Rego did.
func (p explanationPrinter) prints(explanations []*policy.Explanation) {
	for _, e := range explanations {
		for _, evaluation := range e.Evaluations {
			for _, printed := range evaluation.Prints {
				p.linef("%sprint, on %s, at %s: %s", p.margin, evaluation.Command, p.place(printed.File, printed.Line), printed.Text)
			}
		}
	}
}

// step explains the decisions of a step that matter, or all of them, and has the prints of the others.
func (p explanationPrinter) step(result scenario.Result, all bool) {
	for i, e := range result.Explanations {
		if all || worthExplaining(result, i) {
			p.explanation(e)
		} else {
			p.prints(result.Explanations[i : i+1])
		}
	}
	if result.Code == "" || result.Step == scenario.ContractStep {
		return
	}
	var last *engine.Decision
	if n := len(result.Explanations); n > 0 {
		last = &result.Explanations[n-1].Decision
	}
	if note := engineNote(result.Code, last); note != "" {
		p.linef("%s%s", p.margin, note)
	}
}

// worthExplaining reports whether a decision of a step is about a call, or is the last before a refusal.
func worthExplaining(result scenario.Result, index int) bool {
	e := result.Explanations[index]
	return result.Code != "" && index == len(result.Explanations)-1 || len(e.Evaluations) > 0 && beginsCall(e.Evaluations[0].Command)
}

func beginsCall(command string) bool {
	return command == "admit" || command == "retry" || command == "dispatch"
}

// engineNote says so if a refusal is not the policy's. The decision is nil if the policy was not asked.
func engineNote(code finite.Code, decision *engine.Decision) string {
	switch {
	case decision == nil:
		return fmt.Sprintf("No policy was asked. The refusal, %s, is the engine's own.", code)
	case !decision.Permits() || code == engine.ErrApprovalRequired && len(decision.Approvals) > 0:
		return ""
	}
	return fmt.Sprintf("The policy allowed this. The refusal, %s, is the engine's own.", code)
}
