package service_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
)

// crowd is tokens for agents with a role, for one without, and for one confined to another mission.
func crowd() (config string) {
	for i := range 64 {
		config += fmt.Sprintf("      - {hash: %q, subject: agent-%d, roles: [support]}\n", identity.Hash(fmt.Sprint("agent-", i)), i)
	}
	return config + fmt.Sprintf("      - {hash: %q, subject: stranger}\n      - {hash: %q, subject: outsider, roles: [support], missions: [other]}\n",
		identity.Hash("stranger"), identity.Hash("outsider"))
}

// serveChecks serves the shipped policy to a crowd, with other checks or else ones that take any payload.
func serveChecks(t *testing.T, checks string) *process {
	site, files := newSite(t, "writ.db", fromFile, crowd()), testkit.OpenPolicyFiles()
	if checks != "" {
		files["writ/checks/data.json"].Data = []byte(checks)
	}
	site.write("bundle.tar.gz", testkit.Must(bundle.Build(files, signingKey, bundle.Release{Sequence: 1})).Archive)
	p := site.serve()
	p.open(500)
	return p
}

// wantPeakUnder checks the most memory that the process has ever held.
func (p *process) wantPeakUnder(megabytes int) {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		p.t.Logf("memory is measured only on Linux: %v", err)
		return
	}
	peak := testkit.Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))) * 1024 / 1e6
	if p.t.Logf("the peak is %d MB", peak); peak >= megabytes {
		p.t.Errorf("the peak should be under %d MB", megabytes)
	}
}

func rows(row string, bytes int) string {
	return "[" + strings.Repeat(row+",", bytes/(len(row)+1)) + row + "]"
}

const nearlyAMebibyte = 1<<20 - 1000

func admitOf(subject, id, rows string) string {
	command := strings.Replace(admit(id, subject, id, 1), `"payload": {`, `"payload": {"rows": `+rows+", ", 1)
	return strings.Replace(command, `"subject": "agent"`, `"subject": "`+subject+`"`, 1)
}

func together(callers int, call func(i int)) {
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() { call(i) })
	}
	all.Wait()
}

// untilServed repeats a call for as long as it is told to retry.
func (p *process) untilServed(method, path, token, body string) reply {
	for {
		r := p.send(method, path, token, body)
		if r.status != 503 || r.header.Get("Retry-After") == "" {
			return r
		}
	}
}

func TestManyCallersWithPayloadsOfSmallObjectsAreServedOrToldToRetry(t *testing.T) {
	p := serveChecks(t, "")
	mission := func(i int) string { return fmt.Sprint("/v1/missions/m", i%32) }
	for i := range 64 {
		name := fmt.Sprint("agent-", i)
		if i < 32 {
			p.post("/v1/missions", owner, strings.Replace(contract, `"m"`, fmt.Sprintf(`"m%d"`, i), 1)).want(201, "")
			p.post(mission(i)+"/commands", name, `{"type": "startRun", "runId": "r"}`).want(200, "")
		}
		p.post(mission(i)+"/commands", owner, strings.Replace(grant(name, 10), `"subject": "agent"`, `"subject": "`+name+`"`, 1)).want(200, "")
	}
	payload := rows(`{"k":1}`, nearlyAMebibyte)
	together(64, func(i int) {
		name := fmt.Sprint("agent-", i)
		for _, r := range []reply{
			p.untilServed("POST", mission(i)+"/commands", name, admitOf(name, name, payload)),
			p.untilServed("POST", mission(i)+"/commands", name, dispatch(name)),
			p.untilServed("GET", mission(i)+"/operations", owner, ""),
		} {
			if !r.ok() {
				t.Errorf("%s got %d %.300s", name, r.status, r.text)
			}
		}
	})
	p.wantPeakUnder(768)
}

