// Package hook puts a coding agent's tools behind Writ. The agent's client runs a hook before and after each tool; the
// first begins a call, and the second finishes it.
//
// [Client.Install] adds the hooks to a client's settings, and [Run] handles one event. starter/policy/README.md
// describes the payload that a policy gets.
package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/writ/writ/internal/hook/settings"
)

// The one resource of a hook's calls, and their capabilities.
const (
	Resource = "workspace"

	Shell = "shell"
	Read  = "read"
	Edit  = "edit"
	Other = "tool"
)

// Capabilities lists the capabilities of a hook's calls.
func Capabilities() []string { return []string{Shell, Read, Edit, Other} }

// A Client is one coding agent's contract with its hooks. All of them block a tool if the
// hook exits with 2 and writes a reason, and go on to their own checks if it exits with 0.
type Client struct {
	Name string
	// AfterInstall is what the person must still do, if anything.
	AfterInstall string

	// before, after and afterFailure are the client's names for the events. Not all have the last.
	before, after, afterFailure string
	// projectVariable names the folder where the session began. Without one, the hook is run there.
	projectVariable string
	// The settings file is in folder, under the home folder. The environment variable homeVariable can replace the home
	// folder, and folderVariable the whole folder.
	folder, folderVariable, homeVariable, settingsFile string
	dialect                                            settings.Dialect
	timeoutUnit                                        time.Duration
	// hookName is what the client shows in place of the command.
	hookName string
	// canBlockOnFailure says that a hook's settings can make its time-out a block.
	canBlockOnFailure bool
	// picksShell says that the model may pick any installed shell, and the hook is not told.
	picksShell bool
	tools      map[string]tool
}

// A tool is one whose input the hook understands.
type tool struct {
	capability string
	// fill adds to the payload what the tool's input shows.
	fill func(*payloadBuilder)
	// fields lists, with spaces between, the input fields that are understood. Those in ignored change nothing that matters,
	// and are dropped.
	fields, ignored string
}

var clients = []Client{{
	Name:   "claude-code",
	before: "PreToolUse", after: "PostToolUse", afterFailure: "PostToolUseFailure", projectVariable: "CLAUDE_PROJECT_DIR",
	folder: ".claude", folderVariable: "CLAUDE_CONFIG_DIR", settingsFile: "settings.json", timeoutUnit: time.Second, canBlockOnFailure: true,
	dialect: settings.Dialect{ByteOrderMark: true, Switch: "/disableAllHooks", Off: "true"},
	tools: map[string]tool{
		"Bash":         {Shell, shellTool(""), "command run_in_background", "description timeout"},
		"Monitor":      {Shell, unparsedShellTool, "command", "description timeout_ms"},
		"PowerShell":   {Shell, unparsedShellTool, "command run_in_background", "description timeout"},
		"Read":         {Read, fileTool("file_path"), "file_path offset limit pages allow_large", ""},
		"Glob":         {Read, listingTool("path", "pattern"), "path pattern", ""},
		"Grep":         {Read, searchTool("path", "glob", true), "path glob pattern output_mode -A -B -C -i -n -o context type head_limit offset multiline", ""},
		"Write":        {Edit, fileTool("file_path"), "file_path content", ""},
		"Edit":         {Edit, fileTool("file_path"), "file_path old_string new_string replace_all", ""},
		"MultiEdit":    {Edit, fileTool("file_path"), "file_path edits", ""},
		"NotebookEdit": {Edit, fileTool("notebook_path"), "notebook_path cell_id cell_type edit_mode new_source", ""},
	},
}, {
	Name:         "codex",
	AfterInstall: "Codex skips a hook until you trust it: start codex, and trust both of Writ's under /hooks.",
	before:       "PreToolUse", after: "PostToolUse",
	folder: ".codex", folderVariable: "CODEX_HOME", settingsFile: "hooks.json", timeoutUnit: time.Second, canBlockOnFailure: true, picksShell: true,
	tools: map[string]tool{
		"Bash":        {Shell, shellTool(""), "command", "description"},
		"view_image":  {Read, fileTool("path"), "path detail", ""},
		"apply_patch": {Edit, patchTool, "command", ""},
	},
}, {
	Name:   "gemini",
	before: "BeforeTool", after: "AfterTool", projectVariable: "GEMINI_PROJECT_DIR",
	folder: ".gemini", homeVariable: "GEMINI_CLI_HOME", settingsFile: "settings.json", timeoutUnit: time.Millisecond, hookName: "writ",
	dialect: settings.Dialect{Comments: true, Switch: "/hooksConfig/enabled", Off: "false", Disabled: "/hooksConfig/disabled"},
	tools: map[string]tool{
		"run_shell_command": {Shell, shellTool("dir_path"), "command dir_path is_background", "description delay_ms wait_for_previous"},
		"read_file":         {Read, fileTool("file_path"), "file_path start_line end_line", "wait_for_previous"},
		"list_directory":    {Read, listingTool("dir_path", ""), "dir_path ignore file_filtering_options", "wait_for_previous"},
		"glob":              {Read, listingTool("dir_path", "pattern"), "dir_path pattern case_sensitive respect_git_ignore respect_gemini_ignore", "wait_for_previous"},
		// Where it lacks ripgrep it may fall back on a grep that reads ignored files.
		"grep_search": {Read, searchTool("dir_path", "include_pattern", false),
			"dir_path include_pattern pattern exclude_pattern names_only max_matches_per_file total_max_matches case_sensitive fixed_strings context after before", "wait_for_previous"},
		"write_file": {Edit, fileTool("file_path"), "file_path content", "wait_for_previous"},
		"replace":    {Edit, replaceTool, "file_path instruction old_string new_string allow_multiple", "wait_for_previous"},
	},
}}

// ClientNamed finds a client by its name on the command line.
func ClientNamed(name string) (Client, error) {
	for _, client := range clients {
		if client.Name == name {
			return client, nil
		}
	}
	return Client{}, fmt.Errorf("there are no hooks for %q; the clients are claude-code, codex and gemini", name)
}

// SettingsFile returns the file that has the user's hooks for all projects.
func (c Client) SettingsFile() (string, error) {
	folder := os.Getenv(c.folderVariable)
	if folder == "" {
		home, err := os.UserHomeDir()
		if home = cmp.Or(os.Getenv(c.homeVariable), home); home == "" {
			return "", fmt.Errorf("finding the settings of %s: %w", c.Name, err)
		}
		folder = filepath.Join(home, c.folder)
	}
	return filepath.Abs(filepath.Join(folder, c.settingsFile))
}

// project returns the folder where the session began. For Codex that is the hook's own, since the model chooses the one
// in the event.
func (c Client) project(e event) (string, error) {
	if c.projectVariable == "" {
		return os.Getwd()
	}
	return filepath.Abs(cmp.Or(os.Getenv(c.projectVariable), e.Cwd))
}
