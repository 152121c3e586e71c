package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressIsRewrittenInPlaceAndOnlyOnATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for terminal, want := range map[bool]string{false: "", true: "\r\x1b[K1 entries\r\x1b[K3 entries\r\x1b[K"} {
			var out strings.Builder
			progress := newProgressLine(&out)
			progress.enabled = progress.enabled || terminal
			for count := 1; count <= 3; count++ {
				progress.update("%d entries", count)
				time.Sleep(progressInterval / 2)
			}
			progress.erase()
			progress.erase()
			if out.String() != want {
				t.Errorf("got %q, want %q", out.String(), want)
			}
		}
	})
}
