package service_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

// A pair is two processes that share only a database.
type pair struct {
	survivor, victim *process
	killAt           atomic.Int64
	killed           atomic.Bool
}

func newPair(t *testing.T, database string) *pair {
	return &pair{survivor: newSite(t, database, fromFile, "").serve(), victim: newSite(t, database, fromFile, "").serve()}
}

// race sends a command to both at once, twice each, and counts the acceptances.
func (p *pair) race(token string, command func(racer int) string, refusals ...string) int {
	var accepted atomic.Int64
	var racers sync.WaitGroup
	for i, to := range []*process{p.survivor, p.victim, p.survivor, p.victim} {
		racers.Go(func() {
			r := to.command(token, command(i))
			expected := r.ok() || r.status == 0 && to == p.victim && p.killed.Load()
			for _, code := range refusals {
				expected = expected || r.Code == code
			}
			if !expected {
				to.t.Errorf("unexpected reply %d %s", r.status, r.text)
			}
			if r.ok() {
				accepted.Add(1)
			}
			// The kill lands while the other racers' requests are in flight.
			if p.killAt.Add(-1) == 0 {
				p.killed.Store(true)
				p.victim.kill()
			}
		})
	}
	racers.Wait()
	return int(accepted.Load())
}

func (p *pair) wantKilled() {
	if !p.killed.Load() {
		p.victim.t.Fatal("the race ended before the kill")
	}
}

// inParallel runs each of n rounds, four at a time.
func inParallel(n int, round func(int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				round(i)
			}
		})
	}
	workers.Wait()
}

func TestGuarantee3ReplicasNeverOverspendASharedGrant(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		p := newPair(t, database)
		p.survivor.open(0)
		// Each round has a grant with room for two of its four racers.
		const rounds = 30
		for round := range rounds {
			p.survivor.command(owner, grant(fmt.Sprint("g", round), 25)).want(200, "")
		}
		p.killAt.Store(rounds*2 + 1)
		var acknowledged atomic.Int64
		inParallel(rounds, func(round int) {
			accepted := p.race(agent, func(racer int) string {
				id := fmt.Sprint(round, "-", racer)
				return admit(id, fmt.Sprint("g", round), id, 10)
			}, "GRANT_BUDGET_EXHAUSTED")
			if acknowledged.Add(int64(accepted)); accepted > 2 {
				t.Errorf("grant g%d, of 25, admitted %d of 10 each", round, accepted)
			}
		})
		p.wantKilled()
		recorded := len(p.survivor.accepted("admit"))
		if total := p.survivor.committed(); total != rounds*20 || recorded != rounds*2 || recorded < int(acknowledged.Load()) {
			t.Errorf("%d reserved by %d recorded and %d acknowledged admits, want %d by %d", total, recorded, acknowledged.Load(), rounds*20, rounds*2)
		}
	})
}

func TestGuarantee6ReplicasNeverDispatchAnAttemptTwice(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		p := newPair(t, database)
		p.survivor.open(1000)
		const rounds = 30
		for round := range rounds {
			p.victim.command(agent, admit(fmt.Sprint(round), "g", fmt.Sprint(round), 10)).want(200, "")
		}
		p.killAt.Store(rounds*2 + 1)
		inParallel(rounds, func(round int) {
			if accepted := p.race(agent, func(int) string { return dispatch(fmt.Sprint(round)) }, "ATTEMPT_STATE", "OUTCOME_UNKNOWN"); accepted > 1 {
				t.Errorf("attempt %d was dispatched %d times", round, accepted)
			}
		})
		p.wantKilled()
		recorded := p.survivor.accepted("dispatch")
		for round := range rounds {
			if times := recorded[fmt.Sprint(round)]; times != 1 {
				t.Errorf("the journal has %d dispatches of attempt %d", times, round)
			}
		}
	})
}

func TestGuarantee4ReplicasNeverUseAOneUseApprovalTwice(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		p := newPair(t, database)
		p.survivor.open(100000)
		const rounds = 20
		for round := range rounds {
			asked := p.victim.command(agent, admit("ask", "g", fmt.Sprint(round), 200)).want(403, "APPROVAL_REQUIRED")
			p.survivor.post("/v1/requests/"+asked.Requests[0].ID+"/approve", reviewer, "").want(200, "")
		}
		p.killAt.Store(rounds*2 + 1)
		inParallel(rounds, func(round int) {
			use := func(racer int) string { return admit(fmt.Sprint(round, "-", racer), "g", fmt.Sprint(round), 200) }
			if accepted := p.race(agent, use, "APPROVAL_REQUIRED"); accepted > 1 {
				t.Errorf("approval %d served %d operations", round, accepted)
			}
		})
		p.wantKilled()
		recorded := p.survivor.accepted("admit")
		for round := range rounds {
			uses := 0
			for racer := range 4 {
				uses += recorded[fmt.Sprint(round, "-", racer)]
			}
			if uses != 1 {
				t.Errorf("the journal has %d uses of approval %d", uses, round)
			}
		}
	})
}

func TestGuarantee5ARevocationOnOneReplicaStopsTheNextDispatchOnTheOther(t *testing.T) {
	onBothStores(t, func(t *testing.T, database string) {
		p := newPair(t, database)
		one, other := p.survivor, p.victim
		one.open(0)
		for round := range 20 {
			id := fmt.Sprint("g", round)
			one.command(owner, grant(id, 50)).want(200, "")
			other.command(agent, admit(id, id, id, 10)).want(200, "")
			other.post("/v1/missions/m/commands?dryRun=true", agent, dispatch(id)).want(200, "")
			one.command(owner, fmt.Sprintf(`{"type": "revokeGrant", "grantId": %q}`, id)).want(200, "")
			other.command(agent, dispatch(id)).want(403, "AUTHORITY_DENIED")
			one, other = other, one
		}
	})
}
