//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestAPathHasTheStrictestKindOfItsNamesLinksAndSurroundings(t *testing.T) {
	home := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	create := func(name string) string {
		testkit.Check(t, os.MkdirAll(filepath.Dir(home+"/"+name), 0o700))
		return home + "/" + name
	}
	for name, text := range map[string]string{
		"app/plain.txt": "", "app/id_rsa": "", "app/credentials/load.go": "", "app/.claude/settings.json": "",
		"app/nested/.git/config": "[core]\nhooksPath = run\n", "other/.git/config": "[core]\nhooksPath = run\n",
	} {
		testkit.Check(t, os.WriteFile(create(name), []byte(text), 0o600))
	}
	for link, target := range map[string]string{"app/deep/.env": "../plain.txt", "app/out": "../other", "shortcut": "app"} {
		testkit.Check(t, os.Symlink(target, create(link)))
	}
	kindOf := func(config Config, name string) Kind {
		return testkit.Must(testkit.Must(New(config)).Locate(home + "/" + name)).Kind
	}
	config := Config{Project: home + "/app", Home: home, Writ: []string{home + "/app/rules"}, Guarded: []string{home + "/app/hooks.json", home + "/client"}}
	for name, want := range map[string]Kind{
		"app":                          Project,
		"app/plain.txt":                Project,
		"app/not/yet/there":            Project,
		"shortcut/plain.txt":           Project,
		"app/credentials":              Project,
		"app/credentials/load.go":      Project,
		"app/.claude/worktrees/a/x.go": Project,
		"apple/plain.txt":              Outside,
		"app/out/plain.txt":            Outside,
		"other/run/pre-push":           Outside,
		"app/hooks.json":               Guarded,
		"app/nested/run/pre-push":      Guarded,
		"client/worktrees/a":           Guarded,
		"app/id_rsa":                   Secret,
		"app/deep/.env":                Secret,
		"app/rules/worktrees/a":        Writ,
	} {
		if got := kindOf(config, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	testkit.Equal(t, "with home as the project", kindOf(Config{Project: home, Home: home}, "app/plain.txt"), Outside)
	testkit.Equal(t, "with the root guarded", kindOf(Config{Project: home + "/app", Home: home, Guarded: []string{"/"}}, "app/plain.txt"), Guarded)
}
