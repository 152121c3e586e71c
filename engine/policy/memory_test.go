package policy_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/internal/testkit"
)

// tools returns a policy for the tools a, b and c, whose checks start on line 2.
func tools(t *testing.T, checks, rego string) files {
	source := files{
		"writ/permissions/data.json": `{"orders": {"owners": ["finance"], "capabilities": {"a": {"roles": ["support"]}, "b": {"roles": ["support"]}, "c": {"roles": ["support"]}}}}`,
		"writ/checks/data.json":      "{\n" + checks + "}",
	}
	if rego != "" {
		source["writ/own.rego"] = "package writ\n" + rego
	}
	return shipped(t, source)
}

type desk struct {
	*testkit.Engine
	t *testing.T
}

func newDesk(t *testing.T, source files) desk {
	d := desk{testkit.NewEngine(engine.Config{Authorizer: load(t, source), Store: memstore.New()}), t}
	contract := finite.NewContract("m", finite.Q(1e6), finite.Q(1e14), []string{"a", "b", "c"}, []string{"orders"})
	testkit.Must(d.CreateMission(t.Context(), owner, contract))
	testkit.Must(d.Apply(t.Context(), owner, "m", &finite.IssueGrant{Grant: contract.NewGrant("g", bot.ID, contract.Budget)}))
	t.Cleanup(func() { testkit.Must(audit.Verifier{}.Store(context.Background(), d.Config.Store)) })
	return d
}

func (d desk) under(source files) desk {
	config := d.Config
	config.Authorizer = load(d.t, source)
	return desk{testkit.NewEngine(config), d.t}
}

// call makes a whole call. A result that starts with ~ is seen by facts, and not stored.
func (d desk) call(tool, payload, result string) error {
	action := finite.Action{Capability: tool, Resource: "orders", Payload: testkit.Must(finite.ParseObject([]byte(payload)))}
	begun, err := d.Begin(d.t.Context(), bot, engine.Call{Mission: "m", Action: action})
	if err != nil {
		return err
	}
	report := engine.Report{Ticket: begun.Ticket, Effect: finite.Applied, Result: []byte(result)}
	if observed, only := strings.CutPrefix(result, "~"); only {
		report.Result, report.Observed = nil, []byte(observed)
	}
	return testkit.ErrorOf(d.Finish(d.t.Context(), host, "m", begun.OperationID, report))
}

