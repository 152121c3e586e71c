package writ.shipped.decision_test

import data.writ.shipped.access

test_an_allowed_command_carries_its_approvals if {
	result := data.writ.decision with access.allowed as true
		with data.writ.deny as set()
		with data.writ.approvals as {{"name": "delete"}}

	result == {"policy": "ALLOW", "approvals": {{"name": "delete"}}}
}

test_a_deny_rule_always_wins if {
	result := data.writ.decision with access.allowed as true with data.writ.deny as {"frozen"}
	result == {"policy": "DENY", "reasons": {"frozen"}}
}

test_a_refused_command_says_why if {
	result := data.writ.decision with access.allowed as false with access.refusal as "not yours"
	result.policy == "DENY"
	"not yours" in result.reasons
}

test_a_capability_asks_for_its_approval[type] if {
	some type in ["admit", "dispatch", "retry"]
	{"name": "shredding", "quorum": 2} in _approvals_for(type)
}

test_other_commands_ask_for_no_approval if not {"name": "shredding", "quorum": 2} in _approvals_for("settle")

test_the_data_files_have_no_problems if data.writ.problems == set()

test_a_mistake_in_the_data_is_a_problem if "/writ/permissions: must be of type object" in _problems_of([])

_approvals_for(type) := result if {
	query := {"command": {"type": type}, "action": {"capability": "shred", "resource": "paper"}}
	permissions := {"paper": {"capabilities": {"shred": {"approval": {"name": "shredding", "quorum": 2}}}}}
	result := data.writ.approvals with input as query with data.writ.permissions as permissions
}

_problems_of(permissions) := result if result := data.writ.problems with data.writ.permissions as permissions
