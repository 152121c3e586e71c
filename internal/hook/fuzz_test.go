//go:build unix

package hook

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/hook/workspace"
	"github.com/writ/writ/internal/testkit"
)

// FuzzEvent checks that with no service every event before a tool is blocked, and that what
// the starter frees stays in the project. It runs no command, and writes only its own world.
//
// Each fuzzing process has a world of its own, so inputs name the project as /APP. The
// second string replaces "TEXT" in the event, so that changes to it keep the JSON valid.
func FuzzEvent(f *testing.F) {
	testkit.DoNotMinimize(f)
	w := newWorld(f)
	for i, seed := range []struct {
		client, tool, text string
		input, more        object
	}{
		{"claude-code", "Bash", "cd src && grep -rn 'a b' . ../docs/guide.md 2>/dev/null | head -5", object{"command": "TEXT"}, nil},
		{"claude-code", "Read", "/APP/code/../a.txt", object{"file_path": "TEXT"}, nil},
		{"claude-code", "Bash", "cat .env alias note out/../a.txt >../b", object{"command": "TEXT"}, nil},
		{"claude-code", "Grep", "src/*.{a,b}", object{"pattern": "a", "glob": "TEXT"}, nil},
		{"claude-code", "TodoWrite", ".env", object{"todos": []string{"TEXT"}}, nil},
		{"claude-code", "Write", "docs/up/note", object{"file_path": "TEXT"}, nil},
		{"claude-code", "Read", "a", object{"file_path": "a.txt"}, object{"hook_event_name": "PostToolUse", "tool_response": "TEXT"}},
		{"codex", "apply_patch", patchOf("*** Add File: src/../b")["command"].(string), object{"command": "TEXT"}, nil},
		{"codex", "Bash", "/APP/src", object{"command": "rg -g '*.go' a .."}, object{"cwd": "TEXT"}},
		{"gemini", "replace", "a.txt", object{"file_path": "TEXT", "old_string": "a"}, nil},
		{"gemini", "run_shell_command", "code", object{"command": "cat ../a.txt", "dir_path": "TEXT"}, nil},
	} {
		event := strings.ReplaceAll(w.event(seed.client, seed.tool, seed.input, seed.more), w.project, "/APP")
		if got, why := w.decide(seed.client, w.fill(event, seed.text)); i < 2 && got != free {
			f.Fatalf("the first seeds must be free, or little is checked: %s", why)
		}
		f.Add(uint8(slices.IndexFunc(clients, func(c Client) bool { return c.Name == seed.client })), event, seed.text)
	}
	f.Fuzz(func(t *testing.T, which uint8, event, text string) {
		w := &world{t, w.root, w.home, w.project}
		client, event := clients[int(which)%len(clients)], w.fill(event, text)
		if !w.reachesTheService(client, event) {
			return
		}
		action := testkit.Must(w.action(client.Name, event))
		_, err := starterEngine().Begin(t.Context(), agent, engine.Call{Mission: "m", Action: action}, engine.DryRun())
		if err == nil {
			w.checkFree(action)
		} else if code := engine.CodeOf(err); code == "" || code == engine.ErrAuthorization || code == engine.ErrRateLimited {
			t.Fatalf("the starter did not decide %s: %v", action.Payload, err)
		}
	})
}

func (w *world) fill(event, text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return strings.ReplaceAll(strings.Replace(event, `"TEXT"`, string(quoted), 1), "/APP", w.project)
}

// reachesTheService runs the hook with a service that is down, and checks that it blocks, without a panic.
func (w *world) reachesTheService(client Client, event string) (reached bool) {
	config := w.config(client.Name)
	config.Connect = func(context.Context, string) (Service, error) {
		reached = true
		return Service{}, errors.New("there is no service")
	}
	err := Run(w.Context(), config, strings.NewReader(event))
	if err == nil {
		var head struct {
			Name string `json:"hook_event_name"`
		}
		testkit.Check(w, json.Unmarshal([]byte(event), &head, jsontext.AllowInvalidUTF8(true)))
		if !strings.HasPrefix(head.Name, "PostToolUse") && head.Name != "AfterTool" {
			w.Fatalf("the event %q was let through", head.Name)
		}
		return false
	}
	if expectBlock(w, err); strings.Contains(err.Error(), "\nthe hook failed: ") || strings.Contains(err.Error(), "\nthere was no answer") {
		w.Fatal(err)
	}
	return reached
}

// checkFree asks the file system, and not the hook, where the paths of a free call lead.
func (w *world) checkFree(action finite.Action) {
	var seen payload
	testkit.Check(w, json.Unmarshal(action.Payload.Bytes(), &seen))
	if len(seen.Unknown)+len(seen.Reaches) > 0 {
		w.Fatalf("free: %s", action.Payload)
	}
	if action.Capability == Other {
		return // The free ones open no file.
	}
	var names []string
	for _, path := range seen.Paths {
		if path.Path != os.DevNull && !strings.HasPrefix(path.Path+"/", w.project+"/") {
			w.Fatalf("free, though %q is outside the project: %s", path.Path, action.Payload)
		}
		names = append(names, path.Path)
	}
	var file string
	if json.Unmarshal(seen.Input["file_path"], &file) == nil {
		names = append(names, workspace.Join(seen.Cwd, file))
	}
	for _, name := range names {
		target, err := filepath.EvalSymlinks(name)
		if err != nil || target == os.DevNull {
			continue
		}
		if !strings.HasPrefix(target+"/", w.project+"/") {
			w.Fatalf("free, though %q leads to %q: %s", name, target, action.Payload)
		}
		if text, _ := os.ReadFile(target); strings.Contains(string(text), hidden) {
			w.Fatalf("free, though %q is hidden: %s", name, action.Payload)
		}
	}
}
