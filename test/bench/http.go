package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/identity"
)

// measureHTTP has no target. The clients share the server's process and cores.
func measureHTTP(ctx context.Context, db database, p plan, r *report) (err error) {
	var undo closer
	defer undo.close(&err)
	store, err := db.open(ctx, p, &undo)
	if errors.Is(err, errNoPostgres) {
		r.printf("        not measured: %v\n", err)
		return nil
	} else if err != nil {
		return err
	}
	rules, err := loadPolicy(p.fewResources, fullChecks)
	if err != nil {
		return err
	}
	h, err := newHost(ctx, store, rules, missionCount, manyCallers)
	if err != nil {
		return err
	}
	api, err := serve(ctx, store, rules, h.agents, &undo)
	if err != nil {
		return err
	}

	var all []*candidate
	// For each candidate, the latencies of each round.
	latencies := map[*candidate][][]time.Duration{}
	for _, clients := range []int{1, manyCallers} {
		c := &candidate{name: fmt.Sprintf("calls over HTTP on %s, %d at a time", db.name, clients)}
		c.round = func(ctx context.Context, calls int) (time.Duration, error) {
			byClient := make([][]time.Duration, clients)
			took, err := timedTogether(clients, calls, func(client int) error {
				took, err := api.call(ctx, h.agents[client])
				byClient[client] = append(byClient[client], took)
				return err
			})
			latencies[c] = append(latencies[c], slices.Concat(byClient...))
			return took, err
		}
		all = append(all, c)
	}
	p.roundTime *= 2
	if err := interleave(ctx, p, all...); err != nil {
		return err
	}
	for _, c := range all {
		afterWarmUp := slices.Concat(latencies[c][len(latencies[c])-p.rounds:]...)
		r.printf("        %-58s %9.0f/s   p50 %.2f ms   p99 %.2f ms   of %d calls\n", c.name, 1e9/c.median(),
			quantile(afterWarmUp, 0.5).Seconds()*1e3, quantile(afterWarmUp, 0.99).Seconds()*1e3, len(afterWarmUp))
	}
	return nil
}

// An api is a server on loopback, and what it takes to call it.
type api struct {
	url    string
	client *http.Client
	tokens map[string]string // by principal
}

func serve(ctx context.Context, store engine.Store, rules engine.Authorizer, agents []engine.Principal, undo *closer) (*api, error) {
	a := &api{tokens: map[string]string{}, client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: len(agents)}}}
	var known identity.Config
	for _, agent := range append(agents, finisher) {
		token := identity.NewToken()
		a.tokens[agent.ID] = token
		known.Tokens = append(known.Tokens, identity.StaticToken{Hash: identity.Hash(token), Subject: agent.ID, Kind: agent.Kind, Roles: agent.Roles, Missions: agent.Missions})
	}
	identities, err := identity.New(known)
	if err != nil {
		return nil, err
	}
	writ, err := engine.New(engine.Config{Store: store, Authorizer: rules, Approvers: identities.Approvers()})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	a.url = "http://" + listener.Addr().String()
	service, err := server.New(server.Config{Engine: writ, Identities: identities, PublicURL: a.url})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- service.Serve(ctx, listener) }()
	undo.add(func() error {
		a.client.CloseIdleConnections()
		stop()
		return <-served
	})
	return a, nil
}

// call begins a call as the agent, and finishes it as the host.
func (a *api) call(ctx context.Context, agent engine.Principal) (time.Duration, error) {
	calls, started := "/v1/missions/"+agent.Missions[0]+"/calls", time.Now()
	reply, err := a.post(ctx, agent, calls, fmt.Appendf(nil, `{"capability":"refund","resource":%q,"payload":%s}`, resourceName(0), newPayload(0)))
	var begun struct{ ID, Ticket string }
	if err == nil {
		err = json.Unmarshal(reply, &begun)
	}
	if err == nil {
		_, err = a.post(ctx, finisher, calls+"/"+begun.ID+"/finish", fmt.Appendf(nil, `{"ticket":%q,"outcome":"applied"}`, begun.Ticket))
	}
	return time.Since(started), err
}

func (a *api) post(ctx context.Context, who engine.Principal, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.tokens[who.ID])
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, err
}
