package writ.shipped.roles_test

import data.writ.shipped.roles

test_nobody_owns_an_unlisted_resource if {
	not roles.owns("unlisted") with input.principal as {"kind": "human", "roles": ["finance"]}
		with data.writ.permissions as {"orders": {"owners": ["finance"]}}
}

test_a_development_owner_owns_an_unlisted_resource if {
	roles.owns("unlisted") with input.principal as {"kind": "human", "roles": []} with roles.owns_everything as true
}

test_a_development_owner_is_still_a_human if {
	not roles.owns("unlisted") with input.principal as {"kind": "agent", "roles": []} with roles.owns_everything as true
}
