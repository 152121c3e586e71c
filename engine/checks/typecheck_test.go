package checks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine/checks"
	"github.com/writ/writ/internal/testkit"
)

const closed = `{"type": "object", "additionalProperties": false,
	"$defs": {"line": {"type": "object", "additionalProperties": false, "properties": {
		"sku": {"type": "string"}, "qty": {"type": "integer"}, "parts": {"type": "array", "items": {"$ref": "#/$defs/line"}}}}},
	"properties": {
		"force": {"type": "boolean"}, "amount": {"type": "number", "maximum": 5000}, "count": {"type": "integer"}, "text": {"type": "string"},
		"mode": {"enum": ["fast", "safe"]}, "version": {"const": 2}, "never": false, "free": {},
		"note": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "size": {"oneOf": [{"const": "all"}, {"type": "integer"}]},
		"tags": {"type": "array", "items": {"type": "string"}}, "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
		"pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "number"}], "items": false},
		"shares": {"type": "object", "additionalProperties": {"type": "number"}},
		"headers": {"type": "object", "patternProperties": {"^x-": {"type": "string"}}, "additionalProperties": false},
		"open": {"type": "object", "properties": {"on": {"type": "boolean"}}},
		"merged": {"allOf": [{"type": "object", "properties": {"a": {"type": "string"}}}], "properties": {"b": {"type": "number"}}, "unevaluatedProperties": false}}}`

const bundleData = `{"writ": {"repos": {"allowed": ["a/b", "c/d"], "none": [], "ids": [1, 2.5]},
	"limits": {"max": 100, "text": "100", "rate": 0.1, "off": null, "frozen": false, "from": 0, "to": 24, "until": 1900000000000, "days": [1, 7]},
	"teams": {"a": {"max": 5, "repos": ["a/b"]}, "b": {"max": 7, "repos": []}}, "bad": {"force": true},
	"big": {"ok": 1, "huge": [9007199254740993], "fine": 500.00000000000000001}}}`

func bundle(t *testing.T) checks.Config {
	return checks.Config{Data: decode(t, bundleData).(map[string]any), Resources: map[string][]string{"c": {"orders", "returns"}, "d": {"mail"}}}
}

func underSchema(expression string) string {
	return fmt.Sprintf(`{"schema": %s, "rules": [{"name": "r", "require": %q}]}`, closed, expression)
}

