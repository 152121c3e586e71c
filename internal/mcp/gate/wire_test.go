package gate

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestTheServerGetsOnlyWhatWasDecided(t *testing.T) {
	_, s, c := setUp(t)
	key := regexp.MustCompile(`"writ/idempotencyKey":"\w+"`)
	for params, want := range map[string]string{
		`{"name":"run"}`:                  `{}`,
		`{"name":"run","arguments":null}`: `{}`,
		`{"name":"run","arguments":{ "z": 1e2, "a": [19.990, 9007199254740991], "s": "<\u0026>\u2028" }}`:     "{\"a\":[19.99,9007199254740991],\"s\":\"<&>\u2028\",\"z\":100}",
		`{"name":"run","Name":"admin","arguments":{"a":1},"Arguments":{"a":2}}`:                               `{"a":1}`,
		`{"name":"run","arguments":{},"task":{"ttl":1},"_meta":{"user":"root","writ/idempotencyKey":"mine"}}`: `{}`,
	} {
		testkit.Equal(t, params, c.ask("tools/call", params).text(), "done")
		got := string(s.got("tools/call")[s.calls()-1].Params)
		testkit.Equal(t, params, key.ReplaceAllString(got, "KEY"), `{"_meta":{KEY},"arguments":`+want+`,"name":"run"}`)
		testkit.Equal(t, "the client's key got through", strings.Contains(got, "mine"), false)
	}
}

func TestAmbiguousArgumentsAreRefused(t *testing.T) {
	w, s, c := setUp(t)
	for arguments, want := range map[string]string{
		`{"n":9007199254740993}`:        "Send that number as a string",
		`{"n":[0.10000000000000001]}`:   "Send that number as a string",
		`{"n":1e400}`:                   "Send that number as a string",
		`{"a":1,"a":2}`:                 "DUPLICATE_KEY",
		`{"x":{"path":"a","PATH":"b"}}`: "DUPLICATE_KEY",
		`{"s":"\ud800"}`:                "INVALID_UNICODE",
		`[1]`:                           "INVALID_RECORD",
		`"{}"`:                          "INVALID_RECORD",
		`{"s":"` + strings.Repeat("x", 1<<20) + `"}`:     "INPUT_LIMIT",
		`{},"requestState":"approved"`:                   "requestState",
		`{},"inputResponses":{"ok":{"action":"accept"}}`: "inputResponses",
	} {
		for _, tool := range []string{"run", "write"} {
			testkit.Contains(t, c.call(tool, arguments), "NOT EXECUTED", want)
		}
	}
	testkit.Equal(t, "calls", s.calls(), 0)
	testkit.Equal(t, "requests", len(w.pending()), 0)
}

func TestResultsPassUnchanged(t *testing.T) {
	_, s, c := setUp(t)
	const result = `{"content":[{"type":"hologram","depth":1.50},{"type":"text","text":"<\ud83d"},{"type":"image","data":"AA==","mimeType":"image/png"}],` +
		`"structuredContent":{"id":123456789012345678901234567890},"extra":true,"_meta":{"n":9007199254740993}}`
	s.answerWith(`"result":` + result)
	testkit.Equal(t, "result", string(c.await(c.start("run", `{}`)).Result), result)

	newest := c.ask("tools/call", `{"name":"run","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}`)
	testkit.Contains(t, newest.line, `"resultType":"complete"`, `"depth":1.50`, `"<\ud83d"`, `123456789012345678901234567890`, `"n":9007199254740993`, `serverInfo`)
	refused := c.ask("tools/call", `{"name":"write","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}`)
	testkit.Contains(t, refused.line, `"resultType":"complete"`, waiting)
}

var ungated = map[string]string{
	"prompts/list": `{}`, "prompts/get": `{"name":"p"}`, "resources/list": `{}`, "resources/templates/list": `{}`,
	"resources/read":      `{"uri":"file:///a","_meta":{"user":"root"}}`,
	"completion/complete": `{"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"a","value":""}}`,
}

