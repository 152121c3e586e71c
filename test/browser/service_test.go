package browser

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/server"
	"github.com/writ/writ/engine/server/dev"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/pages"
	"github.com/writ/writ/engine/sqlite"
	"github.com/writ/writ/internal/testkit"
)

const mission = "support-desk"

type object = map[string]any

// A service is Writ as an HTTP client sees it. Its mission has the run "shift-1" and the grant "support-day".
type service struct {
	*testing.T
	url, issuer            string
	agent                  string
	agentToken, ownerToken string
	contract               finite.Contract
}

func startProvider(t *testing.T, redirectURI string) (issuer string) {
	t.Helper()
	testkit.NeedProgram(t, "node")
	testkit.Need(t, "`npm ci` to have been run in test/browser", testkit.ErrorOf(os.Stat("node_modules/oidc-provider")))
	var stderr bytes.Buffer
	node := exec.Command("node", "provider.js", redirectURI)
	node.Stderr = &stderr
	stdin, stdout := testkit.Must(node.StdinPipe()), testkit.Must(node.StdoutPipe())
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		if err := node.Wait(); err != nil {
			t.Errorf("the provider failed: %v\n%s", err, &stderr)
		}
	})
	issuer, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal("the provider did not start")
	}
	return strings.TrimSpace(issuer)
}

// startService starts a service whose people sign in through the provider.
func startService(t *testing.T) *service {
	t.Helper()
	web := httptest.NewUnstartedServer(nil)
	s := &service{T: t, url: "http://" + web.Listener.Addr().String(), agent: "support-bot", agentToken: identity.NewToken(), ownerToken: identity.NewToken()}
	s.issuer = startProvider(t, s.url+"/signin/callback")
	identities := testkit.Must(identity.New(identity.Config{
		OIDC: &identity.OIDC{Issuer: s.issuer, Audience: "writ", PersonClients: []string{"writ-pages"}},
		Tokens: []identity.StaticToken{
			{Hash: identity.Hash(s.agentToken), Subject: s.agent, Roles: []string{"support"}},
			{Hash: identity.Hash(s.ownerToken), Issuer: s.issuer, Subject: "omar", Kind: engine.Human, Roles: []string{"finance"}, Scopes: []string{identity.AllScopes}},
		},
	}))
	store := testkit.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "writ.db")))
	e := testkit.Must(engine.New(engine.Config{Store: store, Authorizer: testkit.Must(policy.Load(testkit.OpenPolicyFiles())), Approvers: identities.Approvers()}))
	reviewerPages := testkit.Must(pages.New(pages.Config{Engine: e, Identities: identities, PublicURL: s.url, SignIn: &pages.SignIn{
		ClientID: "writ-pages", ClientSecret: "pages-secret",
		Scopes: []string{"approve:refund", "approve:delete", "approve:authority"}, Parameters: map[string]string{"resource": "urn:writ"},
	}}))
	web.Config.Handler = testkit.Must(server.New(server.Config{Engine: e, Identities: identities, PublicURL: s.url, Pages: reviewerPages}))
	web.Start()
	t.Cleanup(func() { web.CloseClientConnections(); web.Close(); store.Close() })
	s.openMission()
	return s
}

// startDev starts a development server, and returns its sign-in link too.
func startDev(t *testing.T) (*service, string) {
	running := testkit.Must(dev.Start(t.Context(), dev.Config{Dir: t.TempDir(), PolicyFS: testkit.OpenPolicyFiles()}))
	t.Cleanup(func() { running.Close() })
	s := &service{T: t, url: running.URL, agent: dev.Agent, agentToken: running.Tokens.Agent, ownerToken: running.Tokens.Owner}
	s.openMission()
	return s, running.SignInURL()
}

