// Package starter writes the policy that a gate starts out with. Every tool needs
// approval, except where a person's wishes and the servers' claims about their tools say otherwise.
package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/local"
	"github.com/writ/writ/internal/mcp/upstream"
)

// The files of a written policy that are meant for its author.
const (
	PermissionsFile = "writ/permissions/data.json"
	ChecksFile      = "writ/checks/data.json"
	NotesFile       = "TOOLS.txt"
	scenarioFile    = "scenarios/starter/scenario.yaml"
)

// MaxCallsPerHour bounds the scenario that shows the limit at work, which has to make that many calls.
const MaxCallsPerHour = 10_000

// A Server is a resource, and its tools.
type Server struct {
	Name  string
	Tools []upstream.Tool
}

// Wishes are what a person wants of the policy. A limit of zero is none.
type Wishes struct {
	// FreeReads lets a tool run with no approval and at no cost if it claims to be read-only, and not to reach the outside
	// world.
	FreeReads bool
	// FreeWritesUnder are absolute paths of folders. A plain write needs no approval if all its paths are inside one. The
	// rule cannot see symbolic links.
	FreeWritesUnder []string
	// CallsPerHour and SpendPerDay limit all tools together, in any hour and in any 24 hours.
	CallsPerHour, SpendPerDay uint64
}

// A Summary says what a policy took from the servers' claims.
type Summary struct{ Servers []ServerTools }

// ServerTools has one server's tools, sorted by what they claim.
type ServerTools struct {
	Server string
	// Reads claim to be read-only, and OpenReads to reach the outside world as well. Writes look as if they only change the paths that they are given.
	Reads, OpenReads, Writes []string
}

// Write creates a policy to edit, in a directory that is new or empty.
func Write(dir string, servers []Server, wishes Wishes) (Summary, error) {
	if err := CheckEmpty(dir); err != nil {
		return Summary{}, err
	}
	d := newDraft(servers, wishes)
	scenario, err := d.scenario()
	if err != nil {
		return Summary{}, err
	}
	written := map[string]string{PermissionsFile: d.permissions(), ChecksFile: d.checks(), NotesFile: d.notes()}
	if scenario != "" {
		written[scenarioFile] = scenario
	}
	files, err := local.ShippedWith(written)
	if err == nil {
		_, err = policy.Load(files)
	}
	if err != nil {
		return Summary{}, fmt.Errorf("the policy would not load: %w", err)
	}
	return d.summary(), os.CopyFS(dir, files)
}

// CheckEmpty returns an error unless [Write] could use the directory.
func CheckEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new directory", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
