package writ.shipped.access_test

test_an_unlisted_command_is_refused if {
	_who_may("registerTrigger", {}) == set()
	_refusal(_owner, "registerTrigger", {}) == "No rule of the policy permits this command."
}

test_a_principal_acts_within_its_missions if {
	_allows(object.union(_agent, {"missions": ["m", "n"]}), "startRun", {})
}

test_a_principal_is_refused_outside_its_missions if {
	limited := object.union(_owner, {"missions": ["n"]})
	not _allows(limited, "read", {})
	_refusal(limited, "read", {}) == `"olga" is limited to other missions than "m".`
}

test_an_empty_list_of_missions_allows_none if {
	not _allows(object.union(_agent, {"missions": []}), "startRun", {})
}
