# METADATA
# title: Validation
# description: |
#   Finds mistakes in the two data files when the bundle loads. Each message starts
#   with the JSON Pointer of the value at fault, which Writ turns into a file and line.
package writ.shipped.validation

_problem(path, text) := sprintf("/writ/%s: %s", [concat("/", [_escaped(key) | some key in path]), text])

_escaped(key) := replace(replace(sprintf("%v", [key]), "~", "~0"), "/", "~1")

# A shape maps each key that a record may have to the type of its value.
_record_problems(path, record, shape) := {_problem(array.concat(path, [key]), _expectation(key, shape)) |
	some key, value in record
	not shape[key] == type_name(value)
} if {
	is_object(record)
} else := {_problem(path, "must be of type object")}

_expectation(key, shape) := sprintf("must be of type %s", [shape[key]]) if {
	shape[key]
} else := sprintf("unknown key; use one of %s", [concat(", ", object.keys(shape))])

_requirement_problems(path, requirement) := union({
	_record_problems(path, requirement, {"name": "string", "quorum": "number", "version": "number"}),
	{_problem(path, "needs a name") | not _named(requirement)},
	{_problem(array.concat(path, [key]), "must be a whole number, at least 1") |
		some key in ["quorum", "version"]
		is_number(requirement[key])
		not _counts(requirement[key])
	},
})

_named(requirement) if requirement.name != ""

_counts(number) if {
	number >= 1
	number == floor(number)
}
