package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/devdir"
)

const (
	// answerTimeout bounds the wait for a service to start or answer, and stopTimeout the wait for one to end before it is killed.
	answerTimeout = time.Minute
	stopTimeout   = 5 * time.Second
	retryDelay    = 10 * time.Millisecond
)

var (
	errNotRunning = errors.New("the service does not run")
	errEnding     = errors.New("the service is ending")
)

// A controlError is a service's reply to a request that it could not carry out.
type controlError string

func (r controlError) Error() string { return string(r) }

// A controlClient sends control requests to a directory's service.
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

// A controlReply is a service's reply to a control request. Its body is open only if the request set Stay.
type controlReply struct {
	url    string
	status int
	body   io.ReadCloser
}

// try sends a request to the service, if one runs.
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

// send is try that starts the service if need be. If several processes do so at once, only the service that gets the lock stays.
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
