package audit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
)

// amended is another revision of the shipped policy, with some decisions changed.
func amended(change func(*engine.Query, *engine.Decision) error) engine.AuthorizerFunc {
	return func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
		decision, err := shipped().Authorize(ctx, query)
		decision.Context.PolicyRevision = "amended"
		return decision, errors.Join(err, change(query, &decision))
	}
}

func replayed(t *testing.T, store engine.Store, candidate engine.Authorizer) (changes []string, tally audit.Tally) {
	t.Helper()
	tally, err := audit.Replay{Candidate: candidate, OnChange: func(c audit.Change) error {
		if c.Mission == "support" {
			changes = append(changes, fmt.Sprint(c.Seq, " ", c.Type, " ", c.Kind, " +", c.Added, " -", c.Dropped, " ", c.Code))
		}
		return nil
	}}.Run(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	return changes, tally
}

func TestReplayUnderTheSamePolicyChangesNothing(t *testing.T) {
	_, tally := replayed(t, story(t, shipped()), shipped())
	if want := (audit.Tally{Missions: 2, Entries: supportEntries + dayEntries, Decisions: 13 + 23}); tally != want {
		t.Errorf("got %+v", tally)
	}
}

func TestReplayListsEachKindOfChange(t *testing.T) {
	store := story(t, shipped())
	for name, test := range map[string]struct {
		change func(*engine.Query, *engine.Decision) error
		want   []string
		tally  audit.Tally
	}{
		"denied": {
			func(q *engine.Query, d *engine.Decision) error {
				d.MandatoryChecksOK = d.MandatoryChecksOK && q.Type != "revokeGrant"
				return nil
			},
			[]string{"16 revokeGrant denied +[] -[] "}, audit.Tally{Changed: 2, NewlyDenied: 2},
		},
		"failing": {
			func(q *engine.Query, _ *engine.Decision) error {
				if q.Type == engine.TypeApprove {
					return errors.New("broken")
				}
				return nil
			},
			[]string{"11 approve denied +[] -[] "}, audit.Tally{Changed: 3, NewlyDenied: 3},
		},
		"allowed": {
			func(q *engine.Query, d *engine.Decision) error {
				if q.Type == "settle" {
					d.Allowed, d.Policy, d.MandatoryChecksOK = true, finite.Allow, true
				}
				return nil
			},
			[]string{"7 settle allowed +[] -[] AUTHORITY_DENIED"}, audit.Tally{Changed: 2, NewlyAllowed: 2},
		},
		"approvals at dispatch, and none for other commands": {
			func(q *engine.Query, d *engine.Decision) error {
				if q.Type != "admit" {
					d.Approvals = []approvers.Requirement{{Name: "refund", Quorum: 2}}
				}
				return nil
			},
			[]string{"6 dispatch approvals +[{refund 1 2}] -[] ", "17 dispatch approvals +[{refund 1 2}] -[{refund 1 1}] AUTHORITY_DENIED"},
			audit.Tally{Changed: 5, ApprovalsAdded: 5, ApprovalsDropped: 2},
		},
	} {
		got, tally := replayed(t, store, amended(test.change))
		if tally.Missions, tally.Entries, tally.Decisions = 0, 0, 0; !slices.Equal(got, test.want) || tally != test.tally {
			t.Errorf("%s: got %q, %+v", name, got, tally)
		}
	}
}

func TestAPastFailureIsAChangeOnlyUnderAnotherPolicy(t *testing.T) {
	store := story(t, engine.AuthorizerFunc(func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
		if query.Type == "revokeGrant" {
			return engine.Decision{}, context.DeadlineExceeded
		}
		return shipped().Authorize(ctx, query)
	}))
	if got, _ := replayed(t, store, shipped()); len(got) > 0 {
		t.Errorf("under the same policy: %q", got)
	}
	got, _ := replayed(t, store, amended(func(*engine.Query, *engine.Decision) error { return nil }))
	if !slices.Equal(got, []string{"16 revokeGrant allowed +[] -[] AUTHORIZATION_ERROR"}) {
		t.Errorf("under another: %q", got)
	}
}

func TestReplayStopsAtDamage(t *testing.T) {
	store := story(t, shipped())
	if err := store.Commit(t.Context(), engine.Batch{Mission: "support", After: supportEntries, Entries: [][]byte{[]byte("{}")}}); err != nil {
		t.Fatal(err)
	}
	_, err := audit.Replay{Candidate: shipped()}.Run(t.Context(), store)
	wantFault(t, err, `mission "support", entry 18`)
}
