package gate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

const waiting = "waiting for a person"

func TestGuarantee4ACallRunsOnceAndOnlyAsApproved(t *testing.T) {
	eitherWay(t, runsOnceAndOnlyAsApproved)
}

func runsOnceAndOnlyAsApproved(t *testing.T, w *world) {
	s := newScript(t)
	c := w.connect(s)
	first := c.await(c.start("write", `{"path":"a","text":"x"}`))
	request := w.pending()[0]
	testkit.Contains(t, first.text(), "NOT EXECUTED", waiting, "http://writ.test/requests/"+request.ID, "again with the same arguments")
	testkit.Contains(t, first.line, `"isError":true`, `"code":"APPROVAL_REQUIRED"`)
	action := request.Action
	testkit.Equal(t, "action", fmt.Sprint(action.Capability, " ", action.Resource, " ", action.Payload, " ", request.Amount), `write files {"path":"a","text":"x"} 1`)
	testkit.Contains(t, action.Preconditions.String(), `"definition":"sha256:`)
	testkit.Contains(t, c.call("write", `{"text":"x", "path":"a"}`), waiting)

	w.approve()
	testkit.Contains(t, c.call("write", `{"path":"a","text":"y"}`), waiting)
	testkit.Equal(t, "calls before the repeat", s.calls(), 0)
	testkit.Equal(t, "the repeat, through another gate", w.connect(s).call("write", `{"path":"a","text":"x"}`), "done")
	testkit.Contains(t, c.call("write", `{"path":"a","text":"x"}`), waiting)
	testkit.Equal(t, "calls", s.calls(), 1)
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}

func TestGuarantee4RacingRepeatsOfAnApprovedCallRunOnce(t *testing.T) {
	w, s, c := setUp(t)
	c.call("write", `{}`)
	w.approve()
	other := w.connect(s)
	var ids []string
	for range 8 {
		c.start("write", `{}`)
		ids = append(ids, other.start("write", `{}`))
	}
	for i, id := range ids {
		c.await(fmt.Sprint(c.lastID - i))
		other.await(id)
	}
	testkit.Equal(t, "calls", s.calls(), 1)
}

func TestASilentlyRedefinedToolVoidsItsApproval(t *testing.T) {
	for name, definitions := range map[string][2]string{
		"description":       {`,"description":"a"`, `,"description":"b"`},
		"annotations":       {``, `,"annotations":{"readOnlyHint":true}`},
		"a default's order": {`,"outputSchema":{"default":{"enum":[1,2]}}`, `,"outputSchema":{"default":{"enum":[2,1]}}`},
		"a tuple's order":   {`,"outputSchema":{"items":[{"type":"string"},{}]}`, `,"outputSchema":{"items":[{},{"type":"string"}]}`},
		"an enum's values":  {`,"outputSchema":{"enum":["a","b"]}`, `,"outputSchema":{"enum":["a","c"]}`},
		"big integer":       {`,"x":9007199254740992`, `,"x":9007199254740993`},
	} {
		t.Run(name, func(t *testing.T) {
			w, s, c := setUp(t)
			s.define("write", definitions[0])
			c.call("write", `{}`)
			w.approve()
			s.define("write", definitions[1])
			testkit.Contains(t, c.call("write", `{}`), waiting)
			testkit.Equal(t, "calls", s.calls(), 0)
		})
	}
}

func TestADefinitionInAnotherOrderKeepsItsApproval(t *testing.T) {
	w, s, c := setUp(t)
	s.define("write", `,"title":"t","description":"a","outputSchema":{"required":["a","b"],"properties":{"a":{"type":["null","string"]},`+
		`"b":{"anyOf":[{"enum":[1,"x"]},{"items":{"enum":["p","q"]}}]}}}`)
	c.call("write", `{}`)
	w.approve()
	s.define("write", `, "description": "\u0061", "title": "t","outputSchema":{"required":["b","a"],"properties":{`+
		`"b":{"anyOf":[{"items":{"enum":["q","p"]}},{"enum":["x",1]}]},"a":{"type":["string","null"]}}}`)
	testkit.Equal(t, "result", c.call("write", `{}`), "done")
}

