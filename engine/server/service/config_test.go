package service_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/server/service"
	"github.com/writ/writ/internal/testkit"
)

func write(t *testing.T, path string, content []byte) string {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) (config service.Config, err error) {
	data, err := service.ReadFile(write(t, filepath.Join(t.TempDir(), "writ.yaml"), []byte(text)))
	if err == nil {
		err = service.Decode(data, &config)
	}
	if err == nil {
		err = config.Validate()
	}
	return config, err
}

var valid = `# ${UNSET_IN_A_COMMENT}
database: ${WRIT_TEST_NAME}.db
bundle: {file: b.tar.gz, key_files: [key.pem]}
tokens:
  - hash: ` + identity.Hash("token") + `
    expires: 2040-01-31T00:00:00Z
    subject: zoë
`

func TestAConfigIsTheSameHoweverItWasSaved(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	want := testkit.Must(load(t, valid))
	if want.Database != "writ.db" || want.Tokens[0].Subject != "zoë" || want.Tokens[0].Expires.Year() != 2040 {
		t.Fatalf("%+v", want)
	}
	crlf := strings.ReplaceAll(valid, "\n", "\r\n")
	for name, text := range map[string]string{
		"BOM": "\ufeff" + valid, "CRLF": crlf, "document marks": "---\n" + valid + "---\n",
		"UTF-16LE": testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE": testkit.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(valid)),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAVariableIsNeverReadAsYAML(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	for _, value := range []string{
		`C:\writ\new.db`, `a\tb`, `pa"ss`, "it's", "x, kind: host", "x\n    kind: host", "pass #word", "*star", "[a]", " spaced ",
		"null", "007", "1e3", "2030-01-31", "${WRIT_TEST_NAME}", "$1", "",
	} {
		t.Setenv("V", value)
		config, err := load(t, valid+"    roles: [${V}, '${V}', \"${V}\", a${V}]\n    attributes:\n      a: ${V}\n")
		if err != nil {
			t.Errorf("%q: %v", value, err)
			continue
		}
		token := config.Tokens[0]
		if !reflect.DeepEqual(token.Roles, []string{value, value, value, "a" + value}) || token.Attributes["a"] != value || token.Kind != "" {
			t.Errorf("%q gives %+v", value, token)
		}
	}
}

func TestAnUnquotedVariableMayBeANumberOrBoolean(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	t.Setenv("N", "45")
	t.Setenv("B", "true")
	config := testkit.Must(load(t, valid+"    roles: ['${N}', \"${B}\"]\neffect_timeout_seconds: ${N}\npublic_metrics: ${B}\n"))
	if config.EffectTimeoutSeconds != 45 || !config.PublicMetrics || !reflect.DeepEqual(config.Tokens[0].Roles, []string{"45", "true"}) {
		t.Errorf("%+v", config)
	}
}

func TestANameThatLooksLikeADateStaysAsWritten(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	if got := testkit.Must(load(t, valid+"    missions: [2030-01-31]\n")).Tokens[0].Missions; !reflect.DeepEqual(got, []string{"2030-01-31"}) {
		t.Errorf("the token is confined to %q", got)
	}
}

func TestADateIsTheStartOfThatDay(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	for _, date := range []string{"2040-01-31", `"2040-01-31"`, "2040-01-31T01:00:00+01:00"} {
		expires := testkit.Must(load(t, strings.Replace(valid, "2040-01-31T00:00:00Z", date, 1))).Tokens[0].Expires
		testkit.Equal(t, date, expires.UTC().Format(time.RFC3339), "2040-01-31T00:00:00Z")
	}
}

func TestABadConfigNamesItsFaultAndNoSecret(t *testing.T) {
	t.Setenv("WRIT_TEST_NAME", "writ")
	edit := func(old, text string) string { return strings.Replace(valid, old, text, 1) }
	for want, text := range map[string]string{
		`is empty`:                           "",
		`a second YAML document`:             valid + "---\nlisten: x\n",
		`must be a mapping`:                  "SECRET\n",
		`duplicate key "database"`:           valid + "database: other\n",
		`NOT_SET_AT_ALL is not set`:          valid + "webhook: {secret: ${NOT_SET_AT_ALL}}\n",
		`unknown key "Listen"`:               valid + "Listen: SECRET\n",
		`unknown key "bundle.keys"`:          edit("key_files", "keys"),
		`unknown key "tokens.0.mission"`:     valid + "    mission: [a]\n",
		`"tokens.0.expires" has no value`:    edit("2040-01-31T00:00:00Z", ""),
		`"tokens.0.missions" has no value`:   valid + "    missions:\n",
		`"tokens.0.roles" must be a list`:    valid + "    roles: SECRET\n",
		`"tokens.0.expires" must be a time`:  edit("2040-01-31T00:00:00Z", "SECRET"),
		`"tokens.0.subject" must be text`:    edit("zoë", "12345"),
		`"allow_plain_http" must be true or`: valid + "allow_plain_http: SECRET\n",
		`must be a whole number`:             valid + "effect_timeout_seconds: -1\n",
		`database is required`:               edit("database", "#"),
		`a restart would forget`:             edit("${WRIT_TEST_NAME}.db", `":memory:"`),
		`no trusted key`:                     edit("key.pem", ""),
		`exactly one of file, url and`:       edit("file: b", "url: x, file: b"),
		`go together`:                        edit("file: b", "service: b"),
		`no way to authenticate`:             strings.Split(valid, "tokens:")[0],
		`a host and a port`:                  valid + "listen: '8282'\n",
		`plain HTTP would expose tokens`:     valid + "listen: ':8282'\npublic_url: https://writ.example.com\n",
		`public_url is required`:             valid + "listen: 0.0.0.0:8282\nallow_plain_http: true\n",
		`public_url is plain HTTP`:           valid + "public_url: http://writ.example.com\n",
		`no user, query or fragment`:         valid + "public_url: https://a:SECRET@writ.example.com\n",
		`cert_file and key_file`:             valid + "tls: {cert_file: a}\n",
		`one of oidc.person_clients`:         valid + "sign_in: {client_id: web, client_secret: SECRET}\n",
		`webhook`:                            valid + "webhook: {url: 'https://example.com/SECRET', secret: SECRET}\n",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := load(t, valid+"listen: ':8282'\nallow_plain_http: true\npublic_url: https://writ.example.com\n"); err != nil {
		t.Errorf("plain HTTP behind a proxy: %v", err)
	}
}
