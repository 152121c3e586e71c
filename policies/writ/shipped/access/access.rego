# METADATA
# title: Access
# description: |
#   Who may issue which command. Each other file in this package adds to `permitted`
#   for one family of commands, and to `explanation` for when it is refused.
#
#   Every such rule begins by testing `input.command.type`. That lets OPA index
#   it, and lets Writ leave what it reads out of other commands' memo keys.
package writ.shipped.access

# METADATA
# description: A rule permits the command, within the principal's missions. Anything unlisted is refused.
allowed if {
	permitted
	_within_missions
}

# METADATA
# description: Why the command is not allowed, and what would help.
# scope: document
default refusal := "No rule of the policy permits this command."

refusal := sprintf("%q is limited to other missions than %q.", [input.principal.id, input.mission.id]) if {
	not _within_missions
} else := explanation

_within_missions if not input.principal.missions

_within_missions if input.mission.id in input.principal.missions
