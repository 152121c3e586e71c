//go:build unix

package mcp_test

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkCall times one call of the filesystem server from the Go client. The
// gate is the writ command, with a policy and SQLite on disk.
func BenchmarkCall(b *testing.B) {
	s := newSite(b)
	s.server = []string{"node", filesystemServer(b), s.path("work")}
	s.initPolicy("read_text_file")
	s.write("work/a", "hello")
	read := arguments{"path": s.path("work/a")}
	for _, route := range []struct {
		name, tool string
		command    []string
	}{
		{"direct", "read_text_file", s.server},
		{"gated", "read_text_file", s.devGate("--policy", s.path("policy"))},
		// The gate asks for the tool list before every call, so this is part of what it adds.
		{"direct-list", "", s.server},
	} {
		b.Run(route.name, func(b *testing.B) {
			c := goSDK("2025-11-25")(b, route.command, nil)
			call := func() {
				if r := c.call(route.tool, read); r.text() != "hello" && len(r.Tools) == 0 {
					b.Fatal(r.text())
				}
			}
			for range 200 {
				call()
			}
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				call()
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
