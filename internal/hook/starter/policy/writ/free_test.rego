package writ_test

test_a_command_in_the_place_of_a_program_stops_the_load if {
	every programs in [{"git": ""}, {"acme test": ""}, {"acme": "status|diff"}] {
		count(data.writ.problems) == 1 with data.writ.free.readOnlyPrograms as programs
	}
}
