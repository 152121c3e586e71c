// Command bench measures Writ beside its peers, and prints each ratio beside its
// target. docs/performance.md describes the method.
//
//	WRIT_TEST_POSTGRES=postgres://… go run .
//	go run . -only decisions,sqlite
//
// A whole run takes six to nine minutes. Without WRIT_TEST_POSTGRES the PostgreSQL
// targets count as missed. Resident memory is measured only on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A plan says how much to measure.
type plan struct {
	// Each candidate runs for about roundTime in each of the rounds.
	rounds    int
	roundTime time.Duration
	// The small and large sizes that are compared.
	fewResources, manyResources int
	fewEntries, manyEntries     int
	// manyRemembered is the large number of calls in a limit's span, and of keys.
	manyRemembered int
	// storedCalls is how many calls are made to measure what one stores.
	storedCalls int
	// dir holds the SQLite files, and postgresURL is empty if there is no server.
	dir, postgresURL string
}

// A group is a set of candidates that are measured together.
type group struct {
	name string
	run  func(context.Context, plan, *report) error
}

var groups = []group{
	{"decisions", measureDecisions},
	{"resources", measureResources},
	{"sqlite", on(sqliteDatabase, measureDurable)},
	{"postgres", on(postgresDatabase, measureDurable)},
	{"http-sqlite", on(sqliteDatabase, measureHTTP)},
	{"http-postgres", on(postgresDatabase, measureHTTP)},
	{"remembering", measureRemembering},
	{"scale", measureScale},
}

func main() {
	serveAsChild()
	p := plan{fewResources: 10, manyResources: 10_000, fewEntries: 1000, manyRemembered: 100_000, storedCalls: 5000, postgresURL: os.Getenv(postgresVariable)}
	only := flag.String("only", strings.Join(groupNames(), ","), "the `groups` of targets to measure")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.IntVar(&p.rounds, "rounds", 11, "how often each candidate is measured; in memory, five times as often")
	flag.DurationVar(&p.roundTime, "time", 250*time.Millisecond, "how long a candidate runs in each round; most rounds on a disk take twice that, and those in memory an eighth")
	flag.IntVar(&p.manyEntries, "entries", 1_000_000, "the length of the large mission")
	flag.StringVar(&p.dir, "dir", "/var/tmp", "a `directory` on the disk to measure, with 4 GB free")
	flag.Parse()
	if flag.NArg() > 0 || p.rounds < 1 || p.roundTime <= 0 || p.manyEntries < p.fewEntries {
		fmt.Fprintf(os.Stderr, "bench takes only flags; -rounds and -time must be positive, and -entries at least %d\n", p.fewEntries)
		os.Exit(2)
	}
	if err := profiled(*profile, func() error { return run(p, strings.Split(*only, ","), os.Stdout) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func groupNames() (names []string) {
	for _, g := range groups {
		names = append(names, g.name)
	}
	return names
}

func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

func run(p plan, selected []string, out io.Writer) (err error) {
	for _, name := range selected {
		if !slices.Contains(groupNames(), name) {
			return fmt.Errorf("there is no group %q; choose from %s", name, strings.Join(groupNames(), ", "))
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if p.dir, err = os.MkdirTemp(p.dir, "writ-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)

	r := &report{out: out}
	r.printf("%s on %s/%s, %d CPUs; medians of interleaved rounds, %d on a disk and %d in memory\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), p.rounds, p.inMemory().rounds)
	for _, g := range groups {
		if !slices.Contains(selected, g.name) {
			continue
		}
		r.printf("\n== %s\n", g.name)
		if err := g.run(ctx, p, r); err != nil {
			return fmt.Errorf("%s: %w", g.name, err)
		}
	}
	r.printf("\n%d of %d targets met\n", r.met, r.targets)
	return nil
}