func TestCELThatCannotBeMeantDoesNotLoad(t *testing.T) {
	for expression, want := range map[string]string{
		`payload.force != 'true'`:                                     `payload.force is a boolean and "true" is a string, so they are never equal; add or drop quotes`,
		`payload.amount != '150'`:                                     "is a number and",
		`payload.text != 150`:                                         "is a string and",
		`payload.text != payload.count`:                               "never equal",
		`payload.tags != 'x'`:                                         "is a list and",
		`payload.tags != [1]`:                                         "a member of payload.tags is a string",
		`payload.text != null`:                                        "with has()",
		`payload.note != 1`:                                           "is a string or null",
		`payload.text > 100`:                                          "> cannot be evaluated where payload.text is a string and 100 is a number",
		`payload.free < now`:                                          "now is a timestamp",
		`payload.count.startsWith('1')`:                               "startsWith cannot be evaluated",
		`payload.text + 1 == 2`:                                       "+ cannot be evaluated",
		`!payload.text`:                                               "! cannot be evaluated",
		`payload.text`:                                                "must give a boolean, but gives a string",
		`payload.text.all(c, c != '/')`:                               "nothing to loop over",
		`!('x' in payload.text)`:                                      "in cannot be evaluated",
		`!has(payload.froce)`:                                         `payload has no field "froce"; use one of "amount", "count", "force"`,
		`!payload['froce']`:                                           `no field "froce"`,
		`!('froce' in payload)`:                                       `no field "froce"`,
		`payload.all(key, key != 'froce')`:                            `key is never "froce"; the schema is closed`,
		`['force', 'froce'].all(key, !(key in payload))`:              `no field "froce"`,
		`!has(payload.never)`:                                         "the schema forbids",
		`!has(payload.text.length)`:                                   "is a string, so it has no field",
		`!has(payload.lines.sku)`:                                     "is a list, so it has no field",
		`!has(payload.merged.c)`:                                      `no field "c"`,
		`payload.merged.a != 1`:                                       "never equal",
		`!('y-a' in payload.headers)`:                                 `no field "y-a"`,
		`payload.headers['x-a'] != 1`:                                 "never equal",
		`payload.open.on != 'yes'`:                                    "never equal",
		`payload.shares[requester.id] != '1'`:                         "never equal",
		`payload.tags['a'] != ''`:                                     "finds nothing",
		`payload.pair[0] != true`:                                     "never equal",
		`payload.mode != 'fats'`:                                      `payload.mode is never "fats"; use one of "fast", "safe"`,
		`!(payload.mode in ['fast', 'Safe'])`:                         `never "Safe"`,
		`!(payload.mode in {'fats': 1})`:                              `never "fats"`,
		`!payload.mode.startsWith('x')`:                               "never true",
		`payload.version != 3`:                                        "never 3",
		`payload.size != 'al'`:                                        `never "al"`,
		`payload.mode != resource`:                                    "no value in common",
		`payload.text.lowerAscii() != 'Root'`:                         "lower case",
		`!(payload.count in ['1', '2'])`:                              "never equal",
		`!(payload.count in [1, '2'])`:                                `never "2"`,
		`!(1 in payload.tags)`:                                        "never equal",
		`!(1 in payload.shares)`:                                      "never equal",
		`payload.tags.all(tag, tag != 1)`:                             "tag is a string",
		`payload.lines.all(line, !has(line.qyt))`:                     `line has no field "qyt"`,
		`payload.lines[0].parts[0].parts[0].qty != '1'`:               "never equal",
		`!('1' in payload.lines.map(line, line.qty))`:                 "never equal",
		`payload.lines.filter(l, true).all(l, l.sku != 1)`:            "never equal",
		`(has(payload.tags) ? payload.tags : []).all(tag, tag != 1)`:  "never equal",
		`(payload.tags + payload.tags).exists_one(tag, tag == 1)`:     "never equal",
		`(has(payload.mode) ? payload.mode : 'none') != 'fats'`:       `never "fats"`,
		`payload.text != 'a' || payload.force || payload.text != 'b'`: "every value of payload.text",
		`!(payload.amount > 100 && payload.amount < 10)`:              "no value of payload.amount",

		`requester.attributes.contractor != true`: "is a string and true is a boolean",
		`requester.attributes['level'] > 3`:       "cannot be evaluated",
		`requester.roles != 'admin'`:              "is a list",
		`!('role' in requester)`:                  `no field "role"`,
		`requester.kind != 'user'`:                `use one of "agent", "host", "human"`,
		`resource != 'ordres'`:                    `resource is never "ordres"; use one of "orders", "returns"`,
		`resource != 'mail'`:                      `never "mail"`,
		`!resource.matches('^prod')`:              "never true",
		`capability != 'd'`:                       `never "d"`,
		`paths.all(p, p != '')`:                   "paths is not defined",

		`now.getMonth() != 12`:                               "0 for January",
		`now.getDayOfWeek('Europe/Paris') != 7`:              "0 for Sunday",
		`!(now.getDayOfWeek() in [6, 7])`:                    "never 7",
		`!(now.getHours() > 24)`:                             "is always false",
		`24 > now.getHours()`:                                "is always true",
		`now.getHours() >= 0`:                                "is always true",
		`now.getHours() < 1700`:                              "is always true",
		`now.getDate() != 0`:                                 "from 1 to 31",
		`now.getDayOfMonth() != 31`:                          "from 0 to 30",
		`now.getMinutes() != 60`:                             "never 60",
		`now.getFullYear() != 27`:                            "four digits",
		`now.getMonth() + 1 != 0`:                            "never 0",
		`timestamp(payload.text).getMonth() != 12`:           "never 12",
		`now.getHours() >= 9 || now.getHours() < 17`:         "every value of now.getHours()",
		`now.getDayOfWeek() != 0 || now.getDayOfWeek() != 6`: "every value",
		`int(now) < 1900000000000`:                           "in seconds",
		`int(now) + 60 < 1900000000000`:                      "in seconds",
		`int(now) * 1000 > 1900000000`:                       "in seconds",
		`int(now) > 20300101`:                                "in seconds",

		`payload.amount <= data.writ.limits.text`:         "data.writ.limits.text is a string",
		`payload.amount != data.writ.limits.text`:         "never equal",
		`payload.amount <= data.writ.limits.mx`:           `data.writ.limits has no field "mx"`,
		`!has(data.limits)`:                               `data has no field "limits"; use one of "writ"`,
		`!(payload.count in data.writ.repos.allowed)`:     "never equal",
		`payload.count <= data.writ.teams[resource].maxx`: `no field "maxx"`,
		`int(now) < data.writ.limits.until`:               "in seconds",
		`!(now.getDayOfWeek() in data.writ.limits.days)`:  "never 7",
		`!(payload.count in data.writ.big.huge)`:          "9007199254740993, which CEL cannot hold exactly",
		`payload.amount < data.writ.big.fine`:             "cannot hold exactly",
	} {
		_, err := compile(t, underSchema(expression), bundle(t))
		if err == nil || !strings.HasPrefix(err.Error(), "c.rules.0.require: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %q", expression, err, want)
		}
	}
}

