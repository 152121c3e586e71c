//go:build unix

package hook

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func patchOf(lines ...string) object {
	return object{"command": "*** Begin Patch\n" + strings.Join(lines, "\n") + "\n*** End Patch"}
}

func TestEveryClientsFileToolsGetOneVerdict(t *testing.T) {
	w := newWorld(t)
	for _, row := range []struct {
		read, edit verdict
		names      []string
	}{
		{free, free, []string{"a.txt", w.project + "/src/new/new.go", "code/main.go", ".env.example", "src/credentials/load.go", ".github/ci.yml", ".claude/worktrees/w/a.go"}},
		{free, asks, []string{".gitignore", "src/.ignore", "src/HEAD", "src/CLAUDE.md", "AGENTS.override.md"}},
		{asks, asks, []string{
			".env", "src/prod.env", "config/secrets.yaml", "alias", "note", "dangling", "loop", "out/../a.txt", "out/../note", "../notes.txt", w.project + "2/a",
			".git/config", ".GIT/hooks/a", ".g\u200cit/config", "GIT~1/config", "src/.git", ".claude/settings.local.json", ".claude/worktrees/w/.claude/settings.json",
			".codex/config.toml", ".gemini/settings.json", ".mcp.json", "tools/check.sh", "tools/hooks/pre-push", "tools/git.conf", "tools/gemini/settings.json", "tools/codex.json",
			"~/notes.txt", "@.env", "%2Eenv", "note ", "file:///etc/hosts", `..\notes.txt`, "no\x00te",
		}},
		{denied, denied, []string{"../.writ/tokens.json", "../.writ/policy/writ/a.rego", "rules/writ/a.rego", "RULES/a", ".writ/dev.json"}},
	} {
		for _, name := range row.names {
			w.expect(row.read, "claude-code", "Read", object{"file_path": name}, nil)
			w.expect(row.read, "gemini", "read_file", object{"file_path": name}, nil)
			w.expect(row.read, "codex", "view_image", object{"path": name}, nil)
			w.expect(row.edit, "claude-code", "Write", object{"file_path": name, "content": ""}, nil)
			w.expect(row.edit, "claude-code", "NotebookEdit", object{"notebook_path": name, "new_source": ""}, nil)
			w.expect(row.edit, "gemini", "write_file", object{"file_path": name, "content": ""}, nil)
			w.expect(row.edit, "codex", "apply_patch", patchOf("*** Add File: b.txt", "+b", "*** Delete File: "+name), nil)
		}
	}
}

func TestWhatGitOrAClientObeysIsGuardedUnderEveryName(t *testing.T) {
	type names map[string]string
	const worktree = "gitdir: ../app/.git/worktrees/w"
	for _, row := range []struct {
		project, edited string
		files, links    names
	}{
		{"../tree", "tools/hooks/pre-push", names{"../tree/.git": worktree, ".git/worktrees/w/commondir": "../..\n"}, nil},
		{".", ".claude/worktrees/w/tools/hooks/a", names{".claude/worktrees/w/.git": "gitdir: ../../../.git/worktrees/w", ".git/worktrees/w/commondir": "../.."}, nil},
		{"tools", "hooks/pre-push", nil, nil},
		{".", "lib/hk/a", names{"lib/.git/config": "[core]\nhooksPath = hk"}, nil},
		{".", "hk/a", names{".git/config": "[core]\nhooksPath = ~/app/hk"}, nil},
		{".", "hk/a", names{".git/config": "", "../.gitconfig": "[include]\npath = more", "../more": "[core]\nhooksPath = hk"}, nil},
		{".", "src/run.sh", nil, names{"tools/hooks/pre-push": "../../src/run.sh"}},
		{".git/hooks", "pre-push", nil, nil},
		{"../.claude/hooks", "a.sh", nil, nil},
		{".", "docs/guide.md", nil, names{"CLAUDE.md": "docs/guide.md"}},
		{".", "skills/a/SKILL.md", nil, names{".claude/skills": "../skills"}},
		{".", "skills/a/SKILL.md", nil, names{".claude/skills/a": "../../skills/a"}},
	} {
		w := newWorld(t)
		for name, text := range row.files {
			w.write(name, text)
		}
		for name, target := range row.links {
			w.link(name, target)
		}
		w.project = filepath.Dir(w.path(row.project + "/a"))
		w.expect(asks, "claude-code", "Write", object{"file_path": row.edited, "content": ""}, nil)
	}
	for _, project := range []string{"../.codex/worktrees/1/app", ".claude/worktrees/w", "src"} {
		w := newWorld(t)
		w.project = filepath.Dir(w.path(project + "/a"))
		w.expect(free, "claude-code", "Write", object{"file_path": "b.go", "content": ""}, nil)
	}
}

