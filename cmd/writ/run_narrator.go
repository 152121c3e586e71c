package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/visible"
)

// A narrator tells what happens in scenarios, as prose or as JSON.
type narrator struct {
	out, log printer
	json     bool
	// explain is the value of --explain, and dir the policy's directory.
	explain, dir string

	cases, steps, refused int
	// failures are the places of the mismatches.
	failures []scenario.Position

	stepWidth, whoWidth int
	// left is what remained of the mission's budget when it was last told.
	left finite.Quantity
}

const (
	verdictWidth = len("allowed")
	maxWhoWidth  = 24
)

func (n *narrator) tell(result scenario.Result) error {
	n.count(result)
	switch {
	case n.json:
		if err := n.tellJSON(result); err != nil {
			return err
		}
	case result.Step == scenario.ContractStep:
		n.tellOpening(result)
	default:
		n.tellLine(strconv.Itoa(result.Step), result.Code, result.Who, result.What)
		n.tellDetails(result)
	}
	// A line that has been printed stands for a step that is durable, so none is held back.
	return n.out.Flush()
}

func (n *narrator) count(result scenario.Result) {
	if result.Step == scenario.ContractStep {
		n.cases++
	} else if n.steps++; result.Code != "" {
		n.refused++
	}
	for _, mismatch := range result.Mismatches {
		n.failures = append(n.failures, mismatch.Position)
	}
}

func (n *narrator) tellJSON(result scenario.Result) error {
	if len(result.Mismatches) > 0 || result.Cause != nil {
		printMismatches(n.log, result)
	}
	var shown []*policy.Explanation
	for i, e := range result.Explanations {
		if n.explain == explainAll || n.explain != "" && worthExplaining(result, i) {
			shown = append(shown, e)
		} else {
			explanationPrinter{printer: n.log, dir: n.dir}.prints(result.Explanations[i : i+1])
		}
	}
	result.Explanations = shown
	n.log.Flush()
	if result.Step == scenario.ContractStep && result.Code == "" {
		return nil
	}
	return n.out.jsonLine(result)
}

func (n *narrator) tellOpening(result scenario.Result) {
	c := result.Case
	n.stepWidth, n.whoWidth = len(strconv.Itoa(c.Steps()-1))+2, 0
	for _, id := range c.Senders() {
		n.whoWidth = max(n.whoWidth, min(maxWhoWidth, utf8.RuneCountInString(visible.Text(id))))
	}
	if n.cases > 1 {
		fmt.Fprintln(n.out)
	}
	fmt.Fprintf(n.out, "%s  %s\n", n.out.paint(bold, c.Name), n.out.paint(faint, fmt.Sprintf("%s:%d", c.Position.File, c.Position.Line)))
	if result.Code != "" {
		result.Budgets = nil
		n.tellLine("", result.Code, "", result.What)
		n.tellDetails(result)
		return
	}
	if len(result.Budgets) > 0 {
		n.left = result.Budgets[0].Left
	}
	if n.whoWidth == 0 {
		result.What += ", on the core alone: no policy is asked"
	}
	fmt.Fprintf(n.out, "%s\n\n", n.out.paint(faint, result.What))
	n.tellDetails(result)
}

func (n *narrator) tellLine(step string, code finite.Code, who, what string) {
	verdict := n.out.paint(red, "refused")
	switch code {
	case "":
		verdict = n.out.paint(green, "allowed")
	case engine.ErrApprovalRequired:
		verdict = n.out.paint(yellow, "waiting")
	default:
	}
	if n.whoWidth > 0 {
		who = n.out.paint(bold, fmt.Sprintf("%-*s", n.whoWidth, visible.Text(who))) + "  "
	}
	fmt.Fprintf(n.out, "%*s  %s  %s%s\n", n.stepWidth, step, verdict, who, visible.Text(what))
}

func (n *narrator) tellDetails(result scenario.Result) {
	margin := strings.Repeat(" ", n.stepWidth+2+verdictWidth+2)
	if n.whoWidth > 0 {
		margin += strings.Repeat(" ", n.whoWidth+2)
	}
	for _, line := range detailsOf(result) {
		n.out.linef("%s%s", margin, line)
	}
	exhausted := result.Code == finite.ErrBudgetExhausted || result.Code == finite.ErrGrantBudgetExhausted
	if len(result.Budgets) > 0 && (exhausted || result.Budgets[0].Left != n.left) {
		n.left = result.Budgets[0].Left
		fmt.Fprintf(n.out, "%s%s\n", margin, n.out.paint(faint, budgetsText(result.Budgets)))
	}
	if why := (explanationPrinter{n.out, n.dir, strings.Repeat(" ", n.stepWidth+4)}); n.explain != "" && n.whoWidth > 0 {
		why.step(result, n.explain == explainAll)
	} else {
		why.margin = margin
		why.prints(result.Explanations)
	}
	if result.State != nil && result.Step != scenario.ContractStep {
		fmt.Fprintf(n.out, "%sstate: %s\n", margin, visible.HiddenInJSON(string(result.State)))
	}
	for _, mismatch := range result.Mismatches {
		fmt.Fprintf(n.out, "%*s  %s     %s\n", n.stepWidth, "", n.out.paint(alarm, "FAIL"), visible.Text(mismatch.Error()))
	}
}

// detailsOf returns a result's code, reasons, outcome and cause, as lines.
func detailsOf(result scenario.Result) (lines []string) {
	if result.Approver != "" {
		lines = append(lines, "covered by the approval that "+result.Approver+" gave")
	} else {
		lines = append(lines, result.Reasons...)
	}
	if result.Outcome != "" {
		lines = append(lines, result.Outcome)
	}
	if result.Code != "" && len(lines) > 0 {
		lines[0] = fmt.Sprintf("%s: %s", result.Code, lines[0])
	}
	if result.Cause != nil {
		lines = append(lines, "cause: "+result.Cause.Error())
	}
	return lines
}

func budgetsText(budgets []scenario.Budget) string {
	text := fmt.Sprintf("budget left: %s of %s", budgets[0].Left, budgets[0].Limit)
	for _, grant := range budgets[1:] {
		text += fmt.Sprintf("; grant %s has %s of %s", grant.Grant, grant.Left, grant.Limit)
	}
	return text
}

// printMismatches prints a result by itself, for when the steps around it are not told.
func printMismatches(out printer, result scenario.Result) {
	if result.Step == scenario.ContractStep {
		out.linef("case %q, contract", result.Case.Name)
	} else {
		out.linef("case %q, step %d: %s", result.Case.Name, result.Step, strings.TrimSpace(result.Who+" "+result.What))
	}
	for _, mismatch := range result.Mismatches {
		out.linef("    %v", mismatch)
	}
	for _, line := range detailsOf(result) {
		out.linef("    %s", line)
	}
}

func (n *narrator) conclude() error {
	if !n.json {
		played := fmt.Sprintf("%s in %s, %d allowed and %d refused", counted(n.steps, "step", "steps"), counted(n.cases, "case", "cases"), n.steps-n.refused, n.refused)
		if len(n.failures) == 0 {
			fmt.Fprintf(n.out, "\n%s: %s, all as expected\n", n.out.paint(green, "PASS"), played)
		} else {
			fmt.Fprintf(n.out, "\n%s: %s; %s, the first at %s\n", n.out.paint(alarm, "FAIL"), played,
				counted(len(n.failures), "mismatch", "mismatches"), visible.Text(n.failures[0].String()))
		}
	}
	if err := n.out.Flush(); err != nil || len(n.failures) == 0 {
		return err
	}
	return exitStatus(exitNo)
}
