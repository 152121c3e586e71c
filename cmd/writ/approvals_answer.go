package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
)

// answerEach answers every request that is named. A failure of one does not stop the others.
func answerEach(answer func(c remoteCall, id string) (client.Request, error)) func(remoteCall) error {
	return func(c remoteCall) error {
		ids, err := c.requestIDs()
		if err != nil {
			return err
		}
		status, shown := exitOK, 0
		for _, id := range ids {
			request, err := answer(c, id)
			if err != nil {
				status = max(status, report(c.Command, fmt.Errorf("%s: %w", shortID(id), c.handleProblem(err))))
				continue
			}
			if shown++; shown > 1 && !c.json {
				fmt.Fprintln(c.OutOrStdout())
			}
			if err := c.printChanged(request); err != nil {
				return err
			}
		}
		if status != exitOK {
			return exitStatus(status)
		}
		return nil
	}
}

// printChanged reads a request again, to say what its answer has really brought about.
func (c remoteCall) printChanged(changed client.Request) error {
	r, err := c.service.Request(c.Context(), changed.ID)
	if err != nil {
		// What was sent is on record, so this must not look like its refusal.
		return c.printResult(changed, []string{"request", changed.ID}, []string{"status", string(changed.Status)},
			[]string{"warning", "What follows from that could not be read: " + err.Error()})
	}
	rows := append(statusRows(r), []string{"asks for", askedText(r.Request) + " " + detailText(r.Request)})
	return c.printResult(r, rows...)
}

func newApproveCommand(r *remote) *cobra.Command {
	var terms engine.Terms
	var lifetime time.Duration
	cmd := r.command(&cobra.Command{
		Use:   "approve REQUEST...",
		Short: "Approve requests, and say what that allows",
		Long: `Approve requests, and say what that allows. It warns if a call would be refused all the same. If
one request fails, the others are still answered.

By default an approval serves exactly that call, once, within an hour. Where several people must
approve, the fewest uses and the shortest time that any of them gave count.

With --standing it also covers later calls of the same kind, if the policy offers that and
everyone who approves says so. writ approvals show says what that would allow.

` + requestNameHelp,
		Example: `  writ approvals approve 3f9a1c07b2de 80c4e6d1a955
  writ approvals approve 3f9a1c07b2de --standing --uses 50 --for 2h`,
	}, func(c remoteCall) error {
		if c.Flags().Changed("uses") && terms.Uses.IsZero() {
			return usagef("--uses must be above zero")
		}
		return answerEach(func(c remoteCall, id string) (client.Request, error) { return approve(c, id, terms, lifetime) })(c)
	})
	flags := cmd.Flags()
	flags.StringVar(&terms.Note, "note", "", "a `NOTE` for the record, of up to 2,000 characters")
	flags.BoolVar(&terms.Standing, "standing", false, "also allow later calls of the same kind, where the policy offers that")
	flags.Var(quantityFlag{&terms.Uses}, "uses", "how many calls the approval serves (default 1, or with --standing all that is offered)")
	flags.Var(durationFlag{&lifetime}, "for", "how long the approval lasts, such as 30m, 8h or 7d (default 1h, or with --standing all that is offered)")
	return cmd
}

func approve(c remoteCall, id string, terms engine.Terms, lifetime time.Duration) (client.Request, error) {
	if lifetime > 0 || terms.Standing {
		r, err := c.service.Request(c.Context(), id)
		// A standing approval given earlier on this command line may cover the request by now.
		if err != nil || terms.Standing && r.Status == engine.Covered {
			return client.Request{Request: r.Request, URL: r.URL}, err
		}
		if lifetime > 0 {
			terms.ExpiresAt = timeAfter(r.Now, lifetime)
		}
	}
	return c.service.Approve(c.Context(), id, terms)
}

func newRejectCommand(r *remote) *cobra.Command {
	var reason string
	cmd := r.command(&cobra.Command{
		Use:   "reject REQUEST...",
		Short: "Reject requests",
		Long: `Reject requests. One rejection ends a request and the others for the same call. Until the
request would have expired, its requester's calls with the same effect are refused with
APPROVAL_REJECTED and your reason. If one request fails, the others are still answered.

` + requestNameHelp,
		Example: `  writ approvals reject 3f9a1c07b2de --reason "This order was already refunded."`,
	}, answerEach(func(c remoteCall, id string) (client.Request, error) {
		return c.service.Reject(c.Context(), id, reason)
	}))
	cmd.Flags().StringVar(&reason, "reason", "", "the `REASON`, which the requester is told")
	return cmd
}

func retract(c remoteCall, id string) (client.Request, error) {
	return c.service.Retract(c.Context(), id)
}

func endApproval(c remoteCall, id string) (client.Request, error) {
	r, err := c.service.Request(c.Context(), id)
	if err != nil {
		return client.Request{}, err
	}
	if r.ApprovalID == "" {
		return client.Request{}, answerNo(fmt.Errorf("the request is %s, and has no approval of its own to end", r.Status))
	}
	err = c.applyQuietly(r.Mission, &finite.WithdrawApproval{ApprovalID: r.ApprovalID}, client.ApplyOptions{})
	return client.Request{Request: r.Request, URL: r.URL}, err
}
