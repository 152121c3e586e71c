package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/engine/server/dev"
)

func newMissionsCommand() *cobra.Command {
	r := &remote{}
	cmd := group("missions", "Create, change and read a service's missions",
		r.command(&cobra.Command{Use: "list", Short: "List the missions that you may read"}, listMissions),
		r.command(&cobra.Command{
			Use:   "show MISSION",
			Short: "Show a mission's contract and spending",
			Long: `Show a mission's contract, its spending and the head of its journal. The state HELD means that
the store was restored from a backup, and that an owner has yet to reopen the mission.`,
		}, showMission),
		newMissionMemoryCommand(r),
		r.command(&cobra.Command{Use: "runs MISSION", Short: "List a mission's runs, and who started each"}, listRuns),
		r.command(&cobra.Command{Use: "grants MISSION", Short: "List a mission's grants, and what each has left"}, listGrants),
		r.command(&cobra.Command{Use: "operations MISSION", Short: "List the calls that a mission has admitted, and the effect of each"}, listOperations),
		r.command(&cobra.Command{
			Use:   "unresolved MISSION",
			Short: "List the attempts that are not settled",
			Long: `List the attempts that are not settled: those that are prepared, running, or of unknown outcome.
Each keeps its amount reserved. Check what came of it, and then use writ missions settle.`,
		}, listUnresolved),
		r.command(&cobra.Command{
			Use:   "journal MISSION",
			Short: "List a mission's journal",
			Long:  `List a mission's journal. With --json each entry is printed exactly as it was hashed.`,
		}, listJournal),
		newMissionCreateCommand(r),
		newMissionAmendCommand(r),
		newMissionGrantCommand(r),
		newMissionApplyCommand(r),
		newMissionSettleCommand(r),
		r.command(&cobra.Command{
			Use:   "propose MISSION FILE",
			Short: "Propose a grant, a plan or an amendment",
			Long: `Propose a command that you may not send yourself, which opens a request for approval. FILE, or -
for standard input, holds {"command": …, "document": …}. The command is a grant, activatePlan or
amendMission. The document is optional, and is only for the reviewer to read.`,
		}, proposeFile),
		r.command(&cobra.Command{
			Use:     "revoke MISSION GRANT",
			Short:   "Revoke a grant and all that was delegated from it",
			Long:    `Revoke a grant and all that was delegated from it. This cannot be undone.`,
			Example: `  writ missions revoke support day-shift`,
		}, revokeGrant),
		r.command(&cobra.Command{
			Use:   "suspend MISSION",
			Short: "Stop a mission from beginning any call",
			Long: `Stop a mission from beginning any call, until it is reopened. Calls that are running can still
finish.`,
		}, setMissionState("SUSPENDED")),
		r.command(&cobra.Command{
			Use:   "reopen MISSION",
			Short: "Let a suspended mission go on",
			Long: `Let a suspended mission go on. If it is held because the store was restored, first repeat the
revocations and rejections that the restore lost, and check which calls have run since the
backup.`,
		}, setMissionState("OPEN")),
		r.command(&cobra.Command{
			Use:   "close MISSION",
			Short: "End a mission and its runs for good",
			Long: `Cancel a mission's runs, and end it for good. Every call must be settled first; writ missions
unresolved lists those that are not. Only a closed mission can be pruned.`,
		}, closeMission),
	)
	cmd.Long = `Create, change and read a service's missions. A mission is one budget, deadline and journal. An
agent acts in it through a grant, which is its share of the mission's actions, resources and
budget.

` + remoteHelp
	return r.withFlags(cmd, dev.Owner)
}

func listMissions(c remoteCall) error {
	return printPages(c, c.service.Missions(c.Context()), "MISSION STATE BUDGET SPENT RESERVED DEADLINE EXCESS", func(m client.Mission) []string {
		return []string{m.ID, stateText(m.Mission), m.Contract.Budget.String(), m.Spent.String(), m.Reserved.String(), timeText(m.Contract.Deadline), m.Excess.String()}
	})
}

func showMission(c remoteCall) error {
	return c.printMission(c.service.Mission(c.Context(), c.args[0]))
}

