package hook

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/writ/writ/internal/hook/shell"
	"github.com/writ/writ/internal/hook/workspace"
)

// shellTool describes a tool that runs a shell command, in the folder that a field may name.
func shellTool(folderField string) func(*payloadBuilder) {
	return func(b *payloadBuilder) {
		text := b.required("command")
		script := shell.Parse(text, b.home)
		b.Shell, b.Unknown = &script, append(b.Unknown, script.Unknown...)
		if folder := b.optional(folderField); folder != "" {
			b.addToolPath(folder)
			b.Cwd = path.Clean(workspace.Join(b.Cwd, folder))
		}
		b.addPath(b.Cwd)
		if b.client.picksShell && !shell.SameInPowerShell(text) {
			if _, err := exec.LookPath("pwsh"); err == nil {
				b.addUnknown("the client may run this in PowerShell, which would read it otherwise")
			}
		}
		b.addScript(&script)
	}
}

// unparsedShellTool describes a tool that runs commands in a way of its own.
func unparsedShellTool(b *payloadBuilder) {
	b.Shell = &shell.Script{}
	b.addPath(b.Cwd)
	b.addUnknown("the commands of %s are not parsed", b.Tool)
}

// addScript adds each word that may be a path, taken from the folder that its command runs in.
func (b *payloadBuilder) addScript(script *shell.Script) {
	folders := []string{b.Cwd}
	for i, command := range script.Commands {
		folder := folders[i]
		if command.ChangesDir {
			folder = b.followCd(folder, command.Args[0])
		} else {
			b.checkProgram(folder, command.Name)
			b.addArguments(folder, command)
		}
		folders = append(folders, folder)
	}
	for i, redirection := range script.Redirections {
		if !redirection.File {
			continue
		}
		if located := b.addPath(workspace.Join(folders[redirection.After], redirection.Target)); located.Path != "" {
			script.Redirections[i].Target = located.Path
		}
	}
}

// followCd returns the folder after a cd. The shell resolves ".." in the text, starting from its folder with or without
// links resolved, so the result is certain only if all readings agree.
func (b *payloadBuilder) followCd(from, target string) string {
	located, to := b.addPath(workspace.Join(from, target)), path.Clean(workspace.Join(from, target))
	here := b.addPath(from)
	_, err := os.Stat(workspace.Join(from, target) + "/.")
	switch {
	case err != nil, target == "", strings.HasPrefix(target, "-"), strings.HasPrefix(target, "+"):
		b.addUnknown("cd may not enter %.200q", target)
	case b.addPath(to).Path != located.Path, b.addPath(path.Clean(workspace.Join(here.Path, target))).Path != located.Path:
		b.addUnknown("%.200q has two readings, since .. follows a link", target)
	case os.Getenv("CDPATH") != "" && !path.IsAbs(target):
		b.addUnknown("CDPATH may lead cd elsewhere than %.200q", target)
	}
	return to
}

// checkProgram adds a program that is given by its path, and notices when PATH could lead a bare name to the project's
// own code.
func (b *payloadBuilder) checkProgram(folder, name string) {
	if strings.Contains(name, "/") {
		b.addPath(workspace.Join(folder, name))
		return
	}
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		program := workspace.Join(workspace.Join(folder, entry), name)
		if info, err := os.Stat(program); err != nil || info.IsDir() {
			continue
		}
		if located, err := b.workspace.Locate(program); err != nil || b.workspace.Contains(located.Path) {
			b.addUnknown("%.200q may be the project's own program, %.200q", name, program)
		}
	}
}

func (b *payloadBuilder) addArguments(folder string, command shell.Command) {
	search, searches := command.Search()
	how := workspace.Search{Ignores: search.Ignores, Globs: search.Globs}
	for _, arg := range command.Args {
		name := workspace.Join(folder, arg)
		// What looks like a flag is a file after "--", or to a program that reads no flag after its first file.
		if strings.HasPrefix(arg, "-") {
			if _, err := os.Lstat(workspace.Join(folder, strings.SplitN(arg, "/", 2)[0])); err != nil {
				continue
			}
		}
		if located := b.addPath(name); searches && arg != "" {
			b.addSearch(located, how)
		}
	}
	if search.Here {
		b.addSearch(b.addPath(folder), how)
	}
}