func TestARecursiveSchemaIsStoppedWhoeverCalls(t *testing.T) {
	p := serveChecks(t, `{"refund": {"schema": {"properties": {"rows": {"$ref": "#/$defs/filter"}}, "$defs": {"filter": {"type": "object", "oneOf": [
		{"required": ["op", "args"], "properties": {"op": {"const": "and"}, "args": {"type": "array", "items": {"$ref": "#/$defs/filter"}}}},
		{"required": ["op", "args"], "properties": {"op": {"const": "or"}, "args": {"type": "array", "items": {"$ref": "#/$defs/filter"}}}},
		{"required": ["field"], "properties": {"field": {"type": "string"}}}]}}}}}`)
	filter := strings.Repeat(`{"op": "or", "args": [`, 28) + `{"field": 1}` + strings.Repeat(`]}`, 28)
	for _, caller := range []string{"stranger", "agent-1", "agent-2"} {
		r := p.command(caller, admitOf(caller, caller, filter)).want(403, "AUTHORITY_DENIED")
		if checked := strings.Contains(r.text, "too deep or too large"); checked != (caller != "stranger") {
			t.Errorf("%s got %s", caller, r.text)
		}
	}
	p.wantPeakUnder(300)
}

func TestAFloodOfLargePagesIsServedOrToldToRetry(t *testing.T) {
	p := serveChecks(t, "")
	large := strings.Replace(admit("op", "g", "A", 250), `"payload": {`, `"payload": {"rows": `+rows(`{"k":1}`, nearlyAMebibyte)+", ", 1)
	request := p.command(agent, large).want(403, "APPROVAL_REQUIRED").Requests[0].ID
	together(64, func(int) {
		visit := testkit.Must(http.NewRequest(http.MethodGet, p.url+"/requests/"+request, nil))
		visit.Header.Set("Authorization", "Bearer "+agent)
		page, err := http.DefaultClient.Do(visit)
		if err != nil {
			t.Error(err)
			return
		}
		if _ = page.Body.Close(); page.StatusCode != http.StatusOK && (page.StatusCode != http.StatusServiceUnavailable || page.Header.Get("Retry-After") == "") {
			t.Errorf("got %s", page.Status)
		}
	})
	p.wantPeakUnder(500) // It is about 370 MB, and over 650 if pages take no room.
}

func TestUnfinishedAnswersWithAJunkTokenAreRefusedUnread(t *testing.T) {
	p := serveChecks(t, "")
	request := p.command(agent, admit("op", "g", "A", 250)).want(403, "APPROVAL_REQUIRED").Requests[0].ID
	for _, route := range []string{"approve", "reject"} {
		conn := testkit.Must(net.Dial("tcp", strings.TrimPrefix(p.url, "http://")))
		defer conn.Close()
		fmt.Fprintf(conn, "POST /v1/requests/%s/%s HTTP/1.1\r\nHost: writ\r\nAuthorization: Bearer junk\r\nContent-Length: 1000000\r\n\r\n{", request, route)
		response := testkit.Must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // The next line closes it.
		if _ = response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s got %s", route, response.Status)
		}
	}
}

func TestAnOwnersSuspendPassesAFloodOfSlowDryRuns(t *testing.T) {
	p := serveChecks(t, `{"refund": {"rules": [{"name": "quadratic", "require": "payload.rows.all(a, payload.rows.all(b, a + b >= 0))"}]}}`)
	slow := rows("1", 40_000)
	if r := p.post("/v1/missions/m/commands?dryRun=true", "outsider", admitOf("outsider", "o", slow)); !strings.Contains(r.text, "limited to other missions") {
		t.Errorf("an outsider's dry run was evaluated: %d %s", r.status, r.text)
	}
	var answered atomic.Int64
	var over atomic.Bool
	var flood sync.WaitGroup
	defer flood.Wait()
	defer p.kill()
	defer over.Store(true)
	for i := range 24 {
		flood.Go(func() {
			for name := fmt.Sprint("agent-", i); !over.Load(); answered.Add(1) {
				p.post("/v1/missions/m/commands?dryRun=true", name, admitOf(name, "o", slow))
			}
		})
	}
	testkit.Eventually(t, "the flood is being answered", func() bool { return answered.Load() > 0 })
	before, began := answered.Load(), time.Now()
	p.get("/v1/missions/m", owner).want(200, "")
	p.command(owner, `{"type": "missionState", "state": "SUSPENDED"}`).want(200, "")
	p.command(owner, `{"type": "revokeGrant", "grantId": "g"}`).want(200, "")
	t.Logf("a read, a suspension and a revocation took %v", time.Since(began))
	if ahead := answered.Load() - before; ahead > 6 {
		t.Errorf("%d dry runs were decided ahead of the owner", ahead)
	}
}