func (c remoteCall) printMission(m client.Mission, err error) error {
	if err != nil {
		return err
	}
	return c.printResult(m,
		[]string{"mission", m.ID},
		[]string{"state", stateText(m.Mission)},
		[]string{"revision", strconv.FormatUint(m.Revision, 10)},
		[]string{"budget", budgetText(m.Mission)},
		[]string{"deadline", timeText(m.Contract.Deadline)},
		[]string{"actions", namesText(m.Contract.Actions)},
		[]string{"resources", namesText(m.Contract.Resources)},
		[]string{"journal", entriesText(m.Entries) + ", head " + m.Head},
	)
}

func expired(m engine.Mission) bool {
	return m.State != finite.Closed && !m.Now.Less(m.Contract.Deadline)
}

func stateText(m engine.Mission) string {
	if expired(m) {
		return "EXPIRED"
	}
	if m.Held {
		return "HELD"
	}
	return string(m.State)
}

// spendable returns what calls could spend now, of an amount that is left in a mission.
func spendable(m engine.Mission, left finite.Quantity) finite.Quantity {
	if m.State != finite.Open || expired(m) {
		return finite.Quantity{}
	}
	return left
}

func budgetText(m engine.Mission) string {
	text := fmt.Sprintf("%s: %s spent, %s reserved, %s left", m.Contract.Budget, m.Spent, m.Reserved, m.Left())
	if spendable(m, m.Left()) != m.Left() {
		text += ", which cannot be spent as the mission is " + strings.ToLower(stateText(m))
	}
	return text + excessText(m.Excess)
}

func excessText(excess finite.Quantity) string {
	if excess.IsZero() {
		return ""
	}
	return fmt.Sprintf("; %s was spent beyond what calls reserved", excess)
}

func listRuns(c remoteCall) error {
	return printPages(c, c.service.Runs(c.Context(), c.args[0]), "RUN STATE STARTED-BY PLAN OPEN-ATTEMPTS", func(r engine.Run) []string {
		return []string{r.ID, string(r.State), r.StartedBy, r.PlanID, strconv.FormatUint(r.OpenAttempts, 10)}
	})
}

func listGrants(c remoteCall) error {
	const headings = "GRANT SUBJECT PARENT LIMIT SPENT RESERVED LEFT EXPIRES ACTIONS RESOURCES"
	return printPages(c, c.service.Grants(c.Context(), c.args[0]), headings, func(g engine.Grant) []string {
		return []string{
			g.ID, g.Subject, g.ParentID, g.Limit.String(), g.Spent.String(), g.Reserved.String(), g.Available.String(),
			expiryText(g), namesText(g.Actions), namesText(g.Resources),
		}
	})
}

func expiryText(g engine.Grant) string {
	if g.Revoked {
		return "revoked"
	}
	return timeText(g.ExpiresAt)
}

func listOperations(c remoteCall) error {
	return printPages(c, c.service.Operations(c.Context(), c.args[0]), "OPERATION REQUESTER CAPABILITY RESOURCE EFFECT", func(o engine.Operation) []string {
		return []string{o.ID, principalText(o.Requester), o.Action.Capability, o.Action.Resource, string(o.Effect)}
	})
}

func listUnresolved(c remoteCall) error {
	const headings = "ATTEMPT OPERATION STATUS AMOUNT REQUESTER CAPABILITY RESOURCE"
	return printPages(c, c.service.Unresolved(c.Context(), c.args[0]), headings, func(o engine.OperationDetails) []string {
		return []string{o.Attempt.ID, o.ID, string(o.Attempt.Status), o.Attempt.Amount.String(), principalText(o.Requester), o.Action.Capability, o.Action.Resource}
	})
}

func listJournal(c remoteCall) error {
	entries := c.service.Journal(c.Context(), c.args[0])
	if c.json {
		// The lines are printed as they were hashed.
		for entry, err := range entries {
			if err == nil {
				_, err = fmt.Fprintf(c.OutOrStdout(), "%s\n", entry.Line())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return printPages(c, entries, "SEQ TIME KIND TYPE PRINCIPAL REFUSAL", func(e *engine.Entry) []string {
		what, refusal := e.Type, ""
		if e.Via != "" {
			what += "/" + string(e.Via)
		}
		if e.Refusal != nil {
			refusal = e.Refusal.Error()
		}
		return []string{strconv.FormatUint(e.Seq, 10), timeText(e.Time), string(e.Kind), what, principalText(e.Principal), refusal}
	})
}
