package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

func newMissionCreateCommand(r *remote) *cobra.Command {
	var (
		id                 string
		budget             finite.Quantity
		lifetime           = 24 * time.Hour
		actions, resources []string
		approval           bool
	)
	cmd := r.command(&cobra.Command{
		Use:   "create [CONTRACT]",
		Short: "Create a mission from a contract's JSON file, or from flags",
		Long: `Create a mission. Give --id, --budget, and at least one --action and --resource, or else a JSON
file that holds a whole contract, or - for standard input. Names are exact, with no wildcards.
An agent can do nothing in the mission until it has a grant.`,
		Example: `  writ missions create contract.json
  writ missions create --id support --budget 500 --action refund --resource orders`,
	}, func(c remoteCall) (err error) {
		var text []byte
		switch given := c.Flags().Changed; {
		case len(c.args) == 1 && slices.ContainsFunc([]string{"id", "budget", "for", "action", "resource", "require-approval"}, given):
			return usagef("give a contract file or flags, not both")
		case len(c.args) == 1:
			text, err = readToSend(c.Command, c.args[0])
		case slices.Contains(actions, "*") || slices.Contains(resources, "*"):
			return usagef("names are exact, and * is no wildcard; give each --action and --resource")
		case id == "" || !given("budget") || len(actions) == 0 || len(resources) == 0:
			return usagef("give a contract file, or --id, --budget, --action and --resource")
		default:
			contract := finite.NewContract(id, budget, finite.Millis(time.Now().Add(lifetime)), actions, resources)
			contract.RequiresApproval = approval
			text, err = json.Marshal(contract)
		}
		if err != nil {
			return err
		}
		return c.printMission(c.service.CreateMission(c.Context(), text))
	})
	flags := cmd.Flags()
	flags.StringVar(&id, "id", "", "the mission's `ID`")
	flags.Var(quantityFlag{&budget}, "budget", "the most that the mission may spend")
	flags.Var(durationFlag{&lifetime}, "for", "the time until the deadline, such as 30m, 8h or 7d")
	flags.StringArrayVar(&actions, "action", nil, "a `CAPABILITY` that the mission allows (repeatable)")
	flags.StringArrayVar(&resources, "resource", nil, "a `RESOURCE` that the mission allows (repeatable)")
	flags.BoolVar(&approval, "require-approval", false, "make every action need an approval")
	return cmd
}

func newMissionAmendCommand(r *remote) *cobra.Command {
	var (
		amend    finite.AmendMission
		budget   finite.Quantity
		lifetime time.Duration
	)
	cmd := r.command(&cobra.Command{
		Use:   "amend MISSION",
		Short: "Add actions or resources to a mission, or set its budget or a later deadline",
		Long: `Add actions or resources to a mission, or set its budget or a later deadline. It widens no
grant, so make a new one for what you add.`,
		Example: `  writ missions amend support --action read --budget 2000 --for 72h`,
	}, func(c remoteCall) error {
		given := c.Flags().Changed
		if !slices.ContainsFunc([]string{"action", "resource", "budget", "for"}, given) {
			return usagef("give --action, --resource, --budget or --for")
		}
		if given("budget") {
			amend.Budget = &budget
		}
		if given("for") {
			mission, err := c.service.Mission(c.Context(), c.args[0])
			if err != nil {
				return err
			}
			amend.Deadline = new(timeAfter(mission.Now, lifetime))
		}
		return c.applyCommand(&amend)
	})
	flags := cmd.Flags()
	flags.StringArrayVar(&amend.Actions, "action", nil, "a `CAPABILITY` to add (repeatable)")
	flags.StringArrayVar(&amend.Resources, "resource", nil, "a `RESOURCE` to add (repeatable)")
	flags.Var(quantityFlag{&budget}, "budget", "the new budget, no less than is spent and reserved")
	flags.Var(durationFlag{&lifetime}, "for", "the time from now until the new deadline, such as 8h or 7d")
	return cmd
}

func newMissionGrantCommand(r *remote) *cobra.Command {
	var (
		subject            string
		limit              finite.Quantity
		lifetime           time.Duration
		actions, resources []string
	)
	cmd := r.command(&cobra.Command{
		Use:   "grant MISSION GRANT",
		Short: "Grant a subject some of a mission's authority",
		Long: `Grant a subject some of a mission's authority. GRANT is an id of your choice for the new grant.
It needs --subject and --limit, and cannot be delegated. The subject is a principal's whole id,
as GET /v1/me shows it.`,
		Example: `  writ missions grant support day-shift --subject agent --limit 200 --for 8h`,
	}, func(c remoteCall) error {
		given := c.Flags().Changed
		if subject == "" || !given("limit") {
			return usagef("a grant needs --subject and --limit")
		}
		mission, err := c.service.Mission(c.Context(), c.args[0])
		if err != nil {
			return err
		}
		grant := mission.Contract.NewGrant(c.args[1], subject, limit)
		if given("action") {
			grant.Actions = actions
		}
		if given("resource") {
			grant.Resources = resources
		}
		if given("for") {
			grant.ExpiresAt = timeAfter(mission.Now, lifetime)
		}
		return c.applyCommand(&finite.IssueGrant{Grant: grant})
	})
	flags := cmd.Flags()
	flags.StringVar(&subject, "subject", "", "the `ID` of the principal who gets the grant")
	flags.Var(quantityFlag{&limit}, "limit", "the most that the grant may spend")
	flags.Var(durationFlag{&lifetime}, "for", "how long the grant lasts, such as 8h or 7d (default: until the mission's deadline)")
	flags.StringArrayVar(&actions, "action", nil, "a `CAPABILITY` to grant (repeatable; default: all of the mission's)")
	flags.StringArrayVar(&resources, "resource", nil, "a `RESOURCE` to grant (repeatable; default: all of the mission's)")
	return cmd
}

