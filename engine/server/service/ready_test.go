package service_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/policies"
)

var mission = finite.NewContract("m", finite.Q(10), finite.Q(99999999999999), []string{"refund"}, []string{"orders"})

func startRun(t *testing.T, running *service.Service) int {
	request := testkit.Must(http.NewRequest(http.MethodPost, running.URL+"/v1/missions/m/commands", strings.NewReader(`{"type": "startRun", "runId": "r"}`)))
	request.Header.Set("Authorization", "Bearer token")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestACallThatFoundNoPolicyIs503ThoughOneArrivesBeforeTheReply(t *testing.T) {
	config := signedConfig(t)
	built := config.Bundle.File
	config.Bundle.File += ".published"
	inForce, activated := context.WithCancel(t.Context())
	defer activated()
	running := testkit.Must(service.Start(t.Context(), config, service.Options{
		OnPolicy: func(status live.Status) {
			if status.Ready {
				activated()
			}
		},
		Observe: func(entry *engine.Entry) {
			if entry.Refusal != nil && os.Rename(built, config.Bundle.File) == nil {
				<-inForce.Done()
			}
		},
	}))
	defer running.Close()
	testkit.Must(running.Engine.SeedMission(t.Context(), mission))
	if got := startRun(t, running); got != http.StatusServiceUnavailable {
		t.Errorf("status %d", got)
	}
}

func TestACallPastTheBundlesExpiryIs503(t *testing.T) {
	config, key, expires := signedConfig(t), testkit.Must(bundle.GenerateKey(bundle.Ed25519)), time.Now().Add(time.Hour)
	write(t, config.Bundle.File, testkit.Must(bundle.Build(policies.FS, key, bundle.Release{Expires: expires})).Archive)
	write(t, config.Bundle.KeyFiles[0], key.Public().PEM())
	running := testkit.Must(service.Start(t.Context(), config, service.Options{WaitForPolicy: true}))
	defer running.Close()
	ahead := testkit.Must(engine.New(engine.Config{
		Store: running.Store, Authorizer: running.Policy(), Clock: func() finite.Quantity { return finite.Millis(expires.Add(time.Hour)) },
	}))
	testkit.Must(ahead.SeedMission(t.Context(), mission))
	if got := startRun(t, running); got != http.StatusServiceUnavailable {
		t.Errorf("status %d", got)
	}
}

type countingStore struct {
	engine.Store
	looks atomic.Int64
}

func (s *countingStore) Journals(ctx context.Context, after string, limit int) ([]string, error) {
	s.looks.Add(1)
	return s.Store.Journals(ctx, after, limit)
}

func TestAFloodOfReadinessChecksSharesTenLooksASecond(t *testing.T) {
	store, listener := &countingStore{Store: memstore.New()}, testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	running := testkit.Must(service.Assemble(service.Parts{
		Store: store, Authorizer: testkit.Must(policy.Load(policies.FS)), Listener: listener, PublicURL: "http://" + listener.Addr().String(),
		Identities: testkit.Must(identity.New(identity.Config{Tokens: signedConfig(t).Tokens})),
	}))
	defer running.Close()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	began := time.Now()
	var flood sync.WaitGroup
	for range 100 {
		flood.Go(func() {
			if got := status(client, running.URL+"/readyz"); got != http.StatusOK {
				t.Errorf("status %d", got)
			}
		})
	}
	flood.Wait()
	if most := 1 + time.Since(began).Milliseconds()/100; store.looks.Load() > most {
		t.Errorf("%d looks at the store, want at most %d", store.looks.Load(), most)
	}
	if journals := testkit.Must(store.Journals(t.Context(), "", 1)); len(journals) > 0 {
		t.Errorf("the checks wrote %q", journals)
	}
}
