package scenario_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/scenario"
	"github.com/writ/writ/internal/testkit"
)

func TestACommandReachesTheCoreAsTyped(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for _, test := range []struct {
		value string
		code  finite.Code
		kept  string
	}{
		{"0.10000000000000001", finite.ErrUnsafeNumber, ""},
		{"9007199254740993", finite.ErrUnsafeNumber, ""},
		{"123456789012345678901234567890", finite.ErrUnsafeNumber, ""},
		{"1e400", finite.ErrUnsafeNumber, ""},
		{"9007199254740991", "", "9007199254740991"},
		{"1e2", "", "100"},
		{"19.990", "", "19.99"},
		{`"1e2"`, "", `"1e2"`},
		{`{"a": 1, "a": 1}`, finite.ErrDuplicateKey, ""},
		{`{"a": 1, "\u0061": 1}`, finite.ErrDuplicateKey, ""},
		{`"\ud800"`, finite.ErrInvalidUnicode, ""},
		{`{"\uDC00": 1}`, finite.ErrInvalidUnicode, ""},
		{`"\ud83d\ude00"`, "", `"😀"`},
		{`"\\ud800"`, "", `"\\ud800"`},
		{`["\ufdd0", "\ud83d\ude00"]`, "", "[\"\ufdd0\",\"😀\"]"},
		{nested(62), "", nested(62)},
		{nested(63), finite.ErrInputLimit, ""},
		{nested(5000), finite.ErrInputLimit, ""},
	} {
		command := admit("o", "read", "1", `{"v": `+test.value+`}`)
		for form, written := range map[string]string{"object": command, "string": strconv.Quote(command)} {
			for format, text := range map[string]string{
				"JSON on the core":   onCore(`{"command": ` + written + `}`),
				"YAML on the core":   asYAML(onCore(`{"command": ` + written + `}`)),
				"YAML on the engine": asYAML(onEngine(`{"as": "bot", "command": ` + written + `}`)),
			} {
				got := last(playWith(t, scenario.Player{Authorizer: shipped(), WithState: true}, text))
				if got.Code != test.code || (test.code == "" && !strings.Contains(string(got.State), `"payload":{"v":`+test.kept+`}`)) {
					t.Errorf("%.40s as %s in %s: got %q %q, want %q %s", test.value, form, format, got.Code, got.Reasons, test.code, test.kept)
				}
			}
		}
	}
}

func TestBadUnicodeInAStringCommandReachesTheCore(t *testing.T) {
	for _, text := range []string{
		onCore(`{"command": "{\"type\": \"startRun\", \"runId\": \"\ud800\"}"}`),
		onCore(`{"command": {"type": "startRun", "runId": "` + "\xff" + `"}}`),
		asYAML(onCore(`{"command": '{"type": "startRun", "runId": "\ud800"}'}`)),
	} {
		if got := last(play(t, text)); got.Code != finite.ErrInvalidUnicode {
			t.Errorf("got %q for %s", got.Code, text[len(text)-70:])
		}
	}
}

func TestYAMLValues(t *testing.T) {
	for typed, want := range map[string]string{
		`[yes, no, on, Off, y]`:                 `["yes","no","on","Off","y"]`,
		`[true, False, null, ~]`:                `[true,false,null,null]`,
		`[2027-03-12, 2027-03-12T09:00:00Z]`:    `["2027-03-12","2027-03-12T09:00:00Z"]`,
		`[12:30, 1.2.3, !!str 5, '010', <<]`:    `["12:30","1.2.3","5","010","<<"]`,
		`['\ud800', \udc00]`:                    `["\\ud800","\\udc00"]`,
		`{1: a, true: b, 010: c}`:               `{"010":"c","1":"a","true":"b"}`,
		`[&a {x: 1.50}, *a]`:                    `[{"x":1.5},{"x":1.5}]`,
		`[&a {x: 1, y: 1}, {y: 2, <<: *a}]`:     `[{"x":1,"y":1},{"x":1,"y":2}]`,
		`{<<: [{x: 1}, {x: 2, y: 2}], "<<": 3}`: `{"<<":3,"x":1,"y":2}`,
		`[&a {<<: {x: 1}}, {<<: *a, y: 2}]`:     `[{"x":1},{"x":1,"y":2}]`,
	} {
		text := asYAML(onCore(`{command: ` + admit("o", "read", "1", `{v: `+typed+`}`) + `}`))
		if got := last(playWith(t, scenario.Player{WithState: true}, text)); !strings.Contains(string(got.State), `"payload":{"v":`+want+`}`) {
			t.Errorf("%s: want %s, got %q in %s", typed, want, got.Reasons, got.State)
		}
	}
}

