// Package local gives a development directory one service: one inbox, at one address that outlasts
// restarts. The service is a detached process. It is started on demand, and ends by itself once nothing
// is attached, no request is pending and it was not used moments ago. [Stop] ends it at once.
//
// A program that uses this package calls [Main] first in its main function, as does a test's TestMain.
//
// A short-lived process, such as a hook, compiles no policy. It connects, and then speaks the calls API:
//
//	service, err := local.Connect(ctx, local.Config{Dir: dir, Policy: policyDir},
//		local.Need{Agent: "codex", Mission: "hooks", Capability: "shell", Resource: "workspace"})
//	permit, err := service.Agent.Begin(ctx, "hooks", client.Call{Capability: "shell", Resource: "workspace", …})
//	// If that is APPROVAL_REQUIRED: service.Show(ctx, requestID), and Begin again with WaitSeconds.
//	_, err = service.Host.Finish(ctx, "hooks", permit.ID, client.Report{Ticket: permit.Ticket, …})
//
// A long-lived one may decide in its own process, on the same store, with [Open]. It then keeps the
// inbox running with [Attach]. A person's command reaches the inbox with [Dial].
//
// Callers of one directory may ask for different policies at the same time. An agent carries its
// policy in its attribute "policy", and that decides its calls and the answers to its requests.
// Anything else in a mission is decided by the policy that was last asked for there.
//
// A service from another binary is replaced. No token is sent to a program that has taken the service's port.
package local

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/writ/writ/internal/devdir"
)

const (
	// The service holds lockFile for as long as it runs, and only it writes the other three.
	lockFile   = "service.lock"
	stateFile  = "service.json"
	logFile    = "service.log"
	signInFile = "sign-in.html"
)

// Config names a directory and a policy. Dir is required.
type Config struct {
	Dir string
	// Policy is an unsigned policy's directory, which is followed as it changes. Without one, every call needs approval.
	Policy string
	// Listen moves the service to a loopback address. If it is empty, or its port is 0, the service stays where it last was.
	Listen string
}

// PrivatePaths returns the directory and its files, which no tool may be able to reach.
func PrivatePaths(dir string) []string {
	paths := []string{dir}
	for _, name := range []string{devdir.InfoFile, devdir.TokensFile, devdir.DatabaseFile, stateFile, signInFile} {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// policyName is the same for every process that asks for this policy.
func (c Config) policyName() (string, error) {
	if c.Policy == "" {
		return noPolicy, nil
	}
	return filepath.Abs(c.Policy)
}

// A state is what a service leaves for its clients, and for the next service.
type state struct {
	Address string `json:"address"`
	PID     int    `json:"pid"`
	// Policies has the policy that was last asked for in each mission.
	Policies map[string]string `json:"policies"`
}

func readState(dir string) (s state, err error) {
	if err = devdir.ReadJSON(filepath.Join(dir, stateFile), &s); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return s, err
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
