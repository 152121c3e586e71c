package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/sqlite"
)

// childVariable names the job that this program does when it is its own child.
const childVariable = "WRIT_BENCH_CHILD"

// A job works on a mission that has at least a number of entries.
type job func(ctx context.Context, mission missionFile, entries uint64) error

var jobs = map[string]job{
	"calls": func(ctx context.Context, mission missionFile, entries uint64) error {
		return mission.with(ctx, func(h *host) error {
			_, err := timedTogether(manyCallers, int(entries/100), func(int) error { return h.call(ctx, h.agents[0]) })
			return err
		})
	},
	"export": reading(func(ctx context.Context, store engine.Store, _ engine.Authorizer) (uint64, error) {
		var lines lineCounter
		err := audit.Export(ctx, store, &lines)
		return uint64(lines), err
	}),
	"verify": reading(func(ctx context.Context, store engine.Store, _ engine.Authorizer) (uint64, error) {
		totals, err := audit.Verifier{}.Store(ctx, store)
		return totals.Entries, err
	}),
	"replay": reading(func(ctx context.Context, store engine.Store, rules engine.Authorizer) (uint64, error) {
		tally, err := audit.Replay{Candidate: rules}.Run(ctx, store)
		if err == nil && tally.Changed > 0 {
			err = fmt.Errorf("the same policy changes %d decisions", tally.Changed)
		}
		return tally.Decisions, err
	}),
}

// reading makes a job that fails unless it has gone through all the entries.
func reading(read func(context.Context, engine.Store, engine.Authorizer) (uint64, error)) job {
	return func(ctx context.Context, mission missionFile, entries uint64) error {
		store, err := sqlite.OpenReadOnly(ctx, mission.path)
		if err != nil {
			return err
		}
		defer store.Close()
		seen, err := read(ctx, store, mission.rules)
		if err == nil && seen < entries {
			err = fmt.Errorf("it saw %d entries of %d", seen, entries)
		}
		return err
	}
}

type lineCounter uint64

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func measureProcesses(ctx context.Context, path string, p plan, r *report) error {
	peakOf := func(name string) target { return target{"peak resident memory: " + name, under, 256, " MB"} }
	verifyCPU, verifyCores := target{"verify: CPU time for a call", atMost, 57, " µs"}, target{"verify: cores in use", atLeast, 1.5, ""}
	if _, err := peakResident(); err != nil {
		r.unmeasured(err, peakOf("export"), peakOf("verify"), verifyCPU, verifyCores, peakOf("replay"), peakOf("calls"))
		return nil
	}
	for _, name := range []string{"export", "verify", "replay", "calls"} {
		used, err := runChild(ctx, name, path, p)
		if err != nil {
			return err
		}
		r.judge(peakOf(fmt.Sprintf("%s, in %.0f s", name, used.wall.Seconds())), float64(used.peak)/1e6)
		if name == "verify" {
			r.judge(verifyCPU, used.cpu.Seconds()*1e6*entriesPerCall/float64(p.manyEntries))
			r.judge(verifyCores, used.cpu.Seconds()/used.wall.Seconds())
		}
	}
	return nil
}

// A usage is what a process took: its peak resident bytes, and its times.
type usage struct {
	peak      int
	wall, cpu time.Duration
}

// runChild does a job in a process of its own.
func runChild(ctx context.Context, name, path string, p plan) (usage, error) {
	self, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	child := exec.CommandContext(ctx, self, path)
	child.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d %d", childVariable, name, p.manyEntries, p.fewResources))
	child.Stderr = os.Stderr
	started := time.Now()
	output, err := child.Output()
	if err != nil {
		return usage{}, fmt.Errorf("%s: %w", name, err)
	}
	used := usage{wall: time.Since(started), cpu: child.ProcessState.UserTime() + child.ProcessState.SystemTime()}
	used.peak, err = strconv.Atoi(string(output))
	return used, err
}

// serveAsChild returns only if this process is not one of runChild's.
func serveAsChild() {
	order := os.Getenv(childVariable)
	if order == "" {
		return
	}
	if err := doJob(order, os.Args[len(os.Args)-1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func doJob(order, path string, out io.Writer) error {
	var name string
	var entries uint64
	var resources int
	if _, err := fmt.Sscan(order, &name, &entries, &resources); err != nil || jobs[name] == nil {
		return fmt.Errorf("%s is for the benchmark's own use; unset it", childVariable)
	}
	rules, err := loadPolicy(resources, fullChecks)
	if err != nil {
		return err
	}
	if err := jobs[name](context.Background(), missionFile{path, rules}, entries); err != nil {
		return err
	}
	peak, err := peakResident()
	if err == nil {
		_, err = fmt.Fprint(out, peak)
	}
	return err
}

// peakResident does not use getrusage, which credits a child with its parent's memory.
func peakResident() (int, error) {
	status, err := os.ReadFile("/proc/self/status")
	_, rest, found := strings.Cut(string(status), "VmHWM:")
	if err != nil || !found {
		return 0, errors.New("only Linux tells a process's peak memory")
	}
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10, err
}
