package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/devdir"
)

const (
	// answerTimeout bounds the wait for a service to start or answer, and stopTimeout for one to end before it is killed.
	answerTimeout = time.Minute
	stopTimeout   = 5 * time.Second
	retryDelay    = 10 * time.Millisecond
)

var (
	errNotRunning = errors.New("the service does not run")
	errEnding     = errors.New("the service is ending")
)

// A controlError is one that a service took and could not carry out.
type controlError string

func (r controlError) Error() string { return string(r) }

// A controlClient sends orders to a directory's service.
type controlClient struct {
	dir    string
	tokens devdir.Tokens
	http   *http.Transport
}

func newControlClient(dir string) (c controlClient, err error) {
	if c.tokens, err = devdir.Prepare(dir); err != nil {
		return c, err
	}
	c.dir, err = filepath.Abs(dir)
	c.http = c.tokens.Transport()
	return c, err
}

// A controlReply is a service's reply to an order. Its body is open only if the order was to stay.
type controlReply struct {
	url    string
	status int
	body   io.ReadCloser
}

// try sends an order to the service, if one runs.
func (c controlClient) try(ctx context.Context, req controlRequest) (controlReply, error) {
	if !running(c.dir) {
		return controlReply{}, errNotRunning
	}
	current, err := readState(c.dir)
	if err != nil {
		return controlReply{}, err
	}
	body, err := json.Marshal(req)
	if err != nil {
		return controlReply{}, controlError(err.Error())
	}
	if devdir.CheckListen(current.Address) != nil {
		return controlReply{}, errors.New("the service has no address yet")
	}
	url := "http://" + current.Address
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+controlPath, bytes.NewReader(body))
	if err != nil {
		return controlReply{}, err
	}
	request.Header.Set("Authorization", "Bearer "+c.tokens.Owner)
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return controlReply{}, err
	}
	if req.Stay && response.StatusCode == http.StatusOK {
		return controlReply{url, response.StatusCode, response.Body}, nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusServiceUnavailable:
		err = errEnding
	case response.StatusCode >= http.StatusBadRequest:
		err = controlError(strings.TrimSpace(string(text)))
	}
	return controlReply{url: url, status: response.StatusCode}, err
}

// send starts the service if need be. Several processes may do so at once: all but one of their services end at the lock.
func (c controlClient) send(ctx context.Context, req controlRequest) (controlReply, error) {
	if !req.Stay {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, answerTimeout)
		defer cancel()
	}
	for deadline := time.Now().Add(answerTimeout); ; {
		got, err := c.try(ctx, req)
		_, refused := errors.AsType[controlError](err)
		switch {
		case err == nil || refused:
			return got, err
		case time.Now().After(deadline) || ctx.Err() != nil:
			return got, fmt.Errorf("the service of %s does not answer; end it with `writ stop`: %w", c.dir, err)
		case errors.Is(err, errNotRunning):
			if err := spawn(ctx, c.dir, req.Listen); err != nil {
				return got, err
			}
		default:
			sleep(ctx, retryDelay)
		}
	}
}

// startRequest asks for a service from this binary, at the config's address and with its policy.
func (c Config) startRequest(missions ...string) (req controlRequest, err error) {
	if c.Listen != "" {
		if err := devdir.CheckListen(c.Listen); err != nil {
			return req, err
		}
		if _, port, _ := net.SplitHostPort(c.Listen); port != "0" && port != "" {
			req.Listen = c.Listen
		}
	}
	req.Binary, req.Missions = binaryID(), missions
	req.Policy, err = c.policyName()
	return req, err
}

// A Need is an agent and its development mission. Both are required.
type Need struct {
	Agent, Mission string
	// Capability and Resource are those of the call that is about to begin. The service makes or amends
	// the mission, and gives a grant, so that they are covered. Leave both out to finish a call.
	Capability, Resource string
	// Others are further capabilities of the resource, which that grant takes in too.
	Others []string
}

// A Connection is a running service, and clients of it.
type Connection struct {
	URL string
	// Agent begins calls, which are decided by the policy that was asked for. Host finishes them.
	Agent, Host *client.Client

	control controlClient
}