type journalEntry struct {
	TurnedAway int
	Principal  struct{ ID string }
	Excerpt    struct {
		Bytes    int
		Resource string
	}
	Content struct{ Digest, Start string }
}

func (a api) journal() (entries []journalEntry, bytes int) {
	for after := "0"; after != ""; {
		page := a.get("/v1/missions/m/journal?limit=1000&after="+after, owner).want(200, "")
		var more []journalEntry
		if err := json.Unmarshal(page.Entries, &more); err != nil {
			a.t.Fatal(err)
		}
		entries, bytes, after = append(entries, more...), bytes+len(page.Entries), page.Next
	}
	return entries, bytes
}

func TestTheJournalKeepsABoundedPartOfARefusedCommand(t *testing.T) {
	p := serveChecks(t, "")
	junk := `{"type": "` + strings.Repeat("x", nearlyAMebibyte)
	p.command("stranger", admitOf("stranger", "o", rows("9e15", nearlyAMebibyte))).want(403, "AUTHORITY_DENIED")
	p.command("stranger", junk).want(400, "INVALID_JSON")
	p.command("outsider", junk+junk).want(403, "AUTHORITY_DENIED")
	p.post("/v1/missions/m/proposals", "stranger", `{"command": `+grant("more", 1)+`, "document": {"rows": `+rows("1", nearlyAMebibyte)+"}}").want(403, "AUTHORITY_DENIED")
	entries, bytes := p.journal()
	if len(entries) != 7 || bytes > 16_000 {
		t.Fatalf("the journal has %d entries in %d bytes", len(entries), bytes)
	}
	if got := entries[3]; got.Excerpt.Resource != "orders" || !strings.Contains(got.Content.Start, "9000000000000000") || got.Excerpt.Bytes < 3<<20 {
		t.Errorf("the admit's excerpt is %+v", got)
	}
	if got := entries[4]; got.Content.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(junk))) || got.Excerpt.Bytes != len(junk) {
		t.Errorf("the junk's excerpt is %+v", got)
	}
}

func TestAFloodOfRefusalsIsTurnedAwayAndCounted(t *testing.T) {
	p := serveChecks(t, "")
	var recorded, turnedAway atomic.Int64
	together(16, func(int) {
		for recorded.Load() < 10_000 && turnedAway.Load() < 100 {
			switch r := p.command("agent-0", admitOf("agent-1", "o", "[]")); {
			case r.status == 403:
				recorded.Add(1)
			case r.status == 429 && r.Code == "RATE_LIMITED" && r.header.Get("Retry-After") != "":
				turnedAway.Add(1)
			default:
				t.Errorf("got %d %s", r.status, r.text)
				return
			}
		}
	})
	if recorded.Load() < 1000 || turnedAway.Load() == 0 {
		t.Fatalf("%d refusals passed, and %d were turned away", recorded.Load(), turnedAway.Load())
	}
	p.command("agent-0", `{"type": "startRun", "runId": "permitted"}`).want(200, "")
	p.command("agent-1", admitOf("agent-0", "o", "[]")).want(403, "AUTHORITY_DENIED")
	testkit.Eventually(t, "the refusals are counted", func() bool {
		var refusals, counted int64
		entries, _ := p.journal()
		for _, entry := range entries {
			if counted += int64(entry.TurnedAway); entry.Principal.ID == "agent-0" && entry.TurnedAway == 0 {
				refusals++
			}
		}
		return counted == turnedAway.Load() && refusals == recorded.Load()+1
	})
}