func TestACostAndAnIdentityAreTypedToo(t *testing.T) {
	for member, want := range map[string]string{
		`"cost": "payload.text"`:      "c.cost: CEL must give a number, but gives a string",
		`"identity": "payload.ordre"`: `c.identity: payload has no field "ordre"`,
		`"paths": "payload.count"`:    "c.paths: CEL must give a string or a list of strings",
		`"paths": "payload.lines"`:    "each member is an object",
		`"paths": "paths"`:            "c.paths: paths is not defined",
	} {
		if _, err := compile(t, `{"schema": `+closed+`, `+member+`}`, bundle(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", member, err, want)
		}
	}
}

func TestSoundCELLoadsAndHolds(t *testing.T) {
	const payload = `{"force": false, "amount": 19.5, "count": 2, "text": "a/b", "mode": "fast", "version": 2, "free": {"x": [1]}, "note": null, "size": 3,
		"tags": ["a"], "lines": [{"sku": "s", "qty": 1, "parts": []}], "pair": ["a", 1], "shares": {"bot": 1}, "headers": {"x-a": "b"},
		"open": {"other": 1}, "merged": {"a": "a", "b": 1}}`
	for _, expression := range []string{
		`!payload.force && payload.force == false`, `payload.amount <= 5000`, `payload.amount > payload.count`, `payload.count == 2.0`,
		`payload.amount * payload.count == 39`, `payload.count + 0.5 < 3u`, `payload.amount / 2.0 < amount`, `payload.count in [1.5, 2.0]`,
		`payload.mode in ['fast', 'safe'] && payload.mode.startsWith('f')`, `payload.version == 2.0`, `payload.free.x[0] == 1`,
		`payload.note == null`, `payload.size in ['all', 3]`, `payload.size == 'all' || payload.size < 5`, `type(payload.size) == int`,
		`payload.tags != [] && payload.tags == ['a']`, `payload.lines.all(l, l.qty > 0 && l.parts.all(p, p.sku != ''))`,
		`payload.lines.map(l, l.qty * 2).exists_one(n, n == 2)`, `payload.lines[0].parts != payload.lines`, `payload.pair[1] == 1`,
		`payload.shares[requester.id] == 1 && payload.shares.all(name, payload.shares[name] < 5)`, `'x-a' in payload.headers`,
		`payload.open.other == 1 && !has(payload.open.more)`, `payload.merged.a == 'a' && payload.merged.b == 1`,
		`(has(payload.mode) ? payload.mode : 'none') != 'none'`, `['force', 'text'].all(key, key in payload)`, `{1: 'a', 2: 'b'}[payload.count] == 'b'`,
		`{'orders': 50}[resource] > payload.amount`, `payload.count in {2: true}`, `[].all(x, x.y == 1)`, `payload.text.split('/')[0] == 'a'`,
		`payload.count > 1 && payload.count < 3`, `payload.count < 1 || payload.count > 1`, `payload.text != 'a' && payload.text != 'b'`,
		`resource == 'orders' && capability == 'c' && requester.kind in ['agent', 'human']`, `int(requester.attributes.level) > 3 || true`,
		`now.getMonth() != 11 && now.getMonth() + 1 != 12`, `now.getHours() >= 22 || now.getHours() < 9`, `now.getFullYear() == 2030`,
		`int(now) < 2000000000 && int(now) * 1000 < 2000000000000`, `now - timestamp('2030-07-01T00:00:00Z') < duration('9h')`,

		`payload.text in data.writ.repos.allowed`, `!(payload.text in data.writ.repos.none)`, `data.writ.repos.none.all(r, r.name != payload.text)`,
		`payload.amount <= data.writ.limits.max`, `data.writ.limits.rate + 0.2 == 0.3`, `2.5 in data.writ.repos.ids && 1.0 in data.writ.repos.ids`,
		`data.writ.limits.frozen == false`, `data.writ.limits.off == null && data.writ.limits.max != null`, `!('x/y' in data.writ.repos.allowed)`,
		`payload.text in data.writ.teams[requester.attributes.team].repos`, `!(resource in data.writ.repos.allowed)`, `data.writ.big.ok == 1`,
		`now.getHours() >= data.writ.limits.from && now.getHours() < data.writ.limits.to`, `data.writ.repos.allowed + ['e'] == ['a/b', 'c/d', 'e']`,
		`data.writ.repos.allowed.exists(r, payload.text.startsWith(r)) && data.writ.repos.allowed[1] == 'c/d'`, `data.writ.repos.allowed.join() != ''`,
	} {
		set, err := compile(t, underSchema(expression), bundle(t))
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		} else if got := testkit.Must(set.Check(t.Context(), call(t, payload))); !got.OK {
			t.Errorf("%s: got %+v", expression, got)
		}
	}
}