func TestMistakesInMemoryStopTheLoad(t *testing.T) {
	const (
		reads  = `"b": {"rules": [{"require": "seen('f')"}]}`
		setsF  = `"a": {"remember": [{"fact": "f", "on": "begin", "scope": "run"}]}`
		guard  = "deny contains \"no\" if { input.command.type == \"admit\"; %s }"
		keyedF = `"a": {"remember": [{"fact": "f", "key": "payload.k", "on": "begin", "scope": "run"}]}`
	)
	fact := func(members string) string { return `"a": {"remember": [{` + members + `}]}, ` + reads }
	limit := func(members string) string { return `"a": {"limits": [{` + members + `}]}` }
	shares := func(members string) string {
		return limit(`"name": "n", "max": 1, "within": "1h"`) + `, "b": {"limits": [{"name": "n", ` + members + `}]}`
	}
	for _, c := range []struct{ checks, rego, want string }{
		{reads, "", `data.json:2: data.writ.checks.b.rules[0].require: nothing sets the fact "f"`},
		{setsF, "", `data.json:2: data.writ.checks.a.remember[0].fact: nothing reads the fact "f"`},
		{keyedF + ", " + reads, "", `is read without a key here, but set with a key in a.remember.0`},
		{setsF + `, "b": {"cost": "fact('f', 1)"}`, "", `is read with a key here`},
		{setsF + `, "b": {"rules": [{"require": "seen(payload.name)"}]}`, "", "needs the fact's name in quotes"},
		{keyedF + `, "b": {"rules": [{"require": "seen('f', [payload.k])"}]}`, "", "a key to look up is a string or a number"},
		{fact(`"fact": "f", "on": "begin", "scope": "run", "when": "result.ok"`), "", `result can be read only by a fact with "on": "applied"`},
		{`"a": {"rules": [{"require": "result.ok"}]}`, "", "result can be read only"},
		{fact(`"fact": "f", "scope": "run"`), "", `needs "on": "begin" for a fact that restricts`},
		{fact(`"fact": "f", "on": "begin"`), "", `needs "scope"`},
		{fact(`"fact": "f", "on": "finish", "scope": "run"`), "", `is "finish"; use one of "begin", "applied"`},
		{fact(`"fact": "f", "on": "begin", "scope": "agent"`), "", `is "agent"`},
		{fact(`"fact": "f", "on": "begin", "scope": "run", "when": "1"`), "", "must give a boolean"},
		{fact(`"fact": "f", "on": "begin", "scope": "run", "ttl": "1h"`), "", "unknown key"},
		{fact(`"fact": "f", "on": "begin", "scope": "run"}, {"fact": "f", "on": "begin", "scope": "mission"`), "", `has the scope "run" in a.remember.0`},
		{fact(`"fact": "f", "on": "begin", "scope": "run"}, {"fact": "f", "key": "1", "on": "begin", "scope": "run"`), "", "with a key here and without a key"},
		{fact(`"fact": "f", "on": "begin", "scope": "run", "for": "1 day"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": "0s"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": "-1h"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": "1d-23h"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": "999999d"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": "60"`), "", "is not a duration"},
		{limit(`"name": "n", "max": 1, "within": 60`), "", `must be of type string, such as "24h"`},
		{limit(`"name": "n", "max": "5", "within": "1h"`), "", "must be of type number"},
		{limit(`"name": "n", "max": -1, "within": "1h"`), "", "must be a number from 0 up"},
		{limit(`"name": "n", "max": 0.1234567, "within": "1h"`), "", "six decimal places"},
		{limit(`"name": "n", "within": "1h"`), "", `needs "max"`},
		{limit(`"max": 1, "within": "1h"`), "", `needs "name"`},
		{limit(`"name": "n", "max": 1, "within": "1h", "sum": "'1'"`), "", "must give a number"},
		{limit(`"name": "n", "max": 1, "within": "1h"}, {"name": "n", "max": 1, "within": "1h"`), "", "already has the limit"},
		{shares(`"max": 2, "within": "60m"`), "", `b.limits[0].max: the limit "n" has the max 1 in a.limits.0`},
		{shares(`"max": 1.0, "within": "1d"`), "", `has the span 1h`},
		{shares(`"max": 1, "within": "1h", "per": "resource"`), "", `has no "per"`},
		{limit(`"name": "n", "max": 1, "within": "1h"`) + `, "b": {"limits": [{"name": "N", "max": 1, "within": "1h"}]}`, "", `has the spelling "n"`},
		{limit(`"name": "n", "max": 1, "within": "1h", "per": "requester"`), "", "must give a string, a number"},
		{fact(`"fact": "f", "on": "begin", "scope": "run"}, {"fact": "f", "on": "begin", "scope": "run", "for": "1m"`), "", `has another "for" in a.remember.0`},
		{`"a": {"standing": {"uses": 0}}`, "", "whole number from 1"},
		{`"a": {"standing": {"for": "ever"}}`, "", "is not a duration"},
		{setsF + ", " + reads, fmt.Sprintf(guard, "input.facts.g"), `own.rego:2: nothing sets the fact "g"`},
		{setsF + ", " + reads, fmt.Sprintf(guard, `object.get(input.facts, "g", false)`), `nothing sets the fact "g"`},
		{setsF + ", " + reads, fmt.Sprintf(guard, `"g" in object.keys(input.facts)`), `nothing sets the fact "g"`},
		{keyedF, fmt.Sprintf(guard, "input.facts.f"), "has a key, so it is not in input.facts"},
		{setsF, fmt.Sprintf(guard, "input.facts.f != true"), "input.facts.f is absent"},
	} {
		_, err := policy.Load(tools(t, c.checks, c.rego).fs())
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.checks, c.rego, err, c.want)
		}
	}
}

