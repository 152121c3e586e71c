package finite_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

// expectCode fails unless err has the code and its message holds each of the mentions.
func expectCode(t *testing.T, name string, err error, code finite.Code, mentions ...string) {
	t.Helper()
	if codeOf(err) != code {
		t.Errorf("%s: got %.300v, want %q", name, err, code)
		return
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: %.300q does not mention %s", name, err, mention)
		}
	}
}

func parse(text string) error {
	_, err := finite.ParseCommand([]byte(text), 0)
	return err
}

func parseRecord(c obj) error { return parse(string(encode(c))) }

func parseContract(terms obj) error {
	_, err := finite.ParseContract(encode(terms))
	return err
}

// paying returns an admit whose payload is {"value": VALUE}, with the value as it is written.
func paying(value string) string {
	return strings.Replace(string(encode(admit())), `"value":1`, `"value":`+value, 1)
}

func fullContext() obj {
	return attribution("correlationId", "x", "causationId", "y", "traceId", strings.Repeat("0f", 16), "parentSpanId", strings.Repeat("a9", 8))
}

// fullCommands has every command with every optional field.
func fullCommands() []obj {
	commands := append(everyCommand(), child(), admit("approvalId", "ap"), dispatch("nodeId", "n"))
	for i, c := range commands {
		commands[i] = with(c, "context", fullContext())
	}
	return commands
}

func TestEveryCommandIsWrittenAsItWasRead(t *testing.T) {
	for _, c := range append(everyCommand(), fullCommands()...) {
		parsed := testkit.Must(finite.ParseCommand(encode(c), 0))
		written := testkit.Must(finite.ParseObject(testkit.Must(finite.MarshalCommand(parsed))))
		if (finite.VerdictOf(parsed) != nil) != oneOf(c["type"], withVerdict) || (finite.EnvelopeOf(parsed).Context != nil) != (c["context"] != nil) {
			t.Errorf("%s has the wrong verdict or context", encode(c))
		}
		if parsed.Type() != c["type"] || !bytes.Equal(written.Bytes(), encode(c)) {
			t.Errorf("%s became the %s %s", encode(c), parsed.Type(), written)
		}
	}
}

const (
	optionalFields = "context parentId approvalId nodeId correlationId causationId traceId parentSpanId"
	quantityFields = "budget deadline maxAttempts maxAuthorizationAgeMs notBefore expiresAt limit depth uses amount actualCost authorizationCheckedAt"
	choiceFields   = "type aiwsEdition decisionClass policy state effect kind mode decision traceId parentSpanId"
	objectFields   = "payload preconditions results"
)

func members(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = digits(i)
	}
	return list
}

// badValues returns what a field may not hold, given something that it may.
func badValues(name string, good any) []any {
	tooLong := strings.Repeat("x", 257)
	switch good := good.(type) {
	case bool:
		return []any{nil, "true", 1}
	case []string:
		return []any{nil, "a", obj{}, []any{1}, []any{nil}, set(""), set(tooLong), set("graphs", "graphs"), members(10_001)}
	case obj:
		return []any{nil, "{}", set(), 1}
	case string:
		bad := []any{nil, 1, true, set(good), obj{}, "", tooLong}
		if oneOf(name, quantityFields) {
			return append(bad, "01", "00", "-1", "+1", "1.0", "1e2", " 1", "1_0", "0x1", "١", strings.Repeat("1", 101))
		}
		if oneOf(name, choiceFields) {
			return append(bad, "other", good+" ", good[1:], strings.ToUpper(good[:2])+strings.ToLower(good[2:])+"0")
		}
		return bad
	}
	panic(name)
}