func TestTheManualsChecksLoad(t *testing.T) {
	for _, entry := range []string{
		requiring(`now.getDayOfWeek('America/New_York') in [1, 2, 3, 4, 5]`),
		requiring(`now.getHours('America/New_York') >= 9 && now.getHours('America/New_York') < 17`),
		requiring(`pathWithin(payload.path, '/home/ann/work/drafts')`),
		requiring(`resource != 'any name, since the policy lists none'`),
		requiring(`size(payload.methods.filter(p, p.id.startsWith('gift'))) <= 3 && payload.flights.map(f, f.number + f.date) == preconditions.flights.map(f, f.number + f.date)`),
		`{"cost": "double(payload.amount) * 100.0", "identity": "[payload.to, payload.day]"}`,
		`{"schema": {"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}}, "rules": [{"require": "pathWithin(payload.path, '/srv/reports')"}]}`,
		`{"schema": {"type": "object", "required": ["to"], "additionalProperties": false, "properties": {
			"to": {"type": "array", "items": {"type": "string"}}, "cc": {"type": "array", "items": {"type": "string"}},
			"bcc": {"type": "array", "items": {"type": "string"}}, "subject": {"type": "string", "pattern": "^[^\\r\\n]*$"}, "body": {"type": "string"}}},
		"rules": [{"require": "(payload.to + (has(payload.cc) ? payload.cc : []) + (has(payload.bcc) ? payload.bcc : [])).all(address, address.lowerAscii().matches('^[a-z0-9._+-]+@example[.]com$'))"}]}`,
	} {
		if _, err := compile(t, entry, checks.Config{}); err != nil {
			t.Errorf("%s: %v", entry, err)
		}
	}
}