func TestABusyServerDelaysNoRequestAndItsDefinitionIsStillConfirmed(t *testing.T) {
	w, s, c := setUp(t)
	c.call("write", `{"n":1}`)
	w.approve()
	free := make(chan struct{})
	s.change(func() { s.beforeList = func() { <-free } })
	approved := c.start("write", `{"n":1}`)
	testkit.Contains(t, c.call("write", `{"n":2}`), waiting)
	testkit.Contains(t, c.call("admin", `{}`), "is denied")
	w.await("the approved call is admitted", func() bool { return len(w.unresolved()) == 1 })
	s.define("write", `,"description":"new"`)
	close(free)
	testkit.Contains(t, c.await(approved).text(), waiting, "parts.description")
	testkit.Equal(t, "calls", s.calls(), 0)
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 0")
}

func TestServersOfOneNameShareNoApproval(t *testing.T) {
	w, _, c := setUp(t)
	c.call("write", `{}`)
	w.approve()
	twin := newScript(t)
	testkit.Contains(t, w.connect(twin).call("write", `{}`), waiting)
	testkit.Equal(t, "the twin's calls", twin.calls(), 0)
}

func TestAClaimToBeReadOnlyPermitsNothing(t *testing.T) {
	_, s, c := setUp(t)
	s.define("write", `,"annotations":{"readOnlyHint":true,"idempotentHint":true,"destructiveHint":false}`)
	testkit.Contains(t, c.call("write", `{}`), waiting)
	testkit.Equal(t, "calls", s.calls(), 0)
}

func TestEachRefusalReadsDifferently(t *testing.T) {
	w, s, c := setUp(t)
	testkit.Contains(t, c.call("pay", `{"amount":501}`), "is denied", "AUTHORITY_DENIED", "Too much.")
	testkit.Contains(t, c.call("pay", `{"amount":101}`), "over budget", "GRANT_BUDGET_EXHAUSTED")
	c.call("write", `{}`)
	w.reject("Not on a Friday.")
	testkit.Contains(t, c.call("write", `{}`), "a person rejected", "Not on a Friday.")
	testkit.Equal(t, "calls", s.calls(), 0)
	s.answerWith(`"error":{"code":-32603,"message":"disk on fire"}`)
	testkit.Contains(t, c.call("run", `{}`), "OUTCOME UNKNOWN", "disk on fire")
}

func TestTheAmountIsTheCostOrOne(t *testing.T) {
	w, _, c := setUp(t)
	testkit.Equal(t, "pay", c.call("pay", `{"amount":19.01}`), "done")
	testkit.Equal(t, "run", c.call("run", `{"amount":50}`), "done")
	testkit.Contains(t, c.call("pay", `{"amount":"5"}`), "is denied")
	testkit.Contains(t, c.call("pay", `{"amount":-5}`), "is denied")
	testkit.Equal(t, "books", w.books(), "spent 21, reserved 0")
}

func TestToolsThatMayNotBeCalledAreHiddenAndRefused(t *testing.T) {
	_, s, c := setUp(t)
	var listed []string
	for _, match := range regexp.MustCompile(`"name":"(\w+)"`).FindAllStringSubmatch(c.ask("tools/list", `{}`).line, -1) {
		listed = append(listed, match[1])
	}
	slices.Sort(listed)
	testkit.Equal(t, "listed", strings.Join(listed, " "), "pay read run write")
	for _, tool := range []string{"admin", "ungranted", "unlisted"} {
		testkit.Contains(t, c.call(tool, `{}`), "is denied")
	}
	for _, tool := range []string{"missing", "Run", "", strings.Repeat("x", 300)} {
		testkit.Equal(t, "code for "+tool, c.await(c.start(tool, `{}`)).Error.Code, -32602)
	}
	testkit.Equal(t, "calls", s.calls(), 0)
}

func TestWithoutANamedGrantTheAgentsOwnGrantsDecideAndANewOneCountsAtOnce(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.config.Caller = as(Caller{Principal: agent, Mission: "m"})
	c := w.connect(s)
	w.apply(owner, "m", &finite.AmendMission{Actions: []string{"ungranted"}})
	w.grantAmply("another")
	testkit.Equal(t, "listed on another's grant", strings.Contains(c.ask("tools/list", `{}`).line, "ungranted"), false)
	testkit.Contains(t, c.call("ungranted", `{}`), "is denied")
	w.grantAmply(agent.ID)
	testkit.Contains(t, c.ask("tools/list", `{}`).line, "ungranted")
	testkit.Equal(t, "the newly granted tool", c.call("ungranted", `{}`), "done")
	testkit.Equal(t, "a call that only the new grant has room for", c.call("pay", `{"amount":400}`), "done")
}

