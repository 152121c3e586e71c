package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	serveAsChild()
	m.Run()
}

func tinyPlan(t *testing.T) plan {
	return plan{rounds: 1, roundTime: time.Millisecond, fewResources: 2, manyResources: 20, fewEntries: 30, manyEntries: 1100, manyRemembered: 600, storedCalls: 10, dir: t.TempDir()}
}

func TestPeersAgree(t *testing.T) {
	requests := probeRequests(10)
	wanted := map[outcome]bool{}
	for _, r := range requests {
		wanted[r.want] = true
	}
	if len(wanted) != 3 {
		t.Fatalf("the examination has only the outcomes %v", wanted)
	}
	for _, load := range []func(int) (peer, error){writWarm, writCold, writWarmWithFullChecks, cedarBest, cedarDocumented, casbinPeer, opaTuned, opaDocumented} {
		p, err := load(10)
		if err == nil {
			err = p.agrees(t.Context(), requests)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAPeerThatDisagreesIsNotTimed(t *testing.T) {
	lenient := prebuilt("lenient", asGiven, func(context.Context, *request) (outcome, error) { return allowed, nil })
	if _, err := lenient.candidate(t.Context(), 10, 10); err == nil {
		t.Error("a peer that allows everything passed the examination")
	}
}

// runGroups returns a run's output, having checked that its last line counts the verdicts.
func runGroups(t *testing.T, p plan, targets int, names ...string) string {
	t.Helper()
	var out strings.Builder
	if err := run(p, names, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	met, missed := strings.Count(out.String(), "\nmet "), strings.Count(out.String(), "\nMISSED ")
	if met+missed != targets || !strings.HasSuffix(out.String(), fmt.Sprintf("\n%d of %d targets met\n", met, targets)) {
		t.Errorf("want %d verdicts and their count:\n%s", targets, &out)
	}
	return out.String()
}

func TestEveryGroupRunsAndPostgresTargetsAreMissedWithoutIt(t *testing.T) {
	out := runGroups(t, tinyPlan(t), 24, groupNames()...)
	if n := strings.Count(out, "\nMISSED  PostgreSQL"); n != 4 || !strings.Contains(out, postgresVariable) {
		t.Errorf("want four targets missed for want of %s:\n%s", postgresVariable, out)
	}
}

func TestPostgresGroupsRun(t *testing.T) {
	p := tinyPlan(t)
	if p.postgresURL = os.Getenv(postgresVariable); p.postgresURL == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal(errNoPostgres)
		}
		t.Skip(errNoPostgres)
	}
	if out := runGroups(t, p, 4, "postgres", "http-postgres"); strings.Contains(out, "not measured") {
		t.Error(out)
	}
}

func TestAnUnknownGroupIsRefused(t *testing.T) {
	if err := run(tinyPlan(t), []string{"decision"}, new(strings.Builder)); err == nil || !strings.Contains(err.Error(), "decisions, resources") {
		t.Errorf("got %v, want the list of groups", err)
	}
}

func TestTargetsAreJudgedAtTheirBounds(t *testing.T) {
	for relation, want := range map[relation][3]bool{atLeast: {false, true, true}, atMost: {true, true, false}, under: {true, false, false}} {
		bound := target{relation: relation, bound: 2}
		if got := [3]bool{bound.metBy(1.99), bound.metBy(2), bound.metBy(2.01)}; got != want {
			t.Errorf("%s 2: 1.99, 2 and 2.01 give %v, want %v", relation, got, want)
		}
	}
}
