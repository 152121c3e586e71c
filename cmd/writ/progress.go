package main

import (
	"fmt"
	"io"
	"time"
)

const progressInterval = 200 * time.Millisecond

// A progressLine is one line that is rewritten on a terminal, and never shown elsewhere.
type progressLine struct {
	out     io.Writer
	enabled bool
	shown   bool
	last    time.Time
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, enabled: isTerminal(out)}
}

func (p *progressLine) update(format string, counts ...any) {
	if p.enabled && time.Since(p.last) >= progressInterval {
		p.shown, p.last = true, time.Now()
		fmt.Fprintf(p.out, "\r\x1b[K"+format, counts...)
	}
}

// erase makes way for other output.
func (p *progressLine) erase() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
