package writ.shipped.validation

import data.writ.permissions

# METADATA
# description: Unknown keys and wrong types in either data file, and checks that can never apply.
# scope: document
problems contains _problem(["permissions"], "must be of type object") if not is_object(permissions)

problems contains problem if {
	some resource, entry in permissions
	some problem in _record_problems(["permissions", resource], entry, {
		"capabilities": "object",
		"delegation": "boolean",
		"owners": "array",
		"reviewers": "object",
	})
}

problems contains problem if {
	some resource, capability
	entry := permissions[resource].capabilities[capability]
	path := ["permissions", resource, "capabilities", capability]
	some problem in _record_problems(path, entry, {"approval": "object", "roles": "array"})
}

problems contains problem if {
	some resource, capability
	approval := permissions[resource].capabilities[capability].approval
	some problem in _requirement_problems(["permissions", resource, "capabilities", capability, "approval"], approval)
}

problems contains _problem(["permissions", resource, "owners"], _not_roles) if {
	some resource, entry in permissions
	some role in entry.owners
	not is_string(role)
}

problems contains _problem(["permissions", resource, "capabilities", capability, "roles"], _not_roles) if {
	some resource, entry in permissions
	some capability, listing in entry.capabilities
	some role in listing.roles
	not is_string(role)
}

problems contains _problem(["permissions", resource, "reviewers", requirement], _not_roles) if {
	some resource, requirement
	reviewers := permissions[resource].reviewers[requirement]
	not _role_list(reviewers)
}

_not_roles := "must be an array of role names"

_role_list(value) if {
	is_array(value)
	every role in value {
		is_string(role)
	}
}