func (s *service) openMission(moreActions ...string) {
	deadline := finite.Millis(time.Now().AddDate(0, 0, 30))
	s.contract = finite.NewContract(mission, finite.Q(20_000), deadline, append([]string{"read", "refund", "delete"}, moreActions...), []string{"orders"})
	s.succeed(s.ownerToken, "/v1/missions", s.contract)
	s.grant(s.dayGrant())
	s.command(s.agentToken, object{"type": "startRun", "runId": "shift-1"})
}

func (s *service) dayGrant() finite.Grant {
	grant := s.contract.NewGrant("support-day", s.agent, finite.Q(5000))
	grant.CanDelegate, grant.Depth = true, finite.Q(3)
	return grant
}

// A reply has the members that the tests read, of any response.
type reply struct {
	Status   any      `json:"status"`
	Code     string   `json:"code"`
	Reasons  []string `json:"reasons"`
	URL      string   `json:"url"`
	State    string   `json:"state"`
	Spent    string   `json:"spent"`
	Requests []struct {
		URL string `json:"url"`
	} `json:"requests"`
	Answers []engine.Answer `json:"answers"`
}

// call is a GET if body is nil.
func (s *service) call(token, path string, body any) (got reply) {
	s.Helper()
	request := testkit.Must(http.NewRequest(http.MethodGet, s.url+path, nil))
	if body != nil {
		request = testkit.Must(http.NewRequest(http.MethodPost, s.url+path, bytes.NewReader(testkit.Must(json.Marshal(body)))))
		request.Header.Set("Content-Type", "application/json")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.UnmarshalRead(response.Body, &got); err != nil {
		s.Fatal(err)
	}
	return got
}

func (s *service) succeed(token, path string, body any) reply {
	s.Helper()
	got := s.call(token, path, body)
	if got.Code != "" {
		s.Fatalf("%s: %s %v", path, got.Code, got.Reasons)
	}
	return got
}

const commands = "/v1/missions/" + mission + "/commands"

func (s *service) command(token string, command object) {
	s.Helper()
	s.succeed(token, commands, command)
}

func (s *service) grant(grant finite.Grant) {
	s.command(s.ownerToken, object{"type": "grant", "grant": grant})
}

// admit names the attempt after the operation.
func (s *service) admit(id, capability string, amount uint64, payload object) reply {
	s.Helper()
	return s.call(s.agentToken, commands, object{
		"type": "admit", "runId": "shift-1", "operationId": id, "attemptId": id, "grantId": "support-day", "subject": s.agent, "amount": finite.Q(amount),
		"action": object{"capability": capability, "resource": "orders", "payload": payload, "preconditions": object{}},
	})
}

// ask returns the link of the request that a call opens.
func (s *service) ask(capability string, amount uint64, payload object) string {
	s.Helper()
	got := s.admit(rand.Text(), capability, amount, payload)
	if got.Code != "APPROVAL_REQUIRED" {
		s.Fatalf("no request was opened: %+v", got)
	}
	return got.Requests[0].URL
}

func (s *service) askRefund(amount uint64) string {
	s.Helper()
	return s.ask("refund", amount, object{"amount": amount})
}

// dispatch leaves a small refund in flight.
func (s *service) dispatch(id string, amount uint64) {
	s.admit(id, "refund", amount, object{"amount": amount, "order": id})
	s.command(s.agentToken, object{"type": "dispatch", "attemptId": id})
}

// api returns the path in the API of the request at a link.
func (s *service) api(link string) string { return "/v1" + strings.TrimPrefix(link, s.url) }

func (s *service) request(link string) reply { return s.succeed(s.agentToken, s.api(link), nil) }

// signIn follows a link as somebody who is not signed in yet.
func (b *tab) signIn(link, person string) {
	b.Helper()
	b.open(http.StatusUnauthorized, link)
	b.follow(http.StatusOK, "#oidc")
	b.fill("#login", person)
	b.follow(http.StatusOK, "#log-in")
	if at := eval[string](b, "location.href"); at != link {
		b.Fatalf("the sign-in ended at %s, not at %s", at, link)
	}
}
