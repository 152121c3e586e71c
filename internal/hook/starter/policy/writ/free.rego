# Each of these mistakes in writ/free/data.json would free more than was meant, or nothing, so it stops the load.
package writ

# These do whatever their first argument says.
runners := {
	"bun", "cargo", "docker", "gh", "git", "go", "just", "kubectl", "make",
	"node", "npm", "npx", "pip", "pnpm", "python", "python3", "uv", "yarn",
}

problems contains sprintf("writ/free/data.json: %q is no read-only program. %s", [name, exact_commands]) if {
	some name, flags in data.writ.free.readOnlyPrograms
	not is_plain_program(name, flags)
}

exact_commands := concat(" ", [
	"Such a program is free with any arguments, and its pattern limits only the flags.",
	`List a command such as "npm test" under "commands" instead.`,
])

is_plain_program(name, flags) if {
	not name in runners
	not contains(name, " ")
	regex.match(`^$|^-`, flags)
}