func TestMistakesNameTheirPlaceAndCause(t *testing.T) {
	const start = "- name: n\n  contract: {}\n"
	const core = start + "  steps:\n  - "
	const engine = start + "  principals: {bot: {kind: agent}}\n  steps:\n  - "
	for text, want := range map[string]string{
		"":                      `s.yaml:1:1: the scenario has no cases`,
		"# nothing\n---\n":      `s.yaml:1:1: the scenario has no cases`,
		"[]":                    `s.yaml:1:1: the scenario has no cases`,
		"name: n":               `s.yaml:1:1: a scenario must be a list`,
		"- a\n---\n- b":         `s.yaml:3:1: this is a second YAML document`,
		"- a: b\n  c: d: e":     `s.yaml:2: not valid YAML`,
		"-\n\tname: n":          `s.yaml:2: not valid YAML: found character that cannot start any token, near "\tname: n"; indent with spaces`,
		"```yaml\n":             `s.yaml:1: not valid YAML`,
		"- a\n- [b, *c]":        `s.yaml:2:7: no anchor &c comes before this alias`,
		"- a:\u00a0b\n  c: d":   `s.yaml:2: not valid YAML: mapping values are not allowed in this context, near "  c: d"; line 1 has a no-break space`,
		"- name: caf\xe9":       `s.yaml:1:12: the byte 0xe9 is not text; save the file as UTF-8`,
		"- name: n":             `s.yaml:1:3: a case needs "contract"`,
		"- name: 5":             `s.yaml:1:9: name must be text in quotes, not 5`,
		start + "  step: []":    `s.yaml:3:3: a case has no key "step"; use one of name, contract`,
		start + "  name: m":     `s.yaml:3:3: the key "name" is repeated; it is first given on line 1`,
		start + "  steps:\n":    `s.yaml:3:9: steps must be a list, not null`,
		start + "  error: ''\n": `s.yaml:3:10: error is empty`,
		start + "  principals: {bot: {kind: robot}}":                    `s.yaml:3:28: kind is "robot"; use one of human, agent, host`,
		start + "  principals: {bot: {role: []}}":                       `s.yaml:3:22: a principal has no key "role"`,
		start + "  principals: {bot: {roles: []}}":                      `s.yaml:3:16: a principal needs "kind"`,
		start + "  principals: {bot: {roles: support}}":                 `s.yaml:3:29: roles must be a list, not "support"`,
		core + "{command: {}, eror: X}":                                 `s.yaml:4:19: a step has no key "eror"`,
		core + "{now: '1'}":                                             `s.yaml:4:5: a step needs "call", "finish", "command", "answer" or "propose"`,
		core + "{command: {}, as: bot}":                                 `s.yaml:4:19: as names "bot", but the case has no principals`,
		core + "{command: {}, now: 1000}":                               `s.yaml:4:19: now is a quantity, so it is written in quotes: "1000", not 1000`,
		core + "{command: {}, expect: {/spent: 20}}":                    `s.yaml:4:28: /spent is a quantity, so it is written in quotes: "20", not 20`,
		core + "{command: {}, expect: {spent: '20'}}":                   `s.yaml:4:28: "spent" is not a JSON Pointer`,
		core + "{command: {}, expect: {/a: [1e400]}}":                   `s.yaml:4:28: the state can never hold this value: the number 1e400`,
		core + "{command: {}, reason: r}":                               `s.yaml:4:19: "reason" does not go with "command"`,
		core + "{command: {a: 010}}":                                    `s.yaml:4:19: 010 is ambiguous`,
		core + "{command: {a: 0x1F}}":                                   `s.yaml:4:19: 0x1F is ambiguous`,
		core + "{command: {a: 1_000}}":                                  `s.yaml:4:19: 1_000 is ambiguous`,
		core + "{command: {a: +15550100}}":                              `s.yaml:4:19: +15550100 is ambiguous`,
		core + "{command: {a: .nan}}":                                   `s.yaml:4:19: .nan is ambiguous`,
		core + "{command: {a: !!binary aGk=}}":                          `s.yaml:4:19: !!binary "aGk=" has no meaning`,
		core + "{command: {[a]: b}}":                                    `s.yaml:4:16: a key must be text`,
		core + "{command: {<<: 5}}":                                     `s.yaml:4:20: << merges only mappings`,
		core + "{command: &a {b: *a}}":                                  `s.yaml:4:22: the anchor &a contains itself`,
		core + "{command: &a {<<: *a}}":                                 `s.yaml:4:23: the anchor &a contains itself`,
		core + "{propose: {}}":                                          `s.yaml:4:5: calls, answers and proposals need a case with principals`,
		engine + "{call: {}}":                                           `s.yaml:5:5: a step in a case with principals needs "as"`,
		engine + "{as: bot, call: {}, finish: a}":                       `s.yaml:5:15: "call" does not go with "finish"`,
		engine + "{as: bot, command: {}, cost: 1}":                      `s.yaml:5:28: "cost" does not go with "command"`,
		engine + "{finish: a, outcome: done}":                           `s.yaml:5:26: outcome is "done"; use one of applied, not-applied, unknown, open`,
		engine + "{finish: a, outcome: open}":                           `s.yaml:5:6: "finish" does not go with the outcome open`,
		engine + "{as: bot, call: {}, outcome: open, cost: 1}":          `s.yaml:5:40: "cost" does not go with the outcome open`,
		engine + "{finish: a, cost: -1}":                                `s.yaml:5:23: cost: "-1" is not a quantity`,
		engine + "{finish: a, cost: 1.5}":                               `s.yaml:5:23: cost: "1.5" is not a quantity`,
		engine + "{finish: a, failed: yes}":                             `s.yaml:5:25: failed must be true or false, not "yes"`,
		engine + "{finish: a, result: {b: 1, b: 2}}":                    `s.yaml:5:25: result repeats a key`,
		engine + "{call: {capability: c, resource: r, waitSeconds: 5}}": `s.yaml:5:12: nobody could answer while this call waits`,
		core + "{finish: a}":                                            `s.yaml:4:5: calls, answers and proposals need a case with principals`,
		engine + "{command: {}}":                                        `s.yaml:5:5: a step in a case with principals needs "as"`,
		engine + "{command: {}, as: bto}":                               `s.yaml:5:19: as names "bto", who is not among the principals: ["bot"]`,
		engine + "{as: bot, answer: yes}":                               `s.yaml:5:23: answer is "yes"; use one of approve, reject`,
		engine + "{as: bot, answer: approve}":                           `s.yaml:5:5: an answer needs one of "operationId" and "proposal"`,
		engine + "{as: bot, answer: approve, operationId: o}":           `s.yaml:5:5: an answer needs "requirement"`,
		engine + "{as: bot, answer: approve, uses: 2}":                  `s.yaml:5:38: uses is a quantity, so it is written in quotes: "2"`,
		engine + "{as: bot, answer: approve, uses: '0'}":                `s.yaml:5:38: uses must be at least "1"`,
	} {
		_, err := scenario.Parse("s.yaml", []byte(text))
		if _, ok := errors.AsType[*scenario.Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
	for text, want := range map[string]string{
		" \n":                                `s.json:2:1: the scenario has no cases`,
		"[\r\n {\"name\": \"é\", \"x\": 1}]": `s.json:2:16: a case has no key "x"`,
		"[{\"name\": \"n\",\n}]":             `s.json:1:14: not valid JSON`,
		"[{\"name\": \"n\"":                  `s.json:1:14: not valid JSON: the file ends too soon`,
		`[{"name": "\ud800"}]`:               `s.json:1:11: name holds invalid UTF-8 or a lone surrogate`,
		`[{"name": "", "contract": {}}] []`:  `s.json:1:32: more follows the list of cases`,
	} {
		if _, err := scenario.Parse("s.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAliasBombsAreRefused(t *testing.T) {
	for name, level := range map[string]string{
		"lists":  "- &a%d [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]\n",
		"merges": "- &a%d {<<: *a%d, k%[1]d: 1}\n",
	} {
		var text strings.Builder
		text.WriteString("- &a0 {k: v}\n")
		for i := range 3000 {
			fmt.Fprintf(&text, level, i+1, i)
		}
		if _, err := scenario.Parse("s.yaml", []byte(text.String())); err == nil || !strings.Contains(err.Error(), "aliases make the scenario too large") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, path := range []string{"../../examples/refunds.yaml", "../../test/scenarios/authority.json"} {
		clean, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want, err := scenario.Parse(path, clean)
		if err != nil {
			t.Fatal(err)
		}
		crlf := strings.ReplaceAll(string(clean), "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(string(clean))
		for form, saved := range map[string]string{"CRLF": crlf, "BOM": "\ufeff" + string(clean), "UTF-16LE": little, "UTF-16BE": big} {
			if got, err := scenario.Parse(path, []byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %s differs: %v", path, form, err)
			}
		}
	}
}

func FuzzScenario(f *testing.F) {
	testkit.DoNotMinimize(f)
	story, err := os.ReadFile("../../examples/refunds.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(story)
	f.Add([]byte(onCore(`{"now": "5", "command": "{}", "expect": {"/runs/r/segments/0": "\ud83d\ude00", "": {}}}`)))
	f.Add([]byte("- &a {name: n, contract: {<<: [{a: 1e2}], b: \"\\ud800\"}, error: X}\n- *a"))
	f.Fuzz(func(t *testing.T, saved []byte) {
		cases, err := scenario.Parse("s", saved)
		if _, located := errors.AsType[*scenario.Error](err); located == (len(cases) > 0) {
			t.Fatalf("got %d cases and the error %v", len(cases), err)
		}
		for _, c := range cases {
			var revision uint64
			if err := (scenario.Player{Authorizer: shipped()}).Play(t.Context(), c, func(r scenario.Result) error {
				// A case's own grants come before its first step, and a refused call may have started its run.
				if r.Code != "" && r.Step > 0 && !strings.HasPrefix(r.What, "calls ") && r.Revision != revision {
					t.Errorf("step %d was refused, and moved the revision from %d to %d", r.Step, revision, r.Revision)
				}
				revision = r.Revision
				_, err := r.MarshalJSON()
				return err
			}); err != nil {
				t.Fatal(err)
			}
		}
	})
}
