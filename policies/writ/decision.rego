# METADATA
# title: Writ's decision
# description: |
#   Decides every command. Add rules of your own to this package, in files of
#   your own: `deny contains "reason" if ...` and `approvals contains {"name": ...} if ...`.
package writ

import data.writ.shipped.access
import data.writ.shipped.validation

# METADATA
# description: Allows what the access rules allow and no deny rule objects to.
# entrypoint: true
decision := {"policy": "ALLOW", "approvals": approvals} if {
	access.allowed
	count(deny) == 0
} else := {"policy": "DENY", "reasons": deny}

# METADATA
# description: Reasons to refuse. Any one of them wins, whatever the command.
deny contains access.refusal if not access.allowed

# METADATA
# description: The human approvals that an action needs before it runs.
approvals contains approval if {
	input.command.type in {"admit", "dispatch", "retry"}
	approval := data.writ.permissions[input.action.resource].capabilities[input.action.capability].approval
}

# METADATA
# description: Mistakes in the bundle's data. While there is one, the bundle does not load.
# entrypoint: true
problems contains problem if some problem in validation.problems
