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

const requestNameHelp = `Name a request by its link, its id, or all 12 digits of the short id that the lists show. A
short id finds only pending requests, standing approvals and your own answers. If one matches
none or several, nothing is done.`

func newApprovalsCommand() *cobra.Command {
	r := &remote{}
	cmd := group("approvals", "Read and answer requests for approval",
		newRequestListCommand(r, &cobra.Command{
			Use:   "list",
			Short: "List the pending requests that you may read, the most urgent first",
			Long: `List the pending requests that you may read, with the nearest deadline first. The total goes to
standard error. A long payload is cut at "…", and ends with # and a digest, so that two can be
told apart. With --json the requests are whole, and are not sorted.`,
			Example: `  writ approvals list --dir ~/.writ`,
		}, listPending),
		newRequestListCommand(r, &cobra.Command{
			Use:   "standing",
			Short: "List the approvals that stand for later calls",
			Long: `List the approvals that stand for later calls, with who gave each and what it still allows. To
end one, use writ approvals end.`,
		}, listStanding),
		newRequestListCommand(r, &cobra.Command{
			Use:   "answered",
			Short: "List the requests that you have answered",
			Long: `List the requests that you have answered, with what has become of each and whether you can still
take your answer back.`,
		}, listAnswered),
		r.command(&cobra.Command{
			Use:   "show REQUEST",
			Short: "Show exactly what a request asks for, and what bears on the answer",
			Long: `Show exactly what a request asks for, whether the call would pass if it were approved, what the
agent did just before, and other calls with the same effect. Invisible characters, and letters
that could pass for others, are shown as escapes.

` + requestNameHelp,
			Example: `  writ approvals show 3f9a1c07b2de`,
		}, showRequest),
		newApproveCommand(r),
		newRejectCommand(r),
		r.command(&cobra.Command{
			Use:   "retract REQUEST...",
			Short: "Take back your own approval or rejection",
			Long: `Take back your own approval or rejection. An approval then no longer counts towards its quorum.
If the quorum was met, the call is stopped unless it has already begun. After a rejection is
taken back, the agent may ask again. A proposal that has been applied stays applied.

` + requestNameHelp,
		}, answerEach(retract)),
		r.command(&cobra.Command{
			Use:   "end REQUEST...",
			Short: "End an approval, standing or not, as an owner or as one who gave it",
			Long: `End the approval that a request led to, whether or not it stands for later calls. Under the
shipped policy, an owner of the mission or someone who gave the approval may do so. Calls that
have already begun go on.

` + requestNameHelp,
		}, answerEach(endApproval)),
	)
	cmd.Long = `Read and answer requests for approval.

` + requestNameHelp + "\n\n" + remoteHelp
	return r.withFlags(cmd, dev.Reviewer)
}

func newRequestListCommand(r *remote, cmd *cobra.Command, list func(c remoteCall, mission string) error) *cobra.Command {
	var mission string
	r.command(cmd, func(c remoteCall) error { return list(c, mission) })
	cmd.Flags().StringVar(&mission, "mission", "", "list only the requests of this `MISSION`")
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