func TestALimitRefusesOnlyWhatNothingElseDoesAndAsksNobodyFirst(t *testing.T) {
	d := newDesk(t, tools(t, `
		"all": {"capabilities": "*", "limits": [{"name": "calls", "max": 3, "within": "1d12h", "message": "Slow down."}]},
		"a": {"rules": [{"require": "!has(payload.bad)"}, {"require": "!has(payload.big)", "else": {"name": "lead"}}],
		      "limits": [{"name": "sum", "sum": "payload.n", "max": 1, "within": "1h", "per": "payload.k"}]}`, ""))
	for _, payload := range []string{`{"k": 1, "n": -1}`, `{"k": 1, "n": "1"}`, `{"n": 1}`, `{"k": "` + strings.Repeat("k", 1025) + `", "n": 1}`} {
		wantError(t, d.call("a", payload, ""), "AUTHORITY_DENIED", `limit "sum" cannot be evaluated`)
	}
	testkit.Check(t, errors.Join(d.call("a", `{"k": 1, "n": 0.7}`, ""), d.call("a", `{"k": 1.0, "n": 0.3}`, "")))
	wantError(t, d.call("a", `{"k": "1", "n": 0.1}`, ""), "LIMIT_REACHED", "1 of 1 is used within 1h, and this call adds 0.1")
	wantError(t, d.call("a", `{"k": 1, "n": 1, "big": 1}`, ""), "LIMIT_REACHED")
	wantError(t, d.call("a", `{"k": 1, "n": 1, "bad": 1}`, ""), "AUTHORITY_DENIED")
	testkit.Check(t, d.call("c", "{}", ""))
	err := d.call("a", `{"k": 1, "n": 1}`, "")
	wantError(t, err, "3 of 3 is used within 1d12h", "Slow down.", `limit "sum" is reached`)
	if refusal, _ := errors.AsType[*engine.Refusal](err); refusal.RetryAfter < 35*time.Hour {
		t.Errorf("the caller is told to wait for %v", refusal.RetryAfter)
	}
}

func TestFactsKeepValuesExactlyAndAnyCELReadsThem(t *testing.T) {
	d := newDesk(t, tools(t, `
		"a": {"remember": [{"fact": "quote", "key": "[result.id, 'last']", "value": "{'at': now, 'all': result}", "when": "result != null", "on": "applied", "scope": "mission"}]},
		"b": {"cost": "fact('quote', payload.id).all.price", "identity": "fact('quote', 'last').all.id",
		      "rules": [{"require": "fact('quote', payload.id).all.big == 9007199254740993 && timestamp(fact('quote', 'last').at) <= now"}]}`, ""))
	testkit.Check(t, d.call("a", "{}", ""))
	wantError(t, d.call("b", `{"id": 7}`, ""), `the fact "quote" is not set`)
	testkit.Check(t, d.call("a", "{}", `{"id": 7, "price": 12.5, "big": 9007199254740993}`))
	testkit.Check(t, d.call("b", `{"id": "7"}`, ""))
	testkit.Equal(t, "what is spent", testkit.Must(d.Mission(t.Context(), owner, "m")).Spent, finite.Q(2+13))
}

func TestAFactThatCannotBeWorkedOutDeniesBeforeACallAndIsUnreadableAfterOne(t *testing.T) {
	source := tools(t, `
		"a": {"remember": [{"fact": "f", "value": "result.v", "on": "applied", "scope": "run"}, {"fact": "g", "key": "payload.k", "on": "begin", "scope": "run"}]},
		"c": {"rules": [{"require": "!has(payload.looks) || !seen('f') && !seen('g', 1)"}]}`,
		`deny contains "no" if { input.command.type == "admit"; input.action.capability == "b"; input.facts.f == 1 }`)
	for result, cause := range map[string]string{
		"{}": `the field "v" is missing`, "": "", "secret text": "", `{"v": 123456789012345678901234567890}`: "too large to keep exactly",
		`{"v": "` + strings.Repeat("v", 64<<10) + `"}`: "more than 65536 bytes", `{"v": 2, "w": "` + strings.Repeat("w", 1<<20) + `"}`: "longer than",
	} {
		d := newDesk(t, source)
		wantError(t, d.call("a", "{}", ""), `fact "g" cannot be evaluated`)
		testkit.Check(t, errors.Join(d.call("b", "{}", ""), d.call("a", `{"k": 2}`, result), d.call("c", "{}", "")))
		for _, err := range []error{d.call("b", "{}", ""), d.call("c", `{"looks": 1}`, "")} {
			if wantError(t, err, "AUTHORITY_DENIED", `the fact "f" is unreadable`, cause); strings.Contains(err.Error(), "secret") {
				t.Errorf("the cause quotes the result: %v", err)
			}
		}
		wantError(t, testkit.ErrorOf(d.ClearFacts(t.Context(), bot, "m", engine.FactFilter{Name: "f"})), "AUTHORITY_DENIED")
		testkit.Must(d.ClearFacts(t.Context(), owner, "m", engine.FactFilter{Name: "f"}))
		testkit.Check(t, errors.Join(d.call("b", "{}", ""), d.call("a", `{"k": 2}`, `{"v": 1}`)))
		wantError(t, d.call("b", "{}", ""), "AUTHORITY_DENIED: no")
	}
}

