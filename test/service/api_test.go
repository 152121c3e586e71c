package service_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/testkit"
)

type api struct {
	t      *testing.T
	url    string
	client *http.Client
}

func newAPI(t *testing.T, url string) api {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: time.Minute}
	t.Cleanup(client.CloseIdleConnections)
	return api{t, url, client}
}

// A reply has status 0 if the connection failed.
type reply struct {
	t      *testing.T
	status int
	text   string
	header http.Header

	Code, Revision, Spent, Reserved, Effect, PolicyRevision, IdempotencyKey, Ticket, Next string

	Requests []struct{ ID, URL string }
	Entries  json.RawMessage
}

func (a api) send(method, path, token, body string) reply {
	request := testkit.Must(http.NewRequest(method, a.url+path, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return reply{t: a.t, text: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{t: a.t, text: err.Error()}
	}
	r := reply{t: a.t, status: response.StatusCode, text: string(text), header: response.Header}
	_ = json.Unmarshal(text, &r) // Pages and metrics are not JSON.
	return r
}

func (a api) get(path, token string) reply        { return a.send(http.MethodGet, path, token, "") }
func (a api) post(path, token, body string) reply { return a.send(http.MethodPost, path, token, body) }
func (a api) command(token, body string) reply    { return a.post("/v1/missions/m/commands", token, body) }

func (r reply) ok() bool { return r.status/100 == 2 }

func (r reply) want(status int, code string) reply {
	r.t.Helper()
	if r.status != status || r.Code != code {
		r.t.Fatalf("got %d %s, want %d %s", r.status, r.text, status, code)
	}
	return r
}

func (a api) awaitReady() {
	a.t.Helper()
	testkit.Eventually(a.t, "the service is ready", func() bool { return a.get("/readyz", "").ok() })
}

const contract = `{"id": "c", "missionId": "m", "aiwsEdition": "0.4", "profile": "finite-v1", "budget": "100000",
	"deadline": "99999999999999", "criteria": ["done"], "actions": ["refund"], "resources": ["orders"],
	"requiresApproval": false, "maxAttempts": "3", "maxAuthorizationAgeMs": "60000", "features": []}`

// open makes mission m, with run r and grant g.
func (a api) open(limit int) {
	a.t.Helper()
	a.post("/v1/missions", owner, contract).want(201, "")
	a.command(owner, grant("g", limit)).want(200, "")
	a.command(agent, `{"type": "startRun", "runId": "r"}`).want(200, "")
}

func grant(id string, limit int) string {
	return fmt.Sprintf(`{"type": "grant", "grant": {"id": %q, "subject": "agent", "profile": "finite-v1", "actions": ["refund"],
		"resources": ["orders"], "notBefore": "0", "expiresAt": "99999999999999", "limit": "%d", "canDelegate": false, "depth": "0"}}`, id, limit)
}

// admit asks for a refund, which needs approval above 100. The attempt has the operation's id.
func admit(id, grant, order string, amount int) string {
	return fmt.Sprintf(`{"type": "admit", "runId": "r", "operationId": %[1]q, "attemptId": %[1]q, "grantId": %q, "subject": "agent", "amount": "%[4]d",
		"action": {"capability": "refund", "resource": "orders", "payload": {"order": %[3]q, "amount": %[4]d}, "preconditions": {}}}`, id, grant, order, amount)
}

func dispatch(id string) string { return fmt.Sprintf(`{"type": "dispatch", "attemptId": %q}`, id) }

func settle(id string, cost int) string {
	return fmt.Sprintf(`{"type": "settle", "attemptId": %q, "effect": "CONFIRMED_APPLIED", "actualCost": "%d"}`, id, cost)
}

func (a api) committed() int {
	a.t.Helper()
	summary := a.get("/v1/missions/m", owner).want(200, "")
	return testkit.Must(strconv.Atoi(summary.Spent)) + testkit.Must(strconv.Atoi(summary.Reserved))
}

// accepted counts the journal's accepted commands of one type, by attempt.
func (a api) accepted(commandType string) map[string]int {
	a.t.Helper()
	counts := map[string]int{}
	for after := "0"; after != ""; {
		page := a.get("/v1/missions/m/journal?after="+after, owner).want(200, "")
		var entries []struct {
			Kind, Type string
			Command    struct{ AttemptID string }
		}
		if err := json.Unmarshal(page.Entries, &entries); err != nil {
			a.t.Fatal(err)
		}
		for _, entry := range entries {
			if entry.Kind == "command" && entry.Type == commandType {
				counts[entry.Command.AttemptID]++
			}
		}
		after = page.Next
	}
	return counts
}
