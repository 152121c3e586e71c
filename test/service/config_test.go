package service_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/internal/testkit"
)

// bothWays runs a test with the arguments of writ serve, and with those of writ opa run.
func bothWays(t *testing.T, more string, test func(t *testing.T, site site, env, args []string)) {
	t.Run("serve", func(t *testing.T) {
		test(t, newSite(t, "writ.db", fromFile, more), nil, []string{"serve", "-c", "config.yaml"})
	})
	t.Run("opa", func(t *testing.T) {
		site := newSite(t, "writ.db", fromFile, more)
		args, _ := opaCommand(site)
		env, _ := versionServer(t)
		test(t, site, env, args)
	})
}

func TestBothCommandsRefuseAConfigThatReadsTwoWays(t *testing.T) {
	for want, more := range map[string]string{
		`duplicate key "tokens"`:    "    tokens: [{hash: '" + identity.Hash("a") + "', subject: a}]\n",
		"a second YAML document":    "---\nlabels: {a: b}\n",
		"NOT_SET_AT_ALL is not set": "labels: {a: '${NOT_SET_AT_ALL}'}\n",
	} {
		bothWays(t, more, func(t *testing.T, site site, env, args []string) {
			p := site.spawn(env, args...)
			testkit.Eventually(t, "it is refused", func() bool { return strings.Contains(p.log.String(), want) })
			<-p.exited
			testkit.Equal(t, "success", p.cmd.ProcessState.Success(), false)
		})
	}
}

func TestBothCommandsTakeADateAndWarnOfOPAsUnknownKeys(t *testing.T) {
	more := fmt.Sprintf("      - {hash: %q, subject: a, expires: 2999-01-31}\n      - {hash: %q, subject: b, expires: 2020-01-31}\nfuture_option: true\n",
		identity.Hash("current"), identity.Hash("past"))
	bothWays(t, more, func(t *testing.T, site site, env, args []string) {
		p := site.start(env, args...)
		p.awaitReady()
		p.get("/v1/me", "current").want(200, "")
		p.get("/v1/me", "past").want(401, "NOT_AUTHENTICATED")
		testkit.Equal(t, "warnings", strings.Count(p.log.String(), "future_option"), 1)
	})
}