func TestMemoryOutlastsABundleAndAReplayKeepsTheCandidatesOwn(t *testing.T) {
	const reads = `, "b": {"rules": [{"require": "!has(payload.k) || seen('f', payload.k)"}]}`
	sets := func(key, more string) files {
		return tools(t, `"a": {"remember": [{"fact": "f", "key": "`+key+`", "on": "applied", "scope": "mission"}]`+more+`}`+reads, "")
	}
	limit := func(most int) string {
		return fmt.Sprintf(`, "limits": [{"name": "n", "max": %d, "within": "1h"}]`, most)
	}
	d := newDesk(t, sets("result.id", limit(2)))
	testkit.Check(t, errors.Join(d.call("a", `{"id": 1}`, `{"id": 1, "other": 9}`), d.call("a", `{"id": 2}`, `~{"id": 2}`)))
	d = d.under(sets("result.id", limit(3)))
	testkit.Check(t, errors.Join(d.call("a", `{"id": 3}`, `{"id": 3, "other": 3}`), d.call("b", `{"k": 1}`, ""), d.call("b", `{"k": 2}`, ""), d.call("b", `{"k": 3}`, "")))
	wantError(t, d.call("a", `{"id": 4}`, ""), "3 of 3")

	for want, candidate := range map[string]files{
		"[] lost [f]":                              sets("result.id", limit(3)),
		`[allowed {"id":4}] lost []`:               sets("payload.id", ""),
		`[denied {"k":1}] lost [f]`:                sets("result.other", limit(3)),
		`[denied {"id":3} denied {"k":3}] lost []`: sets("payload.id", limit(2)),
	} {
		var changes, lost []string
		testkit.Must(audit.Replay{
			Candidate: load(t, candidate), OnLostFact: func(name string) { lost = append(lost, name) },
			OnChange: func(c audit.Change) error {
				changes = append(changes, string(c.Kind), c.Parsed.(*finite.Admit).Action.Payload.String())
				return nil
			},
		}.Run(t.Context(), d.Config.Store))
		testkit.Equal(t, "the replay", fmt.Sprint(changes, " lost ", lost), want)
	}
}

func TestAReplayRemembersNothingOfACallWhoseDispatchTheCandidateRefuses(t *testing.T) {
	const checks = `"a": {"remember": [{"fact": "f", "on": "applied", "scope": "mission"}], "limits": [{"name": "n", "max": 1, "within": "1h"}]},
		"b": {"rules": [{"require": "seen('f')"}]}, "c": {"limits": [{"name": "n", "max": 1, "within": "1h"}]}`
	d, ctx := newDesk(t, tools(t, checks, "")), t.Context()
	for _, command := range []finite.Command{
		&finite.StartRun{RunID: "r"},
		&finite.Admit{RunID: "r", OperationID: "o", AttemptID: "o", GrantID: "g", Subject: bot.ID, Action: finite.Action{Capability: "a", Resource: "orders"}, Amount: finite.Q(1)},
		&finite.Dispatch{AttemptID: "o"},
	} {
		testkit.Must(d.Apply(ctx, bot, "m", command))
	}
	testkit.Must(d.Finish(ctx, host, "m", "o", engine.Report{Effect: finite.Applied}))
	testkit.Check(t, d.call("b", "{}", ""))
	wantError(t, d.call("c", "{}", ""), "LIMIT_REACHED")

	var changes []string
	testkit.Must(audit.Replay{
		Candidate: load(t, tools(t, checks, `deny contains "no" if { input.command.type == "dispatch"; input.action.capability == "a" }`)),
		OnChange: func(c audit.Change) error {
			changes = append(changes, string(c.Kind), c.Type)
			return nil
		},
	}.Run(ctx, d.Config.Store))
	testkit.Equal(t, "the replay", fmt.Sprint(changes), "[denied dispatch denied admit allowed admit]")
}

