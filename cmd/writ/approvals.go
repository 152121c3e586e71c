package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/dev"
)

func newApprovalsCommand() *cobra.Command {
	r := &remote{}
	return r.group("approvals", "Read and answer requests for approval, by short id, id or link", dev.Reviewer,
		newRequestListCommand(r, "list", "List the pending requests that you may read, the most urgent first", listPending),
		newRequestListCommand(r, "standing", "List the approvals that stand for later calls", listStanding),
		newRequestListCommand(r, "answered", "List the requests that you have answered", listAnswered),
		r.command("show REQUEST", "Show exactly what a request asks for, and what bears on the answer", showRequest),
		newApproveCommand(r),
		newRejectCommand(r),
		r.command("retract REQUEST...", "Take back your own approval or rejection", answerEach(retract)),
		r.command("end REQUEST...", "End an approval, standing or not, as an owner or as one who gave it", answerEach(endApproval)),
	)
}

func newRequestListCommand(r *remote, use, short string, list func(c remoteCall, mission string) error) *cobra.Command {
	var mission string
	cmd := r.command(use, short, func(c remoteCall) error { return list(c, mission) })
	cmd.Flags().StringVar(&mission, "mission", "", "list only those of one `MISSION`")
	return cmd
}

func listPending(c remoteCall, mission string) error {
	requests := c.service.Requests(c.Context(), mission)
	if c.json {
		return printPages(c, requests, "", nil)
	}
	type line struct {
		due, asked finite.Quantity
		cells      []string
	}
	var lines []line
	for r, err := range requests {
		if err != nil {
			return err
		}
		needs := fmt.Sprintf("%s %d/%d", r.Requirement.Name, len(r.Answers), r.Requirement.Quorum)
		lines = append(lines, line{r.AnswerBy, r.CreatedAt, requestRow(r, timeLeftText(r.Now, r.AnswerBy), needs)})
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Or(a.due.Compare(b.due), a.asked.Compare(b.asked)) })
	rows := [][]string{strings.Fields(requestHeadings("DEADLINE APPROVALS"))}
	for _, line := range lines {
		rows = append(rows, line.cells)
	}
	// The total goes to stderr, so that a pipe gets only the rows.
	defer c.PrintErrln(counted(len(lines), "request is", "requests are"), "pending.")
	return c.printRows(rows...)
}

func listStanding(c remoteCall, mission string) error {
	return printPages(c, c.service.Standing(c.Context(), mission), "REQUEST MISSION APPROVED-BY ALLOWS", func(r client.RequestDetails) []string {
		return []string{shortID(r.ID), r.Mission, approversText(r.Request, r.Approval), standingText(r.RequestDetails)}
	})
}

func listAnswered(c remoteCall, mission string) error {
	return printPages(c, c.service.Answered(c.Context(), mission), requestHeadings("ASKED STATUS RETRACTABLE"), func(r client.RequestDetails) []string {
		retractable := "no"
		if r.Retractable {
			retractable = "yes"
		}
		return requestRow(r, timeText(r.CreatedAt), statusWord(r.RequestDetails), retractable)
	})
}

func requestHeadings(own string) string { return "REQUEST " + own + " MISSION REQUESTER AMOUNT ASKS" }

func requestRow(r client.RequestDetails, own ...string) []string {
	asks := strings.TrimSpace(askedText(r.Request) + " " + detailText(r.Request))
	return slices.Concat([]string{shortID(r.ID)}, own, []string{r.Mission, principalText(r.Requester), amountText(r.Request), asks})
}

func askedText(r engine.Request) string {
	if r.Action != nil {
		return fmt.Sprintf("%q on %q", r.Action.Capability, r.Action.Resource)
	}
	if r.Proposal != nil {
		return "a proposed " + r.Proposal.Command.Type()
	}
	return ""
}

// detailText tells a request from others that ask for the same kind of thing.
func detailText(r engine.Request) string {
	if r.Action != nil {
		return payloadText(r.Action.Payload)
	}
	var parts []string
	if r.Proposal != nil {
		for _, row := range proposedRows(r.Proposal.Command) {
			parts = append(parts, row[0]+" "+abridged(row[1], nameWidth))
		}
	}
	return "(" + strings.Join(parts[:min(len(parts), 4)], "; ") + ")"
}

// amountText shows, of a proposal, the limit or the budget that it would set.
func amountText(r engine.Request) string {
	if r.Proposal == nil {
		return r.Amount.String()
	}
	switch c := r.Proposal.Command.(type) {
	case *finite.IssueGrant:
		return c.Grant.Limit.String()
	case *finite.AmendMission:
		if c.Budget != nil {
			return c.Budget.String()
		}
	}
	return "-"
}

// approversText names those who gave an approval. Some may have answered another request for the same call.
func approversText(r engine.Request, given *engine.Approval) string {
	if given == nil {
		return ""
	}
	names := slices.Clone(given.Approvers)
	for _, answer := range r.Answers {
		if i := slices.Index(given.Approvers, answer.Reviewer); i >= 0 {
			names[i] = personText(answer.Name, answer.Reviewer)
		}
	}
	return strings.Join(names, ", ")
}
