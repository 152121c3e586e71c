package main

import (
	"fmt"
	"io"
)

// A report prints figures, and counts the targets.
type report struct {
	out          io.Writer
	met, targets int
}

func (r *report) printf(format string, args ...any) { fmt.Fprintf(r.out, format, args...) }

func (r *report) figures(candidates ...*candidate) {
	for _, c := range candidates {
		r.printf("        %-58s %9.2f µs %9.0f/s   quartiles %.2f to %.2f\n",
			c.name, c.median()/1e3, 1e9/c.median(), quantile(c.samples, 0.25)/1e3, quantile(c.samples, 0.75)/1e3)
	}
}

// A target bounds a ratio or a size.
type target struct {
	name     string
	relation relation
	bound    float64
	unit     string
}

type relation string

const (
	atLeast relation = "at least"
	atMost  relation = "at most"
	under   relation = "under"
)

func (t target) metBy(value float64) bool {
	switch t.relation {
	case atLeast:
		return value >= t.bound
	case atMost:
		return value <= t.bound
	default:
		return value < t.bound
	}
}

func (r *report) judge(t target, value float64) {
	verdict := "MISSED"
	if r.targets++; t.metBy(value) {
		r.met++
		verdict = "met"
	}
	r.printf("%-7s %-58s %9.2f%s   target: %s %g%[4]s\n", verdict, t.name, value, t.unit, t.relation, t.bound)
}

// unmeasured counts targets as missed.
func (r *report) unmeasured(cause error, targets ...target) {
	for _, t := range targets {
		r.targets++
		r.printf("%-7s %-58s not measured: %v\n", "MISSED", t.name, cause)
	}
}