func TestAStandingApprovalCoversOnlyWhatTheSameRulesAskAbout(t *testing.T) {
	const checks = `"a": {"standing": {"same": "payload.path"}, "rules": [{"name": "small", "require": "!has(payload.big)", "else": {"name": "lead"}, "message": "It is big."}]}`
	const rego = `approvals contains {"name": "lead"} if input.action.capability == "a"
approvals contains {"name": "lead"} if object.get(input.action.payload, "secret", false)
`
	d := newDesk(t, tools(t, checks, rego))
	refusal, _ := errors.AsType[*engine.Refusal](d.call("a", `{"path": "x"}`, ""))
	id := refusal.Requests[0].ID
	testkit.Must(d.Approve(t.Context(), id, testkit.Must(d.Prove(t.Context(), testkit.ReviewerOf(owner), id)), engine.Terms{Standing: true}))
	testkit.Check(t, d.call("a", `{"path": "x", "text": "other"}`, ""))
	for _, payload := range []string{`{"path": "y"}`, `{"path": "x", "secret": true}`, `{"path": "x", "big": true}`} {
		refusal, _ = errors.AsType[*engine.Refusal](d.call("a", payload, ""))
		wantError(t, refusal, "APPROVAL_REQUIRED")
	}
	testkit.Equal(t, "what the reviewer reads", fmt.Sprint(testkit.Must(d.Request(t.Context(), owner, refusal.Requests[0].ID)).Reasons), "[It is big.]")
	wantError(t, d.call("a", `{"path": "x", "Path": "y"}`, ""), "only by case")
	testkit.Check(t, d.under(tools(t, checks, "# Another rule comes first.\napprovals contains {\"name\": \"x\"} if input.action.capability == \"b\"\n"+rego)).call("a", `{"path": "x", "n": 2}`, ""))
}

func TestAPayloadThatTheRegoCannotCompareGetsTheSchemasReason(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"schema": {"required": ["n"], "properties": {"n": {"type": "number"}}}}`,
		`deny contains "no" if { input.action.capability == "a"; input.action.payload.n > 5 }`))
	wantError(t, d.call("a", `{"n": "4"}`, ""), "AUTHORITY_DENIED", "schema")
}

func TestACallerGetsNoNewCountByWrappingAValue(t *testing.T) {
	d := newDesk(t, tools(t, `
		"a": {"limits": [{"name": "one", "max": 1, "within": "1h", "per": "payload.k"}]},
		"b": {"limits": [{"name": "two", "max": 1, "within": "1h", "per": "[requester.id, payload.k]"}]}`, ""))
	for _, tool := range []string{"a", "b"} {
		testkit.Check(t, errors.Join(d.call(tool, `{"k": 1}`, ""), d.call(tool, `{"k": true}`, "")))
		wantError(t, d.call(tool, `{"k": "1"}`, ""), "LIMIT_REACHED")
		for _, value := range []string{"[1]", `{"k": 1}`, "null"} {
			wantError(t, d.call(tool, `{"k": `+value+`}`, ""), "AUTHORITY_DENIED", "to count by")
		}
	}
}

func TestAFactIsNotLostToABundleThatChangesItsScopeOrKey(t *testing.T) {
	source := func(scope, key string) files {
		sets, reads := "", ""
		if key != "" {
			sets, reads = `, "key": "`+key+`"`, ", "+key
		}
		return tools(t, `"a": {"remember": [{"fact": "f", "on": "begin", "scope": "`+scope+`"`+sets+`}]}, "b": {"rules": [{"require": "!seen('f'`+reads+`)"}]}`, "")
	}
	for _, pair := range [][2]files{
		{source("requester", ""), source("mission", "")},
		{source("mission", ""), source("mission", "resource")},
		{source("mission", "resource"), source("mission", "")},
	} {
		d := newDesk(t, pair[0])
		testkit.Check(t, d.call("a", "{}", ""))
		d = d.under(pair[1])
		wantError(t, d.call("b", "{}", ""), "AUTHORITY_DENIED", `an earlier policy set the fact "f"`)
		testkit.Must(d.ClearFacts(t.Context(), owner, "m", engine.FactFilter{Name: "f"}))
		testkit.Check(t, errors.Join(d.call("b", "{}", ""), d.call("a", "{}", "")))
		wantError(t, d.call("b", "{}", ""), "is false")
	}
}

func TestAStandingApprovalPastALimitCoversNoLargerSum(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"standing": {}, "limits": [{"name": "n", "sum": "payload.n", "max": 1, "within": "1h", "else": {"name": "lead"}}]}`, ""))
	d.approve(d.call("a", `{"n": 200}`, ""), engine.Terms{Standing: true})
	testkit.Check(t, d.call("a", `{"n": 200, "again": true}`, ""))
	wantError(t, d.call("a", `{"n": 90000}`, ""), "APPROVAL_REQUIRED")
}