// Connect makes sure that the service runs, from this binary and with this policy, and keeps it for a minute.
// It fails if the policy has never loaded, or if a person has revoked one of the agent's grants in the mission.
func Connect(ctx context.Context, config Config, need Need) (*Connection, error) {
	names := []string{need.Agent, need.Mission}
	if need.Capability != "" || need.Resource != "" {
		names = append(names, need.Capability, need.Resource)
	}
	for _, name := range names {
		if !finite.IsText(name) {
			return nil, fmt.Errorf("%.300q cannot name an agent, a mission, a capability or a resource; it must be text of 1 to %d characters", name, finite.MaxTextRunes)
		}
	}
	req, err := config.startRequest(need.Mission)
	if err != nil {
		return nil, err
	}
	c, err := newControlClient(config.Dir)
	if err != nil {
		return nil, err
	}
	req.Need = need
	got, err := c.send(ctx, req)
	if err != nil {
		return nil, err
	}
	agent, agentErr := client.New(got.url, agentToken(c.tokens, need.Agent, req.Policy), c.http)
	host, hostErr := client.New(got.url, c.tokens.Host, c.http)
	return &Connection{URL: got.url, Agent: agent, Host: host, control: c}, cmp.Or(agentErr, hostErr)
}

// Show opens a request in the person's browser, signed in, unless a page is already open or there is no browser.
func (c *Connection) Show(ctx context.Context, requestID string) error {
	return c.control.show(ctx, requestID)
}

// Dial returns a client of the directory, as its "owner", "reviewer", "agent" or "host". It uses the server
// that dev.json names or else, if the directory has had a service, starts that again.
func Dial(ctx context.Context, dir, who string) (*client.Client, error) {
	info, absent := devdir.ReadInfo(dir)
	last, err := readState(dir)
	if err != nil || absent != nil && last.Address == "" {
		return nil, cmp.Or(err, absent)
	}
	if last.Address != "" && (absent != nil || info.URL == "http://"+last.Address || !isServing(ctx, info)) {
		c, err := newControlClient(dir)
		if err != nil {
			return nil, err
		}
		got, err := c.send(ctx, controlRequest{})
		if err != nil {
			return nil, err
		}
		info = devdir.Info{URL: got.url, Tokens: c.tokens}
	}
	if info.Tokens.Of(who) == "" {
		return nil, fmt.Errorf("--as is %q; it must be owner, reviewer, agent or host", who)
	}
	return client.New(info.URL, info.Tokens.Of(who), info.Tokens.Transport())
}

// isServing reports whether dev.json is not left over from a server that was killed.
func isServing(ctx context.Context, info devdir.Info) bool {
	conn, err := info.Tokens.Transport().DialContext(ctx, "tcp", strings.TrimPrefix(info.URL, "http://"))
	return err == nil && conn.Close() == nil
}

// Stop returns once the directory's service has ended, and reports whether one ran. Pending requests stay in the store.
func Stop(ctx context.Context, dir string) (ran bool, err error) {
	if !running(dir) {
		return false, nil
	}
	c, err := newControlClient(dir)
	if err != nil {
		return true, err
	}
	asking, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for asking.Err() == nil {
		if _, err := c.try(asking, controlRequest{Stop: true}); errors.Is(err, errNotRunning) {
			return true, nil
		}
		sleep(asking, retryDelay)
	}
	return true, cmp.Or(ctx.Err(), kill(ctx, dir))
}

// kill is for a service that does not answer. It has held the lock long enough to have noted its own id.
func kill(ctx context.Context, dir string) error {
	current, err := readState(dir)
	if err != nil || ctx.Err() != nil || !running(dir) {
		return err
	}
	if current.PID <= 0 {
		return fmt.Errorf("the service of %s does not answer, and has not said which process it is", dir)
	}
	process, err := os.FindProcess(current.PID)
	if err == nil {
		err = process.Kill()
	}
	for deadline := time.Now().Add(stopTimeout); err == nil && running(dir) && time.Now().Before(deadline); {
		sleep(ctx, retryDelay)
	}
	return err
}