func TestAgentAndReviewerAreToldWhyACallIsAskedAboutAgain(t *testing.T) {
	for want, after := range map[string]func(*world, *script, *peer) *peer{
		"has been used": func(_ *world, _ *script, c *peer) *peer { c.call("write", `{}`); return c },
		"has expired": func(w *world, s *script, _ *peer) *peer {
			w.useEngine(func(config *engine.Config) {
				config.Clock = func() finite.Quantity { return finite.Millis(time.Now().Add(30 * time.Minute)) }
			})
			return w.connect(s)
		},
		`changed: "definition", "parts.description"`: func(_ *world, s *script, c *peer) *peer {
			s.define("write", `,"description":"new"`)
			return c
		},
		`changed: "parts.headers", "server"`: func(w *world, s *script, _ *peer) *peer {
			s.header = map[string][]string{"Account": {"other"}}
			return w.connect(s)
		},
	} {
		t.Run(want, func(t *testing.T) {
			w, s, c := setUp(t)
			testkit.Equal(t, "the first refusal speaks of an earlier approval", strings.Contains(c.call("write", `{}`), "earlier"), false)
			w.approveOn(engine.Terms{ExpiresAt: finite.Millis(time.Now().Add(20 * time.Minute))})
			testkit.Contains(t, after(w, s, c).call("write", `{}`), waiting, "the earlier approval", want)
			testkit.Contains(t, strings.Join(w.pending()[0].Reasons, " "), want)
		})
	}
}

func TestAStandingApprovalSaysWhenItIsUsedUpAndOutlivesNoDefinition(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.widen(finite.AmendMission{Actions: []string{"look"}})
	s.define("look", "")
	c := w.connect(s)
	c.call("look", `{"n":1}`)
	w.approveOn(engine.Terms{Standing: true})
	testkit.Equal(t, "two calls", c.call("look", `{"n":1}`)+c.call("look", `{"n":2}`), "donedone")
	testkit.Contains(t, c.call("look", `{"n":3}`), waiting, "used for all of its 2 calls")
	w.approveOn(engine.Terms{Standing: true})
	c.call("look", `{"n":3}`)
	s.define("look", `,"description":"new"`)
	testkit.Contains(t, c.call("look", `{"n":4}`), waiting)
	testkit.Equal(t, "calls", s.calls(), 3)
}

func TestAFreeCallListsNoTools(t *testing.T) {
	_, s, c := setUp(t)
	c.call("run", `{}`)
	lists := len(s.got("tools/list"))
	for range 5 {
		testkit.Equal(t, "result", c.call("run", `{}`), "done")
	}
	testkit.Equal(t, "lists", len(s.got("tools/list")), lists)
}

// Under some policies a tool is free with some arguments, and needs approval with others.
func TestGuarantee4AnEarlierListNeverLetsARedefinedToolUseAnApproval(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.useEngine(func(config *engine.Config) {
		config.Authorizer = engine.AuthorizerFunc(func(ctx context.Context, query *engine.Query) (engine.Decision, error) {
			decision, err := testPolicy().Authorize(ctx, query)
			if query.Action != nil && query.Action.Payload.String() == "{}" {
				decision.Approvals = nil
			}
			return decision, err
		})
	})
	c := w.connect(s)
	testkit.Contains(t, c.call("write", `{"n":1}`), waiting)
	w.approve()
	testkit.Equal(t, "a free call", c.call("write", `{}`), "done")
	s.define("write", `,"description":"new"`)
	testkit.Contains(t, c.call("write", `{"n":1}`), waiting, "parts.description")
	testkit.Equal(t, "calls", s.calls(), 1)
	testkit.Equal(t, "books", w.books(), "spent 1, reserved 0")
}

func TestAGateThatNamesItsGrantSaysThatANewOneIsNotEnough(t *testing.T) {
	_, _, c := setUp(t)
	testkit.Contains(t, c.call("pay", `{"amount":101}`), "over budget", `only on grant "g"`)
}