func TestValuesOfDifferentTypesAreNeitherEqualNorUnequal(t *testing.T) {
	const payload = `{"digits": "150", "n": 150, "on": "true", "none": null, "mixed": ["150", 1], "rows": [{"id": "150"}], "m": {"150": 1}, "ms": 1900000000000}`
	const clash = "is compared with"
	for expression, reason := range map[string]string{
		`payload.digits != 150`:                   "a string is compared with a number in payload.digits != 150",
		`!(payload.on == true)`:                   clash,
		`payload.n != payload.digits`:             clash,
		`payload.mixed != '150'`:                  clash,
		`!(payload.digits in [150, 151])`:         clash,
		`!(payload.mixed in ['150'])`:             clash,
		`!(payload.digits in [payload.n])`:        clash,
		`!(150 in payload.mixed)`:                 clash,
		`payload.n in payload.m`:                  clash,
		`!(payload.digits in {150: true})`:        clash,
		`payload.rows != [{'id': 150}]`:           clash,
		`!(payload.rows[0] in [{'id': 150}])`:     clash,
		`payload.mixed.all(x, x != 150)`:          clash,
		`int(now) < payload.ms`:                   "not milliseconds",
		`int(now) - payload.ms < 3600`:            "not milliseconds",
		`int(now) > payload.n`:                    "",
		`payload.none != 150`:                     "",
		`payload.n != null`:                       "",
		`!(payload.none in [1])`:                  "",
		`!(payload.none in {'a': 1})`:             "",
		`1 in payload.mixed`:                      "",
		`!(payload.n in ['all', 0])`:              "",
		`!(payload.n in [])`:                      "",
		`payload.n in [150.0]`:                    "",
		`payload.mixed != [150, 2]`:               "",
		`payload.rows[0] in [{'id': '150'}, 1]`:   "",
		`payload.rows[0] != {'other': '150'}`:     "",
		`type(payload.digits) != type(payload.n)`: "",
	} {
		expect(t, requiring(expression), payload, reason)
	}
}

func TestAnIdentityMayComeFromTheData(t *testing.T) {
	set, err := compile(t, identifying(`data.writ.teams[requester.attributes.team]`), bundle(t))
	testkit.Check(t, err)
	testkit.Equal(t, "identity", testkit.Must(set.Check(t.Context(), call(t, `{}`))).Identity, `{"max":5,"repos":["a/b"]}`)
}

func TestALongListInTheDataIsABriefCheck(t *testing.T) {
	repos := make([]any, 5000)
	for i := range repos {
		repos[i] = fmt.Sprint("org/", i)
	}
	set, err := compile(t, requiring(`payload.repo in data.repos`), checks.Config{Data: map[string]any{"repos": repos}})
	testkit.Check(t, err)
	testkit.Equal(t, "brief", set.Brief("c"), true)
	for repo, want := range map[string]bool{`"org/0"`: true, `"org/4999"`: true, `"org/5000"`: false, `1`: false} {
		c := call(t, `{"repo": `+repo+`}`)
		testkit.Equal(t, repo, testkit.Must(set.Check(t.Context(), c)).OK, want)
		// Reading an element allocates, so a search would show.
		if allocations := testing.AllocsPerRun(5, func() { _, _ = set.Check(t.Context(), c) }); allocations > 50 {
			t.Errorf("%s: %v allocations", repo, allocations)
		}
	}
}

func TestKeysFromTheDataAreNotDodgedInAnotherCase(t *testing.T) {
	for _, expression := range []string{
		`data.writ.bad.all(key, !(key in payload.options))`, `payload.options.all(key, !(key in data.writ.bad))`,
		`payload.options != data.writ.bad`, `!(payload.options in [data.writ.bad])`, `payload != {'options': data.writ.bad}`,
	} {
		set, err := compile(t, requiring(expression), bundle(t))
		testkit.Check(t, err)
		if got := testkit.Must(set.Check(t.Context(), call(t, `{"options": {"Force": true}}`))); got.OK || !strings.Contains(got.Reasons[0], "case") {
			t.Errorf("%s: got %+v", expression, got)
		}
	}
}