// corruptEachField checks a record with each field in turn missing, misspelt or bad, and so its inner records.
func corruptEachField(t *testing.T, record obj, read func(obj) error) {
	t.Helper()
	expectCode(t, "intact", read(record), accepted)
	expectCode(t, "unknown field", read(with(record, "colour", "red")), "INVALID_RECORD", "colour")
	for _, name := range slices.Sorted(maps.Keys(record)) {
		good := record[name]
		if err := read(with(record, name, absent{})); oneOf(name, optionalFields) && record["type"] != "withdrawApproval" || name == "context" {
			expectCode(t, "without "+name, err, accepted)
		} else {
			expectCode(t, "without "+name, err, "INVALID_RECORD", name)
		}
		if name != "type" { // without a type, no field can be called unknown
			expectCode(t, name+" in capitals", read(with(record, name, absent{}, strings.ToUpper(name), good)), "INVALID_RECORD", strings.ToUpper(name))
		}
		for _, bad := range badValues(name, good) {
			expectCode(t, name+" = "+string(encode(bad)), read(with(record, name, bad)), "INVALID_RECORD", name)
		}
		if oneOf(name, quantityFields) {
			expectCode(t, name+" as a number", read(with(record, name, 75)), "INVALID_RECORD", name, `"75"`)
			expectCode(t, name+" at 100 digits", read(with(record, name, strings.Repeat("9", 100))), accepted)
		}
		if inner, ok := good.(obj); ok && !oneOf(name, objectFields) {
			corruptEachField(t, inner, func(changed obj) error { return read(with(record, name, changed)) })
		}
	}
}

func TestEveryFieldIsChecked(t *testing.T) {
	for _, c := range fullCommands() {
		t.Run(c["type"].(string), func(t *testing.T) { corruptEachField(t, c, parseRecord) })
	}
	t.Run("contract", func(t *testing.T) { corruptEachField(t, contract(), parseContract) })
	t.Run("a grant alone", func(t *testing.T) {
		corruptEachField(t, grantRecord(), func(g obj) error { _, err := finite.ParseGrant(encode(g)); return err })
	})
	t.Run("an action alone", func(t *testing.T) {
		corruptEachField(t, action(), func(a obj) error { _, err := finite.ParseAction(encode(a)); return err })
	})
}

func TestChoices(t *testing.T) {
	for name, c := range map[string]obj{
		"effect":        settle("effect", "NOT_DISPATCHED"),
		"decision":      accept("decision", "INVALIDATED"),
		"policy":        dispatch("policy", "allow"),
		"results":       verify("results", obj{"built": "pass"}),
		"built":         verify("results", obj{"built": nil}),
		"traceId":       startRun("context", attribution("traceId", strings.Repeat("0F", 16))),
		"parentSpanId":  startRun("context", attribution("parentSpanId", strings.Repeat("g", 16))),
		"decisionClass": startRun("context", attribution("decisionClass", "human")),
	} {
		expectCode(t, name, parseRecord(c), "INVALID_RECORD", name)
	}
	for _, class := range strings.Fields("DETERMINISTIC HUMAN MODEL DELEGATED") {
		expectCode(t, class, parseRecord(startRun("context", attribution("decisionClass", class))), accepted)
	}
	for _, kind := range strings.Fields("registerTrigger fireTrigger tickTrigger registerGraph attachGraph completeNode") {
		expectCode(t, kind, parseRecord(obj{"type": kind, "anything": 1}), "UNSUPPORTED_COMMAND", kind)
	}
}

func TestContracts(t *testing.T) {
	expectCode(t, "no criteria", parseContract(contract("criteria", set())), "INVALID_CONTRACT", "criteria")
	expectCode(t, "no attempts", parseContract(contract("maxAttempts", "0")), "INVALID_CONTRACT", "maxAttempts")
	expectCode(t, "a fraction", parseContract(contract("budget", 0.5, "features", set("fractions"))), "UNSAFE_NUMBER", "budget")
	expectCode(t, "too large", parseContract(contract("id", strings.Repeat("x", mebibyte))), "INPUT_LIMIT")
	expectCode(t, "form before terms", parseContract(contract("criteria", set(), "features", 1)), "INVALID_RECORD", "features")
	expectCode(t, "another profile", parseContract(contract("profile", "finite-v2")), "INVALID_RECORD", "profile")
	expectCode(t, "unknown feature", parseContract(contract("features", set("loops"))), "INVALID_RECORD", "features")
	expectCode(t, "all features", parseContract(contract("features", set("triggers", "graphs", "fractions"))), accepted)
}