func newMissionApplyCommand(r *remote) *cobra.Command {
	var options client.ApplyOptions
	var revision uint64
	cmd := r.command(&cobra.Command{
		Use:     "apply MISSION FILE",
		Short:   "Send any command, from a JSON file or - for standard input",
		Long:    `Send any command of the protocol, from a JSON file or - for standard input.`,
		Example: `  echo '{"type": "revokeGrant", "grantId": "day"}' | writ missions apply support - --dry-run`,
	}, func(c remoteCall) error {
		if c.Flags().Changed("if-revision") {
			options.IfRevision = &revision
		}
		command, err := readToSend(c.Command, c.args[1])
		if err != nil {
			return err
		}
		return c.applyJSON(command, options)
	})
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "decide, but change and record nothing")
	cmd.Flags().Uint64Var(&revision, "if-revision", 0, "refuse unless the mission is at revision `N`")
	return cmd
}

func newMissionSettleCommand(r *remote) *cobra.Command {
	var cost finite.Quantity
	var applied, notApplied bool
	cmd := r.command(&cobra.Command{
		Use:   "settle MISSION ATTEMPT",
		Short: "Say what became of an attempt",
		Long: `Say what became of an attempt whose outcome is open or unknown, after you have checked. Give
--applied with --cost, or --not-applied, which frees its amount. writ missions unresolved lists
the attempts. A call's first attempt normally has the call's id.`,
		Example: `  writ missions settle support refund-17 --applied --cost 40
  writ missions settle support refund-18 --not-applied`,
	}, func(c remoteCall) error {
		settle := &finite.Settle{AttemptID: c.args[1], Effect: finite.NotApplied, ActualCost: cost}
		if applied == notApplied || applied && !c.Flags().Changed("cost") {
			return usagef("give --applied with --cost, or --not-applied")
		}
		if applied {
			settle.Effect = finite.Applied
		}
		return c.applyCommand(settle)
	})
	cmd.Flags().BoolVar(&applied, "applied", false, "the effect took place")
	cmd.Flags().BoolVar(&notApplied, "not-applied", false, "the effect did not take place, and will not")
	cmd.Flags().Var(quantityFlag{&cost}, "cost", "what the attempt cost")
	return cmd
}

func revokeGrant(c remoteCall) error { return c.applyCommand(&finite.RevokeGrant{GrantID: c.args[1]}) }

func setMissionState(state finite.MissionState) func(remoteCall) error {
	return func(c remoteCall) error { return c.applyCommand(&finite.SetMissionState{State: state}) }
}

// closeMission ends no run unless the caller may close the mission, and every call in it is settled.
func closeMission(c remoteCall) error {
	mission := c.args[0]
	closing := &finite.SetMissionState{State: finite.Closed}
	if !errors.Is(c.applyQuietly(mission, closing, client.ApplyOptions{DryRun: true}), finite.ErrUnsettledWork) {
		return c.applyCommand(closing)
	}
	for _, err := range c.service.Unresolved(c.Context(), mission) {
		return cmp.Or(err, answerNo(fmt.Errorf("%w: some calls are not settled; writ missions unresolved lists them", finite.ErrUnsettledWork)))
	}
	for run, err := range c.service.Runs(c.Context(), mission) {
		if err == nil && slices.Contains([]finite.RunState{finite.RunRunning, finite.RunWaiting, finite.RunPaused}, run.State) {
			err = c.applyQuietly(mission, &finite.Transition{RunID: run.ID, To: finite.RunCanceling}, client.ApplyOptions{})
		}
		if err == nil && !run.State.Ended() {
			err = c.applyQuietly(mission, &finite.Transition{RunID: run.ID, To: finite.RunCanceled}, client.ApplyOptions{})
		}
		if err != nil {
			return err
		}
	}
	return c.applyCommand(closing)
}

func proposeFile(c remoteCall) error {
	proposal, err := readToSend(c.Command, c.args[1])
	if err != nil {
		return err
	}
	request, err := c.service.Propose(c.Context(), c.args[0], proposal)
	if err != nil {
		return err
	}
	return c.printChanged(request)
}

func (c remoteCall) applyQuietly(mission string, command finite.Command, options client.ApplyOptions) error {
	text, err := finite.MarshalCommand(command)
	if err == nil {
		_, err = c.service.Apply(c.Context(), mission, text, options)
	}
	return err
}

// applyCommand sends a command to the mission of the first argument, and prints the receipt.
func (c remoteCall) applyCommand(command finite.Command) error {
	text, err := finite.MarshalCommand(command)
	if err != nil {
		return err
	}
	return c.applyJSON(text, client.ApplyOptions{})
}

func (c remoteCall) applyJSON(command []byte, options client.ApplyOptions) error {
	receipt, err := c.service.Apply(c.Context(), c.args[0], command, options)
	if err != nil {
		return err
	}
	outcome := "accepted"
	if receipt.DryRun {
		outcome = "would be accepted"
	}
	rows := [][]string{{outcome, fmt.Sprintf("revision %d, %s spent, %s reserved", receipt.Revision, receipt.Spent, receipt.Reserved)}}
	if receipt.IdempotencyKey != "" {
		rows = append(rows, []string{"deadline", timeText(receipt.Deadline)}, []string{"idempotency key", receipt.IdempotencyKey})
	}
	return c.printResult(receipt, rows...)
}
