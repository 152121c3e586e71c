package manual

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

func TestMain(m *testing.M) { writbin.Main(m) }

// followedElsewhere names the suite that runs a page's first task, where that needs more than a shell.
var followedElsewhere = map[string]string{"docs/clients.md": "clients", "docs/mcp.md": "test/mcp", "docs/performance.md": "test/bench"}

var (
	fence        = regexp.MustCompile("(?s)(?:([Ww]rite|Add to)\\s`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")
	otherProgram = regexp.MustCompile(`(?:^|[(|] ?)(opa|curl|jq) `)
)

func TestPagesCanBeFollowed(t *testing.T) {
	for name, page := range read(t, "README.md", "docs/*.md") {
		if followedElsewhere[name] != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if sections := strings.Split(page, "\n## "); len(sections) < 2 || !strings.Contains(sections[1], "```console") {
				t.Error("the page does not begin with a task")
			}
			r := newReader(t, page)
			for _, match := range fence.FindAllStringSubmatch(strings.ReplaceAll(page, "127.0.0.1:8282", freeAddress(t)), -1) {
				switch verb, path, language, content := match[1], match[2], match[3], match[4]; {
				case language == "console":
					for session := range strings.SplitSeq(strings.TrimPrefix(content, "$ "), "\n$ ") {
						typed, shown, _ := strings.Cut(session, "\n")
						r.follow(typed, shown)
					}
				case path != "":
					r.save(path, []byte(content), verb == "Add to")
				}
			}
		})
	}
}

// A reader has a folder with a copy of the examples, and a shell that finds writ.
type reader struct {
	*testing.T
	dir string
	env []string
}

func newReader(t *testing.T, page string) *reader {
	r := &reader{t, t.TempDir(), os.Environ()}
	testkit.Check(t, os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS(filepath.Join(root, "examples"))))
	r.env = append(r.env, "BROWSER=none", "no_proxy=127.0.0.1", "PATH="+filepath.Dir(writbin.Path(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	if strings.Contains(page, "$ go run") {
		// A workspace stands in for the download of the module.
		r.save("go.work", []byte("go "+goVersion(t)+"\nuse "+strconv.Quote(testkit.Must(filepath.Abs(root)))), false)
		return r
	}
	home := t.TempDir()
	r.env = append(r.env, "HOME="+home, "CLAUDE_CONFIG_DIR=")
	// A page that fails half way may leave a background service.
	t.Cleanup(func() { _ = exec.Command(writbin.Path(t), "stop", "--dir", filepath.Join(home, ".writ")).Run() })
	return r
}

func goVersion(t *testing.T) string {
	return regexp.MustCompile(`(?m)^go (.*)`).FindStringSubmatch(read(t, "go.mod")["go.mod"])[1]
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (r *reader) save(path string, content []byte, adding bool) {
	path = filepath.Join(r.dir, path)
	if strings.HasSuffix(path, ".sh") {
		r.needPrograms(string(content))
	}
	if adding {
		var members, added map[string]jsontext.Value
		existing, err := os.ReadFile(path)
		testkit.Check(r, errors.Join(err, json.Unmarshal(existing, &members), json.Unmarshal(content, &added)))
		maps.Copy(members, added)
		content = testkit.Must(json.Marshal(members))
	}
	testkit.Check(r, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
}

func (r *reader) needPrograms(script string) {
	testkit.NeedProgram(r, "sh")
	for _, match := range otherProgram.FindAllStringSubmatch(script, -1) {
		testkit.NeedProgram(r, match[1])
	}
}

func (r *reader) follow(typed, shown string) {
	r.needPrograms(typed)
	want := regexp.MustCompile(`(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*") + `\s*\z`)
	if typed, isServer := strings.CutSuffix(typed, "  # in a terminal of its own"); isServer {
		r.start(typed, want)
		return
	}
	typed, status, _ := strings.Cut(typed, "  # exits ")
	shell := r.shell(typed)
	got, err := shell.CombinedOutput()
	if strconv.Itoa(shell.ProcessState.ExitCode()) != cmp.Or(status, "0") || !want.Match(got) {
		r.Fatalf("$ %s\n%s(%v)\nthe page shows:\n%s", typed, got, err, shown)
	}
}

func (r *reader) shell(typed string) *exec.Cmd {
	shell := exec.CommandContext(r.Context(), "sh", "-c", typed)
	shell.Dir, shell.Env = r.dir, slices.Clone(r.env)
	return shell
}

// start returns once a server has printed what the page shows. The server ends with the test.
func (r *reader) start(typed string, want *regexp.Regexp) {
	shell := r.shell("exec env " + typed)
	output := testkit.Must(shell.StdoutPipe())
	shell.Stderr = shell.Stdout
	testkit.Check(r, shell.Start())
	r.Cleanup(func() { _ = shell.Wait() })
	defer time.AfterFunc(time.Minute, func() { _ = shell.Process.Kill() }).Stop()
	var got strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if got.WriteString(lines.Text() + "\n"); want.MatchString(got.String()) {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return
		}
	}
	r.Fatalf("$ %s\n%sdoes not match %s", typed, &got, want)
}