func TestBadJSON(t *testing.T) {
	good := string(encode(startRun()))
	for code, inputs := range map[finite.Code][]string{
		accepted: {" \t\r\n" + good + "\n", `{"t\u0079pe":"startRun","runId":"\ud83d\ude00"}`, paying(`"\ufffd\u0000"`), paying(`{"a":1,"A":2,"":null}`)},
		"INVALID_JSON": {
			"", " ", "{", good[:len(good)-1], good + good, good + "x", good + "\x00", "\ufeff" + good, "// note\n" + good, "{'type':1}",
			paying("1,"), paying("[1,]"), paying("[1 2]"), paying("[}"), paying("01"), paying("+1"), paying("1."), paying(".5"), paying("1e"), paying("-"),
			paying("NaN"), paying("Infinity"), paying("True"), paying("nul"), paying(`"\x"`), paying(`"\u12"`), paying("\"\n\""), paying("{1:2}"), paying(`{"a" 1}`),
		},
		"DUPLICATE_KEY": {`{"type":"startRun","runId":"r","runId":"r"}`, paying(`1,"value":1`), paying(`[{"a":1,"\u0061":2}]`)},
		"INVALID_UNICODE": {
			paying("\"\xff\""), paying("\"\xc0\x80\""), paying("\"\xed\xa0\x80\""), paying("{\"\xe2\x82\":1}"),
			paying(`"\ud800"`), paying(`"\udc00"`), paying(`"\ud800x"`), paying(`"\ud800\u0041"`), paying(`"\udc00\ud800"`), paying(`{"\ud800":1}`),
		},
		"UNSAFE_NUMBER":  {paying("0.5"), paying("9007199254740992"), paying("-9007199254740992"), paying("[[1e400]]"), paying("1e-400"), paying("1.0000000000000000000001")},
		"INVALID_RECORD": {"null", "[]", "1", `"startRun"`, "{}", "[" + good + "]"},
	} {
		for _, input := range inputs {
			expectCode(t, input, parse(input), code)
		}
	}
	expectCode(t, "repeated key", parse(paying(`{"twice":1,"twice":2}`)), "DUPLICATE_KEY", "twice")
	expectCode(t, "bad text", parse(paying("\"\xff\"")), "INVALID_UNICODE", "payload", "value")
	expectCode(t, "bad number", parse(paying("0.5")), "UNSAFE_NUMBER", "payload", "value")
	expectCode(t, "bad syntax", parse(paying("[1,]")), "INVALID_JSON", "payload", "value")
}

func TestTheHighestRankingFaultGivesTheCode(t *testing.T) {
	ranked := []struct {
		code  finite.Code
		value string
	}{
		{"INPUT_LIMIT", nested(70)}, {"INVALID_JSON", "tru"}, {"DUPLICATE_KEY", `{"a":1,"a":1}`},
		{"INVALID_UNICODE", `"\ud800"`}, {"INVALID_UNICODE", "\"\xff\""}, {"UNSAFE_NUMBER", "0.5"}, {"INVALID_RECORD", "1"},
	}
	for i, high := range ranked {
		for _, low := range ranked[i:] {
			for _, input := range []string{`{"x":` + high.value + `,"y":` + low.value + `}`, `{"x":` + low.value + `,"y":` + high.value + `}`} {
				if strings.HasPrefix(input, `{"x":tru`) {
					// Text after a syntax error is not a value, so it has no depth.
					expectCode(t, input, parse(input), "INVALID_JSON")
				} else {
					expectCode(t, input, parse(input), high.code)
				}
			}
		}
	}
	expectCode(t, "a repeated key, then trailing text", parse(`{"a":1,"a":1} x`), "INVALID_JSON")
	expectCode(t, "the same lone surrogate twice", parse(`{"\ud800":1,"\ud800":1}`), "DUPLICATE_KEY")
	expectCode(t, "two different lone surrogates are no repeated key", parse(`{"\ud800":1,"\ud801":1}`), "INVALID_UNICODE")
	expectCode(t, "a bad number in an unsupported command", parse(`{"type":"fireTrigger","n":0.5}`), "UNSAFE_NUMBER")
}

