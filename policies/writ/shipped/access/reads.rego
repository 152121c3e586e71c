package writ.shipped.access

# METADATA
# title: Read
# description: A host or an owner of one of the mission's resources; anyone else only what they requested or may answer.
permitted if {
	input.command.type == "read"
	_may_read
}

_may_read if input.requester.id == input.principal.id

_may_read if _operator

_may_read if _may_answer

explanation := sprintf(
	"%q may read only what they requested or may answer. The rest is for hosts and the mission's owners.",
	[input.principal.id],
) if {
	input.command.type == "read"
}
