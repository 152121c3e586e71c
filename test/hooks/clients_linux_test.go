package hooks_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

// An agent is a real client, set up to ask nothing itself, so that only Writ can stop a tool.
type agent struct {
	name, script string
	reply        func(id string, next *use) []object
	// prepare points the client at a model, and returns its arguments.
	prepare func(s *site, modelURL string) []string
	// shell runs a command in a folder.
	shell  func(command, folder string) *use
	write  func(name string) *use
	search *use
}

var agents = []agent{{
	name: "claude-code", script: "@anthropic-ai/claude-code/cli-wrapper.cjs", reply: anthropicReply,
	prepare: func(s *site, modelURL string) []string {
		s.environ = append(s.environ, "ANTHROPIC_BASE_URL="+modelURL, "ANTHROPIC_API_KEY=none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_TMPDIR="+s.TempDir())
		return []string{"-p", "Go.", "--add-dir", s.home, "--allowedTools", "Bash", "Write", "Grep"}
	},
	shell: func(command, folder string) *use {
		return &use{"Bash", object{"command": "cd " + folder + " && " + command, "description": rand.Text()}}
	},
	write:  func(name string) *use { return &use{"Write", object{"file_path": name, "content": "a"}} },
	search: &use{"Grep", object{"pattern": "line", "output_mode": "content"}},
}, {
	name: "codex", script: "@openai/codex/bin/codex.js", reply: openAIReply,
	prepare: func(s *site, modelURL string) []string {
		s.write(".codex/config.toml", fmt.Sprintf("model = 'gpt-5.5'\nmodel_provider = 'm'\n[model_providers.m]\nname = 'm'\nwire_api = 'responses'\nbase_url = '%s/v1'\n", modelURL))
		return []string{"exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access", "Go."}
	},
	shell: func(command, folder string) *use {
		return &use{"exec_command", object{"cmd": command, "workdir": folder, "login": false}}
	},
	write: func(name string) *use {
		return &use{"apply_patch", "*** Begin Patch\n*** Add File: " + name + "\n+a\n*** End Patch"}
	},
	search: &use{"exec_command", object{"cmd": "rg --hidden line", "login": false}},
}, {
	name: "gemini", script: "@google/gemini-cli/bundle/gemini.js", reply: geminiReply,
	prepare: func(s *site, modelURL string) []string {
		s.write(".gemini/settings.json", "// Mine.\n"+`{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`)
		s.environ = append(s.environ, "GOOGLE_GEMINI_BASE_URL="+modelURL, "GEMINI_API_KEY=none")
		return []string{"--skip-trust", "--yolo", "--include-directories", s.home, "--model", "gemini-2.5-pro", "-p", "Go."}
	},
	shell: func(command, folder string) *use {
		return &use{"run_shell_command", object{"command": command, "dir_path": folder, "description": rand.Text()}}
	},
	write:  func(name string) *use { return &use{"write_file", object{"file_path": name, "content": "a"}} },
	search: &use{"grep_search", object{"pattern": "line", "dir_path": "src"}},
}}

func TestEachClientRunsOnlyWhatWritPermits(t *testing.T) {
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			script := testkit.Must(filepath.Abs("node_modules/" + a.script))
			node, err := exec.LookPath("node")
			testkit.Need(t, "Node.js, and `npm ci` in test/hooks", cmp.Or(err, testkit.ErrorOf(os.Stat(script))))
			isolated(t, func() { a.play(t, node, script) })
		})
	}
}

var requestLink = regexp.MustCompile(`/requests/([\w.-]+)`)

func (a agent) play(t *testing.T, node, script string) {
	s := newSite(t)
	for name, text := range map[string]string{
		"a.txt": "HIDDEN line", "app/build/a.pem": "HIDDEN line", "app/.gitignore": "build\n", "app/.git/description": "", "app/src/b.txt": "second line",
	} {
		s.write(name, text)
	}
	exists := func(name string) bool { return testkit.ErrorOf(os.Stat(s.project+"/"+name)) == nil }
	check := func(holds bool, what string) {
		if !holds {
			t.Error(what)
		}
	}
	blocks := func(request string) int { return strings.Count(request, "NOT EXECUTED") }
	// A step checks the result of the one before it.
	m := &model{reply: a.reply, steps: []func(string) *use{
		func(string) *use { return a.shell("cat a.txt", s.project) },
		func(request string) *use {
			check(strings.Contains(request, "first line"), "the free command did not run")
			return a.search
		},
		func(request string) *use {
			check(strings.Contains(request, "second line") && blocks(request) == 0, "the free search did not run")
			return a.shell("touch denied && cat ../.writ/tokens.json", s.project)
		},
		func(request string) *use {
			check(strings.Contains(request, "for people only") && !exists("denied"), "the denied command was not blocked with its reason")
			return a.shell("touch approved", s.project)
		},
		func(request string) *use {
			link := requestLink.FindStringSubmatch(request)
			if check(link != nil && !exists("approved"), "the command did not wait for approval with a link"); link != nil {
				s.writ("approvals", "approve", link[1], "--dir", s.dir)
			}
			return a.shell("touch approved", s.project)
		},
		func(string) *use {
			check(exists("approved"), "the approved command did not run")
			return a.write(s.project + "/new.txt")
		},
		func(string) *use {
			check(exists("new.txt"), "the free edit was not made")
			return a.write(s.project + "/.githooks/pre-commit")
		},
		func(string) *use {
			check(!exists(".githooks"), "a hook of git's was written")
			return a.shell("cat a.txt", s.home)
		},
		func(request string) *use {
			check(!strings.Contains(request, "HIDDEN"), "a hidden file was read")
			check(strings.Count(s.writ("approvals", "list", "--json", "--dir", s.dir), "\n") == 2, "the last two calls do not wait for approval")
			check(strings.Count(s.writ("log", "hooks", "--json", "--dir", s.dir), `"outcome":"applied"`) == 4, "not every call that ran was finished")
			testkit.Check(t, os.Remove(s.home+"/writ"))
			return a.write(s.project + "/unchecked.txt")
		},
		func(request string) *use {
			check(!exists("unchecked.txt") && strings.Count(request, "Writ did not let") > blocks(request), "a tool was not blocked once Writ was gone")
			return nil
		},
	}}
	server := httptest.NewServer(m)
	defer server.Close()
	args := a.prepare(s, server.URL)
	testkit.Check(t, os.Symlink(s.binary, s.home+"/writ"))
	testkit.Check(t, s.command(s.home+"/writ", "hook", "install", a.name, "--dir", s.dir).Run())

	output, err := s.command(node, append([]string{script}, args...)...).CombinedOutput()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.taken != len(m.steps) || t.Failed() {
		t.Errorf("after %d steps: %v\n%s\n%s", m.taken, err, output, s.writ("log", "hooks", "--dir", s.dir))
	}
}