func TestFractionsNeedTheFeature(t *testing.T) {
	for features, want := range map[string]finite.Code{"graphs": "UNSAFE_NUMBER", "fractions": accepted} {
		for _, field := range []string{"payload", "preconditions"} {
			p := newPair(contract("features", set(features)))
			p.given(t, "100", startRun(), grant())
			err := p.core.ApplyJSON(encode(admit("action", action(field, obj{"price": []any{19.99}}))), finite.Q(100))
			expectCode(t, features+" in "+field, err, want)
		}
	}
	for _, c := range []obj{admit("amount", 0.5), admit("payload", obj{"n": 0.5}), admit("action", action("resource", 0.5))} {
		_, err := finite.ParseCommand(encode(c), finite.AllowFractions)
		expectCode(t, string(encode(c)), err, "UNSAFE_NUMBER")
	}
}

func TestOptionalVerdictNeverPermits(t *testing.T) {
	for _, c := range []obj{admit(), retry(), dispatch()} {
		bare := with(c, "policy", absent{}, "mandatoryChecksOk", absent{}, "authorizationCheckedAt", absent{})
		if verdict := finite.VerdictOf(testkit.Must(finite.ParseCommand(encode(bare), finite.VerdictOptional))); *verdict != (finite.Verdict{}) {
			t.Errorf("%s has the verdict %+v", encode(bare), verdict)
		}
		_, err := finite.ParseCommand(encode(with(bare, "policy", "MAYBE")), finite.VerdictOptional)
		expectCode(t, "a bad verdict", err, "INVALID_RECORD", "policy")
	}
}

func TestMessagesNeverQuotePayloadValues(t *testing.T) {
	const secret = "4111111111111111111"
	inputs := []string{string(encode(admit("action", action("payload", secret)))), string(encode(admit("action", action("payload", set(secret))))),
		string(encode(admit("action", action("payload", 4111111111)))), string(encode(admit("action", secret)))}
	for _, form := range []string{"S", "0.S", "0S", "S.", "xS", `"S`, `"S\q"`, `"\uS\u"+`, "\"S\xff\"", `"S\ud800"`, `"\ud800411111"`, `"\u411x"`, `"\ud800\u411x"`, `"S" 1`, `{"a":"S","a":"S"}`} {
		inputs = append(inputs, paying(strings.ReplaceAll(form, "S", secret)))
	}
	for _, input := range inputs {
		if err := parse(input); err == nil || strings.Contains(err.Error(), "411") {
			t.Errorf("%s: %v", input, err)
		}
	}
	if _, err := finite.NewObject(obj{"raw": jsontext.Value(`"\ud800411111"`)}); err == nil || strings.Contains(err.Error(), "411") {
		t.Errorf("raw JSON in a Go payload: %v", err)
	}
	p := newPair(contract())
	p.given(t, "100", startRun(), grant(), approve())
	for _, c := range []obj{admit("approvalId", "ap"), admit("amount", "101"), admit("subject", "x"), admit("policy", "DENY")} {
		err := p.core.ApplyJSON(encode(with(c, "action", action("payload", obj{"card": secret}))), finite.Q(100))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", encode(c), err)
		}
	}
}

func TestMessagesHoldNoControlCharacters(t *testing.T) {
	const name = "a\x1b[2J\n\u202eb"
	for _, c := range []obj{
		startRun(name, 1), startRun("type", name), move(name), revokeGrant("grantId", name), join("waitIds", set(name, name)),
		admit("amount", name), admit("action", action("payload", obj{name: 0.5})), verify("results", obj{name: "x"}),
	} {
		if err := newState(contract()).ApplyJSON(encode(c), finite.Q(100)); err == nil || strings.ContainsAny(err.Error(), "\x1b\n\u202e") {
			t.Errorf("%s: %q", encode(c), err)
		}
	}
}
