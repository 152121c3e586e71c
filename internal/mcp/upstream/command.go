package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/wire"
)

// exitGrace is how long a server gets after its input is closed, and again after SIGTERM.
const exitGrace = time.Second

// A Command is a server that is started as a child process and speaks over stdio.
type Command struct {
	// Args are the program and its arguments.
	Args []string
	// Env is the server's whole environment; see [Environment].
	Env []string
	// Dir is where it runs. The default is this process's directory.
	Dir string
	// Stderr gets the server's log. Nil discards it.
	Stderr io.Writer
}

// Environment returns environ without Writ's own variables, whose names begin with
// WRIT_, and without any variable whose value holds one of the secrets.
func Environment(environ []string, secrets ...string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(strings.ToUpper(name), "WRIT_") ||
			slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && strings.Contains(value, secret) })
	})
}

// sessionVariables describe a shell, a terminal or a login. They change from one
// start to the next, and choose nothing that a tool acts on.
var sessionVariables = []string{
	"_", "SHLVL", "PWD", "OLDPWD", "COLUMNS", "LINES", "TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION",
	"TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "WINDOWID", "GPG_TTY", "VSCODE_PID",
	"SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "XDG_SESSION_ID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
}

func (c Command) identity() (Identity, error) {
	if len(c.Args) == 0 {
		return Identity{}, errors.New("there is no command to start the MCP server with")
	}
	dir, err := filepath.Abs(c.Dir)
	lasting := slices.DeleteFunc(slices.Sorted(slices.Values(c.Env)), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(sessionVariables, name)
	})
	return Identity{
		Server: digest(c.Args...), Environment: digest(append([]string{dir}, lasting...)...),
		Parts: map[string]string{"command": digest(c.Args...), "directory": digest(dir), "variables": digest(lasting...)},
	}, err
}

func (c Command) connect(_ context.Context, s *session) (mcp.Connection, error) {
	// Starting would blame the program for this.
	if _, err := os.Stat(cmp.Or(c.Dir, ".")); err != nil {
		return nil, fmt.Errorf("cannot start the MCP server in its directory: %w", err)
	}
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	// A nil Env would hand over this process's own.
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = append([]string{}, c.Env...), c.Dir, c.Stderr, exitGrace
	// Wait reads this pipe dry, and gives up on one that the server's children hold open.
	output, sink := io.Pipe()
	cmd.Stdout = sink
	input, err := cmd.StdinPipe()
	var endGroup func()
	if err == nil {
		endGroup, err = startGroup(cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the MCP server: %w", err)
	}
	p := &process{Conn: wire.NewConn(input), input: input, output: output, endGroup: sync.OnceFunc(endGroup), exited: make(chan struct{})}
	go p.Scan(output, s.decodeLine)
	go func() {
		p.status = cmd.Wait()
		close(p.exited)
		sink.Close()
		// End the group now, since its id may later be given to another.
		p.endGroup()
	}()
	return p, nil
}

type process struct {
	*wire.Conn
	input, output io.Closer
	endGroup      func()
	exited        chan struct{}
	status        error
}

// Close ends the server and whatever it started, and reports how it exited unless it had to be terminated.
func (p *process) Close() error {
	defer p.endGroup()
	p.Conn.Close()
	p.input.Close()
	p.output.Close()
	select {
	case <-p.exited:
		return p.status
	case <-time.After(exitGrace):
		return nil
	}
}