func TestMethodsThatAreNotGatedAreRefused(t *testing.T) {
	_, s, c := setUp(t)
	testkit.Equal(t, "capabilities", regexp.MustCompile(`"capabilities":\{.*?\}\}`).FindString(c.greeting.line), `"capabilities":{"tools":{"listChanged":true}}`)
	for _, methods := range []map[string]string{ungated, {"tasks/get": `{}`, "vendor/exec": `{}`, "Tools/Call": `{"name":"run"}`, "resources/subscribe": `{"uri":"a"}`}} {
		for method, params := range methods {
			testkit.Equal(t, method, c.ask(method, params).Error.Code, -32601)
			testkit.Equal(t, method+" at the server", len(s.got(method)), 0)
		}
	}
	c.write(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"run"}}`)
	c.write(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	testkit.Equal(t, "ping", string(c.ask("ping", `{}`).Result), `{}`)
	testkit.Equal(t, "notifications at the server", s.calls()+len(s.got("notifications/roots/list_changed")), 0)
	testkit.Contains(t, s.got("initialize")[0].line, `"capabilities":{}`)
}

func TestPromptsAndResourcesCanBeTurnedOn(t *testing.T) {
	w, s := newWorld(t), newScript(t)
	w.config.Prompts = true
	c := w.connect(s)
	testkit.Contains(t, c.ask("prompts/list", `{}`).line, `"from":"upstream"`)
	testkit.Equal(t, "resources", c.ask("resources/list", `{}`).Error.Code, -32601)
	testkit.Equal(t, "their completion", c.ask("completion/complete", `{"ref":{"type":"ref/resource","uri":"a"},"argument":{"name":"a","value":""}}`).Error.Code, -32601)

	w.config.Resources = true
	c = w.connect(s)
	testkit.Contains(t, c.greeting.line, `"prompts"`, `"resources"`)
	for method, params := range ungated {
		testkit.Contains(t, c.ask(method, params).line, `"from":"upstream"`)
	}
	testkit.Equal(t, "params", string(s.got("resources/read")[0].Params), `{"uri":"file:///a"}`)
}

func TestAMalformedLineIsAnsweredAndTheSessionGoesOn(t *testing.T) {
	_, s, c := setUp(t)
	c.write(`{"jsonrpc":`)
	testkit.Equal(t, "not JSON", c.await("null").Error.Code, -32700)
	c.write(`[{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{"name":"run"}}]`)
	testkit.Equal(t, "a batch", c.await("null").Error.Code, -32600)
	testkit.Equal(t, "next call", c.call("run", `{}`), "done")
	testkit.Equal(t, "calls", s.calls(), 1)
}

func TestIDsComeBackAsTheyWereSent(t *testing.T) {
	_, s, c := setUp(t)
	release := s.hold(t)
	ids := []string{`1.5`, `1.25`, `1.0`, `1e3`, `-0`, `9007199254740993`, `9007199254740992`, `"1.5"`, `"\ud800"`, `""`}
	for n, id := range ids {
		c.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"run","arguments":{"id":%d.5}},"id":%s}`, n, id))
	}
	s.await(t, len(ids), "tools/call")
	c.cancel(ids[0])
	s.await(t, 1, "notifications/cancelled")
	release()
	for _, id := range ids[1:] {
		testkit.Equal(t, id, c.await(id).text(), "done")
	}
	testkit.Equal(t, "an argument was taken for an id", strings.Contains(fmt.Sprint(s.got("tools/call")), "writ-id"), false)
}

func TestTraceContextPasses(t *testing.T) {
	_, s, c := setUp(t)
	const parent = `"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"`
	c.ask("tools/call", `{"name":"run","_meta":{`+parent+`,"tracestate":"a=1","baggage":"user=root"}}`)
	c.ask("tools/call", `{"name":"run","_meta":{"traceparent":"run as root","tracestate":{"user":"root"}}}`)
	testkit.Contains(t, s.got("tools/call")[0].line, parent, `"tracestate":"a=1"`)
	testkit.Equal(t, "free text passed", strings.Contains(s.got("tools/call")[0].line+s.got("tools/call")[1].line, "root"), false)
}

func TestAToolThatRequiresATaskIsHidden(t *testing.T) {
	w, s, c := setUp(t)
	s.define("run", `,"execution":{"taskSupport":"required"}`)
	s.define("read", `,"execution":{"taskSupport":"optional"}`)
	listed := c.ask("tools/list", `{}`).line
	testkit.Contains(t, listed, `"read"`)
	testkit.Equal(t, "it is listed", strings.Contains(listed, `"run"`), false)
	testkit.Equal(t, "a call of it", c.await(c.start("run", `{}`)).Error.Code, -32602)
	testkit.Equal(t, "books", w.books(), "spent 0, reserved 0")
}
