package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/hook/workspace"
)

const (
	// DefaultTimeout is the shortest of the time-outs that the clients give a hook by default.
	DefaultTimeout = time.Minute
	// workTimeout is what a run may take besides its wait for approval.
	workTimeout = 30 * time.Second
)

// ErrNotRecorded marks a failure after the tool has run, when there is nothing left to block.
var ErrNotRecorded = errors.New("the call stays open, since its outcome could not be recorded")

// A Service is where calls go.
type Service struct {
	// Agent begins calls, and Finisher finishes them. It may be the agent too.
	Agent, Finisher *client.Client
	Mission         string
	// Show, if set, puts a request before the person.
	Show func(ctx context.Context, requestID string) error
}

// Config is one run of a hook.
type Config struct {
	Client Client
	// Connect is given the capability of the call that is about to begin, or nothing for a finish.
	Connect func(ctx context.Context, capability string) (Service, error)
	// Tickets is a private folder for the tickets of open calls.
	Tickets string
	// Project replaces the folder in which the client's session began.
	Project string
	// Private are Writ's own files and folders, and Settings any that the client was told to read.
	Private, Settings []string
	// Wait is how long to wait for approval. It is cut short to end well within Timeout, which is the client's.
	Wait, Timeout time.Duration
}

// Run handles the one event that it reads, and returns in time whatever hangs. Any error
// but [ErrNotRecorded] means that the tool must not run, and has text for the model.
func Run(ctx context.Context, config Config, input io.Reader) error {
	limit := min(config.Wait+workTimeout, config.Timeout-min(config.Timeout/4, 10*time.Second))
	waitUntil := time.Now().Add(min(config.Wait, limit-min(limit/4, 5*time.Second)))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("there was no answer within %s", limit))
	defer cancel()
	var e event
	if err := runOrAbandon(ctx, func() (err error) { e, err = config.Client.readEvent(input); return err }); err != nil {
		return blockError(err)
	}
	if e.Name == config.Client.before {
		return blockError(runOrAbandon(ctx, func() error { return config.begin(ctx, e, waitUntil) }))
	}
	if err := runOrAbandon(ctx, func() error { return config.finish(ctx, e) }); err != nil {
		return fmt.Errorf("%w: %w", ErrNotRecorded, err)
	}
	return nil
}

// runOrAbandon returns when work does or the context ends. Work may then go on, since a pipe or a file system cannot be
// interrupted. A panic becomes an error.
func runOrAbandon(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("the hook failed: %v", cause)
			}
		}()
		done <- work()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c Config) begin(ctx context.Context, e event, waitUntil time.Time) error {
	where, err := c.workspaceConfig(e)
	if err != nil {
		return err
	}
	action, err := c.Client.actionOf(e, where)
	if err != nil {
		return err
	}
	service, err := c.Connect(ctx, action.Capability)
	if err != nil {
		return err
	}
	call := client.Call{Capability: action.Capability, Resource: action.Resource, Payload: action.Payload, Run: c.Client.Name + ":" + e.Session}
	permit, err := service.Agent.Begin(ctx, service.Mission, call)
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == engine.ErrApprovalRequired && len(problem.Requests) > 0 && service.Show != nil {
		_ = service.Show(ctx, problem.Requests[0].ID) // The refusal has the link too.
	}
	for left := time.Until(waitUntil).Round(time.Second); left > 0 && errors.Is(err, engine.ErrApprovalRequired); left -= engine.MaxWait {
		call.WaitSeconds = uint16(min(left, engine.MaxWait) / time.Second)
		permit, err = service.Agent.Begin(ctx, service.Mission, call)
	}
	if err != nil {
		return err
	}
	if err = tickets(c.Tickets).put(e.key(), ticket{permit.ID, permit.Ticket}); err == nil && call.WaitSeconds > 0 {
		err = c.checkUnchanged(e, where, action)
	}
	if err != nil {
		// Only a host may report this. Otherwise the call stays open.
		_, _ = service.Finisher.Finish(ctx, service.Mission, permit.ID, client.Report{Ticket: permit.Ticket, Outcome: engine.CallNotApplied})
	}
	return err
}

// checkUnchanged looks at the paths again, since a person may have taken minutes to answer.
func (c Config) checkUnchanged(e event, where workspace.Config, approved finite.Action) error {
	now, err := c.Client.actionOf(e, where)
	if err == nil && now.Fingerprint() != approved.Fingerprint() {
		err = errors.New("what its paths lead to changed while it waited for approval")
	}
	return err
}

func (c Config) workspaceConfig(e event) (where workspace.Config, err error) {
	where = workspace.Config{Project: c.Project, Writ: append([]string{c.Tickets}, c.Private...), Guarded: c.Settings}
	if where.Project == "" {
		if where.Project, err = c.Client.project(e); err != nil {
			return where, err
		}
	}
	if program, err := os.Executable(); err == nil {
		where.Guarded = append(where.Guarded, program)
	}
	// A client that has no home has no settings there.
	where.Home, _ = os.UserHomeDir()
	for _, other := range clients {
		if file, err := other.SettingsFile(); err == nil {
			where.Guarded = append(where.Guarded, file, filepath.Dir(file), filepath.Join(filepath.Dir(file), "config.toml"))
		}
	}
	return where, nil
}

func (c Config) finish(ctx context.Context, e event) error {
	held, found := tickets(c.Tickets).take(e.key())
	if !found {
		return nil // The hooks were installed while the tool ran, or the event came twice.
	}
	service, err := c.Connect(ctx, "")
	if err != nil {
		return err
	}
	report := client.Report{Ticket: held.Ticket, Outcome: engine.CallApplied, Failed: e.Name == c.Client.afterFailure || reportsFailure(e.Response), Observed: e.Response}
	if report.Observed.Format(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(false)) != nil || len(report.Observed) > client.MaxResultBytes {
		// Facts must not take a response that cannot be sent for no response.
		report.Observed, report.TooLong = nil, len(e.Response) > 0
	}
	_, err = service.Finisher.Finish(ctx, service.Mission, held.ID, report)
	return err
}

// reportsFailure reports whether Gemini CLI's response shows a failure. It has an exit code only if that is not zero.
func reportsFailure(response jsontext.Value) bool {
	var parts struct {
		Error   jsontext.Value `json:"error"`
		Content jsontext.Value `json:"llmContent"`
	}
	return json.Unmarshal(response, &parts, jsontext.AllowInvalidUTF8(true)) == nil &&
		(parts.Error.Kind() == '{' || bytes.Contains(parts.Content, []byte(`\nExit Code: `)) || bytes.Contains(parts.Content, []byte(`\nSignal: `)))
}
