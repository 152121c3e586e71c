//go:build unix

package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestCommandsThatOnlyReadTheProjectAreFree(t *testing.T) {
	w := newWorld(t)
	w.expectCommands(free,
		`ls -la`, `pwd`, `cat a.txt .gitignore .env.example`, `cat code/main.go`, `cat ~/app/a.txt`, `cat `+w.project+`/src/../a.txt`, `c'a't "a".txt`,
		`grep -rn "a line" src | sort | uniq -c | head -5`, `grep -E "a$|b\.c$" a.txt`, `grep -e a a.txt`, `cat a.txt | grep a`, `cat docs/up/a.txt`,
		`cd src && cat main.go; wc -l < a.txt`, `cd src; cd ..; ls`, `ls missing 2>/dev/null || echo "--- none ---" >&2`, "ls 2>&1\npwd",
		`sed -n '1,20p' a.txt`, `nl -ba a.txt | tail -n +2`, `find . -name '*.go' -type f`, `cat a\ b`,
		`rg a`, `rg -n a . -g '*.{go,md}'`, `rg --files -g '*'`, `rg --hidden -g '!docs' a`,
	)
}

func TestAllOtherCommandsAsk(t *testing.T) {
	for kind, commands := range map[string][]string{
		"programs": {`npm test`, `./ls`, `/bin/ls`, `git status`, `git log`, `ls; rm a.txt`, `ls | sh`, `bash -c ls`, `env ls`, `command ls`, `eval ls`, `. ./a.txt`, `time ls`, `constructor`},
		"flags": {
			`sort -o b a.txt`, `sort -ob a.txt`, `sort -rob a.txt`, `sort --output=b a.txt`, `sort --out=b a.txt`, `sort --compress-program=sh a.txt`, `sort a.txt -o b`,
			`find . -delete`, `find . -exec ls \;`, `find . -fprint b`, `find -L .`, `rg --pre sh a`, `rg -z a`, `grep -f../notes.txt a.txt`, `grep --fil=../notes.txt a.txt`,
			`grep -R a src`, `wc --files0-from=a.txt`, `tail -f a.txt`, `uniq a.txt b`, `uniq - b`, `sed -i 1p a.txt`, `sed -n '1p;w b' a.txt`, `sed -n 1p -e 'w b'`, `sed -n "1p` + "\n" + `w b"`,
		},
		"expansions": {
			`cat .en*`, `cat .en?`, `cat .en[v]`, `cat .{env,x}`, `cat $HOME/notes.txt`, `cat "$F"`, `cat ${F:-.env}`, `echo $(rm a.txt)`, "echo `rm a.txt`", `echo "$(rm a.txt)"`,
			`cat <(ls)`, `echo $((1))`, `echo $[1]`, `cat $'\x2eenv'`, `cat $"x"`, `cat ~root/x`, `cat ~+/a.txt`, `cat a=~/notes.txt`, `cat @(.env)`,
		},
		"redirections": {`echo a > b`, `echo a >> a.txt`, `ls >& b`, `ls 2> b`, `cat <> b`, `> b`, `cat < .env`, `cat <&3`, "cat <<E\na\nE", `cat <<< a`, `echo a > ./1`, `echo a >| b`, `ls {fd}>/dev/null`},
		"structure":    {`X=1 ls`, `PATH=. ls`, `X=1`, `export X=1`, `ls() { pwd; }; ls`, `alias ls=rm`, `(ls)`, `{ ls; }`, `ls &`, `for f in a; do ls; done`, `[[ -v a ]]`, `coproc ls`, `cat 'a`},
		"other shells": {`cat =ls`, `grep -r a ..\ `, `ls &>/dev/null rm a.txt`, `ls |& cat`, `cat ^a`, `echo "$~x"`, `echo "$=x"`, `< a.txt`, `ls 10>/dev/null`, "ls # a \\\nrm a.txt", "echo a\r#; rm a.txt", `echo "a"#; rm a.txt`},
		"paths": {
			`cat .env`, `cat .ENV`, `cat .e"n"v`, `cat .e\nv`, `cat src/.env.local`, `cat build/server.pem`, `cat ../notes.txt`, `cat ~/.ssh/id_rsa`, `ls ..`, `cat ../app2/a`, `cat .git/config`,
			`cat .claude/settings.json`, `cat note`, `cat alias`, `cat out/../a.txt`, `cat missing/../note`, `cat loop`, `grep a -- -v`, `cat /proc/self/cwd/a.txt`, `cat /dev/stdin`,
		},
		"cd": {
			`cd .. && cat notes.txt`, `cd`, `cd -`, `cd out && ls`, `cd missing; cat ../a.txt`, `cd src | cat ../a.txt`, `ls x && cd src; cat ../a.txt`, `cd src || cd docs; ls`,
			`cd src & cat ../a.txt`, `cd docs/up && cd .. && ls`, `cd docs && cat up/note`, `"cd" src; ls`, `cd a.txt; cat ../a.txt`,
		},
		"searches": {
			`grep -r a .`, `grep -r a`, `grep -r src`, `grep -r -A 3 src`, `ls | grep -r a`, `grep -r a build`, `grep -r a docs/up`, `grep -r --include -e src`,
			`rg a build`, `rg -g '*' a`, `rg -g .env a`, `rg -g '*.env' a`, `rg -g'b*' a`, `rg -u a`, `rg -e --files build`, `ls | rg -g '*' a < /dev/null`,
		},
	} {
		t.Run(kind, func(t *testing.T) { newWorld(t).expectCommands(asks, commands...) })
	}
	newWorld(t).expectCommands(asks, "echo "+strings.Repeat("$(", 20_000), "echo "+strings.Repeat("a ", 40_000))
}

