package writ.shipped.access_test

test_a_host_or_owner_reads_a_mission if {
	_who_may("read", {}) == {"olga", "worker"}
	startswith(_refusal(_agent, "read", {}), `"bot" may read only what they requested or may answer.`)
}

test_the_requester_reads_an_operation if _who_may("read", _operation) == {"bot", "olga", "worker"}

test_a_reviewer_reads_a_request_they_may_answer if _who_may("read", _request) == {"bot", "lee", "olga", "worker"}

test_a_reviewer_does_not_read_other_requests if {
	_who_may("read", object.union(_request, {"requirement": {"name": "delete"}})) == {"bot", "olga", "worker"}
	_who_may("read", _proposal) == {"bot", "olga", "worker"}
}