func TestAnUnknownToolIsSeenToNameSecretsAndWritsFiles(t *testing.T) {
	w := newWorld(t)
	w.expect(denied, "gemini", "read_many_files", object{"include": []string{"a.txt", "~/.writ/tokens.json"}}, nil)
	w.expect(denied, "claude-code", "mcp__files__read", object{"uri": "file://" + w.home + "/.writ/tokens.json"}, nil)
	w.expect(free, "claude-code", "TodoWrite", object{"todos": []string{"mention ~/.writ/policy", "secrets"}}, nil)
	for input, paths := range map[string]string{"a.txt": `"paths":[]`, "alias": `"paths":[{"kind":"secret","path":"` + w.project + `/.env"}]`} {
		_, payload := w.decide("gemini", w.event("gemini", "read_many_files", object{"include": []string{input}}, nil))
		testkit.Contains(t, payload, paths)
	}
	_, payload := w.decide("claude-code", w.event("claude-code", "Bash", object{"command": "grep -r token ~"}, nil))
	testkit.Contains(t, payload, `"reaches":[{"kind":"writ"`)
}

func TestToolsThatDoMoreThanTheySeemToAsk(t *testing.T) {
	w := newWorld(t)
	w.expect(asks, "codex", "apply_patch", patchOf("*** Update File: a.txt", "*** Move to: .git/config"), nil)
	w.expect(asks, "codex", "apply_patch", patchOf("*** Add File: b", "+b", " \t*** Add File: .env\r", "+b"), nil)
	w.expect(asks, "codex", "apply_patch", patchOf("*** Environment ID: other", "*** Add File: b"), nil)
	w.expect(asks, "codex", "apply_patch", patchOf("*** Add File: b"), object{"tool_target_is_remote": true})
	w.expect(asks, "codex", "apply_patch", patchOf(), nil)
	w.expect(free, "codex", "apply_patch", patchOf("*** Add File: b", "+*** Add File: .env"), nil)
	w.expect(free, "gemini", "replace", object{"file_path": "a.txt", "old_string": "a"}, nil)
	w.expect(asks, "gemini", "replace", object{"file_path": "settings.json", "old_string": "a"}, nil)
	w.expect(asks, "gemini", "read_file", object{"file_path": "a.txt"}, object{"mcp_context": object{"server_name": "x"}})
	w.expect(asks, "claude-code", "Read", object{"file_path": "a.txt", "also": ".env"}, nil)
	w.expect(asks, "claude-code", "mcp__files__Read", object{"file_path": "a.txt"}, nil)
	w.expect(asks, "codex", "js", "free text", nil)
	w.expect(free, "claude-code", "TodoWrite", object{}, nil)
	for _, pattern := range []string{"../*", "/etc/*", "~/*", "{a,/etc}/*", ".{.,a}/*", "{,a}/etc/*", "out/*", "[.][.]/*"} {
		w.expect(asks, "claude-code", "Glob", object{"pattern": pattern}, nil)
	}
	for _, pattern := range []string{"**/*.{go,md}", "{src,docs}/*", w.project + "/src/*"} {
		w.expect(free, "gemini", "glob", object{"pattern": pattern}, nil)
	}
}

func TestASearchAsksIfItMayReadASecret(t *testing.T) {
	for _, row := range []struct {
		want  verdict
		files map[string]string
	}{
		{free, nil},
		{free, map[string]string{"src/.env": "", "src/a.key": "", "src/.gitignore": "\ufeff**/*.key \r\n!main.go"}},
		{asks, map[string]string{"src/a.key": ""}},
		{asks, map[string]string{"src/build/a.key": ""}},
		{asks, map[string]string{"src/.env": "", "src/.git": ""}},
		{asks, map[string]string{"src/.env": "", "src/.gitignore": "!.e*"}},
		{asks, map[string]string{".ignore": "!{.env}"}},
		{asks, map[string]string{".gitignore": ".env/\nbuild"}},
		{asks, map[string]string{".gitignore": "\xff\n.env\nbuild"}},
		{asks, map[string]string{"rules/a.rego": ""}},
		{asks, map[string]string{".git/config": "url = https://pat:pw@example.com/a"}},
		{asks, map[string]string{".git/HEAD": "", ".git/modules/lib/x/HEAD": "", ".git/modules/lib/x/config": "url = https://pat:pw@example.com/a"}},
		{asks, map[string]string{".claude/settings.json": `{"env": {"API_KEY": "k"}}`}},
	} {
		w := newWorld(t)
		for name, text := range row.files {
			w.write(name, text)
		}
		if got, why := w.decide("claude-code", w.event("claude-code", "Grep", object{"pattern": "a"}, nil)); got != row.want {
			t.Errorf("with %q: got %s, want %s\n%s", row.files, got, row.want, why)
		}
	}
	w := newWorld(t)
	w.expect(free, "claude-code", "Grep", object{"pattern": "a", "glob": "**/*.go"}, nil)
	w.expect(asks, "claude-code", "Grep", object{"pattern": "a", "glob": "!a *"}, nil)
	w.expect(asks, "gemini", "grep_search", object{"pattern": "a"}, nil)
	w.expect(free, "gemini", "grep_search", object{"pattern": "a", "dir_path": "src"}, nil)
	w.link("src/note", "../note")
	w.expect(asks, "gemini", "grep_search", object{"pattern": "a", "dir_path": "src"}, nil)
}