func TestWritItselfIsDenied(t *testing.T) {
	newWorld(t).expectCommands(denied,
		`writ approvals approve r`, `/usr/bin/writ stop`, `echo $(w'r'it approvals)`, `cat ~/.writ/tokens.json`, `cat out/../../.writ/tokens.json`, `cd ../.writ; ls`, `echo > rules/data.json`)
}

func TestACommandIsJudgedWhereItRuns(t *testing.T) {
	w := newWorld(t)
	w.expect(free, "codex", "Bash", object{"command": "cat ../a.txt"}, object{"cwd": w.project + "/src"})
	w.expect(asks, "codex", "Bash", object{"command": "cat a.txt"}, object{"cwd": w.home + "/other"})
	w.expect(asks, "codex", "Bash", object{"command": "ls"}, object{"cwd": w.project + "/out"})
	w.expect(free, "gemini", "run_shell_command", object{"command": "cat ../a.txt", "dir_path": "src", "is_background": false}, nil)
	w.expect(asks, "gemini", "run_shell_command", object{"command": "ls", "dir_path": "../other"}, nil)
	w.expect(asks, "claude-code", "Bash", object{"command": "ls", "dangerouslyDisableSandbox": true}, nil)
	w.expect(asks, "claude-code", "PowerShell", object{"command": "ls"}, nil)

	w.project = w.home
	w.expectCommands(asks, `cat notes.txt`)
}

func TestTheEnvironmentCanChangeWhatACommandMeans(t *testing.T) {
	w := newWorld(t)
	w.write("bin/ls", "")
	w.write("bin/head", "")
	w.write("secrets/bin/cat", "")
	w.write("../bin/pwsh", "")
	t.Setenv("PATH", w.home+"/bin:bin:secrets/bin:"+os.Getenv("PATH"))
	t.Setenv("CDPATH", w.home)
	t.Setenv("RIPGREP_CONFIG_PATH", w.home+"/rg")
	w.expectCommands(asks, `ls`, `head a.txt`, `cat a.txt`, `cd src && pwd`, `rg a`)
	w.expectCommands(free, `echo "a\"; rm a.txt; \""`)
	w.expect(asks, "codex", "Bash", object{"command": `echo "a\"; rm a.txt; \""`}, nil)
	w.expect(free, "codex", "Bash", object{"command": `sed -n '1,9p' a.txt | wc -l`}, nil)
}

func TestThePayloadHasAllOfACommand(t *testing.T) {
	w := newWorld(t)
	action, err := w.action("claude-code", w.event("claude-code", "Bash", object{"command": `cd code && A=b make -j "$(nproc)" >../note`, "description": "Build"}, nil))
	testkit.Check(t, err)
	testkit.Equal(t, "the payload", strings.ReplaceAll(action.Payload.String(), w.home, "~"),
		`{"client":"claude-code","cwd":"~/app","input":{"command":"cd code && A=b make -j \"$(nproc)\" >../note"},`+
			`"paths":[{"kind":"project","path":"~/app"},{"kind":"project","path":"~/app/src"},{"kind":"project","path":"~/app/src/\"$(nproc)\""},{"kind":"outside","path":"~/notes.txt"}],"reaches":[],`+
			`"shell":{"assignments":[{"name":"A","value":"b"}],`+
			`"commands":[{"args":["code"],"name":"cd"},{"args":["-j","\"$(nproc)\""],"name":"make"},{"args":[],"name":"nproc"}],`+
			`"redirections":[{"fd":"","op":">","target":"~/notes.txt"}]},"tool":"Bash","unknown":["the shell works out \"\\\"$(nproc)\\\"\" as it runs"]}`)
}

func TestTheStartersReadmeShowsATruePayload(t *testing.T) {
	_, example, _ := strings.Cut(string(testkit.Must(os.ReadFile("starter/policy/README.md"))), "```json")
	example, _, _ = strings.Cut(example, "```")
	w := newWorld(t)
	w.write("src/.env", hidden)
	action := testkit.Must(w.action("claude-code", w.event("claude-code", "Bash", object{"command": "grep -r key src 2>/dev/null"}, nil)))
	testkit.Equal(t, "the payload", strings.ReplaceAll(action.Payload.String(), w.project, "/app"), testkit.Must(finite.ParseObject([]byte(example))).String())
}
