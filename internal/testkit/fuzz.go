package testkit

import (
	"flag"
	"testing"
)

// DoNotMinimize keeps the fuzzer from shrinking inputs, unless -fuzzminimizetime is given. It is for
// targets with long inputs that no cut leaves valid: each new one would take the default of a whole minute.
func DoNotMinimize(f *testing.F) {
	const name = "test.fuzzminimizetime"
	given := false
	flag.Visit(func(set *flag.Flag) { given = given || set.Name == name })
	if !given {
		Check(f, flag.Set(name, "0x"))
	}
}