func TestARuleAboutAdmitsMeetsACallThatIsTriedAgain(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"remember": [{"fact": "f", "on": "begin", "scope": "mission"}]}`,
		`deny contains "no" if { input.command.type == "admit"; input.command.action.capability == "b"; input.facts.f }`))
	call := engine.Call{Mission: "m", OperationID: "once", Action: testkit.Must(finite.NewAction("b", "orders", map[string]any{}))}
	idle := func(context.Context, engine.Dispatch) (engine.Outcome, error) { return engine.NotApplied(), nil }
	for range 2 {
		testkit.Must(d.Do(t.Context(), bot, call, idle))
	}
	testkit.Check(t, d.call("a", "{}", ""))
	wantError(t, testkit.ErrorOf(d.Do(t.Context(), bot, call, idle)), "AUTHORITY_DENIED: no")
}

func (d desk) approve(asked error, terms engine.Terms) (id string) {
	refusal, _ := errors.AsType[*engine.Refusal](asked)
	wantError(d.t, refusal, "APPROVAL_REQUIRED")
	id = refusal.Requests[0].ID
	testkit.Must(d.Approve(d.t.Context(), id, testkit.Must(d.Prove(d.t.Context(), testkit.ReviewerOf(owner), id)), terms))
	return id
}

func TestGuarantee4AnApprovalDoesNotServeARuleThatCameToAskLater(t *testing.T) {
	const small = `{"name": "small", "require": "!has(payload.big)", "else": {"name": "lead"}}`
	const taints = `"b": {"remember": [{"fact": "f", "on": "begin", "scope": "mission"}]}`
	const limit = `"limits": [{"name": "n", "max": 1, "within": "1h", "else": {"name": "lead"}}]`
	for name, source := range map[string]files{
		"a fact in CEL": tools(t, `"a": {"rules": [`+small+`, {"require": "!seen('f')", "else": {"name": "lead"}}]}, `+taints, ""),
		"a fact in Rego": tools(t, `"a": {"rules": [`+small+`]}, `+taints,
			`approvals contains {"name": "lead"} if { input.action.capability == "a"; input.facts.f }`),
		"a limit": tools(t, `"a": {"rules": [`+small+`], `+limit+`}, "b": {`+limit+`}`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, source)
			asked := d.call("a", `{"big": 1}`, "")
			testkit.Check(t, d.call("b", "{}", ""))
			id := d.approve(asked, engine.Terms{})
			testkit.Equal(t, "whether it would pass", testkit.Must(d.Request(t.Context(), owner, id)).Outlook.Passes, false)
			d.approve(d.call("a", `{"big": 1}`, ""), engine.Terms{})
			testkit.Check(t, d.call("a", `{"big": 1}`, ""))
		})
	}
}

func TestAStandingApprovalPastALimitIsForOneCount(t *testing.T) {
	d := newDesk(t, tools(t, `"a": {"standing": {}, "limits": [{"name": "n", "per": "payload.to", "max": 0, "within": "1h", "else": {"name": "lead"}}]}`, ""))
	d.approve(d.call("a", `{"to": "A"}`, ""), engine.Terms{Standing: true})
	testkit.Check(t, d.call("a", `{"to": "A", "again": true}`, ""))
	wantError(t, d.call("a", `{"to": "B"}`, ""), "APPROVAL_REQUIRED")
}

func TestWhatAPolicyNoLongerOffersIsNotShownToStand(t *testing.T) {
	const rule = `"rules": [{"require": "!has(payload.big)", "else": {"name": "lead"}}]`
	d := newDesk(t, tools(t, `"a": {"standing": {"same": "payload.big"}, `+rule+`}`, ""))
	d.approve(d.call("a", `{"big": 1}`, ""), engine.Terms{Standing: true})
	pending, _ := errors.AsType[*engine.Refusal](d.call("a", `{"big": 2}`, ""))
	for offer, stands := range map[string]bool{`"standing": {"same": "payload.big"}, `: true, `"standing": {}, `: false, "": false} {
		d := d.under(tools(t, `"a": {`+offer+rule+`}`, ""))
		testkit.Equal(t, "whether it is listed", len(testkit.Must(d.Standing(t.Context(), owner, "m", engine.Page{})).Items) == 1, stands)
		testkit.Equal(t, "whether it is offered", testkit.Must(d.Request(t.Context(), owner, pending.Requests[0].ID)).Standing != nil, stands)
	}
}
