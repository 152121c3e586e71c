package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var (
	guardedNames  = strings.Fields(`.agents .claude .claude.json .codex .gemini .git .gitconfig .githooks .husky .mcp.json`)
	secretFolders = strings.Fields(`.aws .azure .docker .env .gnupg .kube .secrets .ssh secrets`)
	secretFiles   = strings.Fields(`.dev.vars .envrc .git-credentials .htpasswd .netrc .npmrc .pgpass .pypirc credentials id_dsa id_ecdsa id_ed25519 id_rsa`)
	secretEndings = strings.Fields(`.env .jks .kdbx .key .keystore .p12 .p8 .pem .pfx .ppk .tfstate .tfvars`)
	secretStems   = strings.Fields(`.credentials credentials secret secrets service-account terraform.tfstate`)
	dataEndings   = strings.Fields(`.backup .ini .json .toml .txt .yaml .yml`)
	envTemplates  = strings.Fields(`.env.dist .env.example .env.sample .env.template`)
	// Ignore files decide what a search reads. With a file named HEAD, git takes a folder for a
	// repository and obeys the config beside it. Instructions can make a client load any file, with no hook.
	setupFiles = strings.Fields(`.geminiignore .gitattributes .gitignore .gitmodules .ignore .rgignore head agents.md agents.override.md claude.md claude.local.md gemini.md`)
	// Windows drives, which WSL mounts, give .git the second name GIT~1.
	shortName = regexp.MustCompile(`^[^.]{1,6}~[0-9](\.[^.]{0,3})?$`)
)

// kindOfName says what a name alone shows of a file or folder in the project.
func kindOfName(name string, folder bool) Kind {
	name = strings.TrimRight(foldName(name), ". ")
	ending := path.Ext(name)
	switch {
	case name == ".writ":
		return Writ
	case slices.Contains(secretFolders, name):
		return Secret
	case slices.Contains(guardedNames, name), strings.Contains(name, "~") && shortName.MatchString(name):
		return Guarded
	case folder, slices.Contains(envTemplates, name):
		return Project
	case slices.Contains(secretFiles, name), slices.Contains(secretEndings, ending),
		slices.Contains(secretStems, strings.TrimSuffix(name, ending)) && slices.Contains(dataEndings, ending),
		strings.HasPrefix(name, ".env") && strings.ContainsAny(name[4:5], ".-_~"):
		return Secret
	case slices.Contains(setupFiles, name):
		return Setup
	}
	return Project
}

// foldName drops what some file systems ignore: case, the form of accents and invisible characters.
func foldName(name string) string {
	if !strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Cf, c) {
			return -1
		}
		return c
	}, norm.NFD.String(cases.Fold().String(name)))
}
