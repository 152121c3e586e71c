# Installs what the checks need. Sourced by .ci/run, after which the pinned
# tools are first on PATH. They stay out of the library's go.mod.

tools_dir=${XDG_CACHE_HOME:-$HOME/.cache}/writ/bin
export PATH=$tools_dir:$PATH

# install_go_tool NAME PACKAGE VERSION builds a tool unless that version is there.
install_go_tool() {
	local installed
	installed=$(go version -m "$tools_dir/$1" 2>/dev/null | awk '$1 == "mod" { print $3 }') || true
	if [[ $installed != "$3" ]]; then
		echo "Installing $1 $3"
		GOBIN=$tools_dir go install "$2@$3"
	fi
}

install_go_tools() {
	install_go_tool opa github.com/open-policy-agent/opa v1.22.4
	install_go_tool regal github.com/open-policy-agent/regal v0.42.0
	install_go_tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.15.0
	install_go_tool govulncheck golang.org/x/vuln/cmd/govulncheck v1.10.0
}

install_system_packages() {
	local missing=()
	[[ -n $(postgres_programs) ]] || missing+=(postgresql)
	command -v chromium >/dev/null || missing+=(chromium)
	((${#missing[@]} > 0)) || return 0
	if ((EUID != 0)); then
		echo "Install these packages, or run this as root: ${missing[*]}" >&2
		return 1
	fi
	apt-get update
	DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
}
