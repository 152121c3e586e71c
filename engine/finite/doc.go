// Package finite is Writ's pure core: the records, commands and state
// transitions of AIWS edition 0.4, profile finite-v1.
//
// It has no clock, randomness or I/O, and it believes the verdicts that commands
// carry. Package engine supplies those verdicts and keeps the state; used alone,
// through [State], the core is a trusted simulation.
//
// [Reduce] reads only the records that a command touches and returns the [Changes], so a command costs the same
// however long the mission has run.
//
// A simulation makes a state and applies commands to it:
//
//	state, err := finite.NewState(contract)
//	err = state.Apply(&finite.StartRun{RunID: "monday"}, now)
//
// An accepted command adds 1 to the revision. A refused one changes nothing, and gives a [*Refusal] with the
// [Code] of the first check that failed.
package finite

// The edition and profile that this package implements.
const (
	Edition = "0.4"
	Profile = "finite-v1"
)

// Limits on input.
const (
	// MaxInputBytes bounds the JSON of a command, a contract or an object.
	MaxInputBytes = 1 << 20
	// MaxDepth is how many levels below the top a JSON value may lie.
	MaxDepth = 64
	// MaxTextRunes bounds an id or a name. Texts are compared exactly, and * is an ordinary character.
	MaxTextRunes = 256
	// MaxSetMembers bounds a list of texts, which must all differ.
	MaxSetMembers = 10_000
	// MaxDigits bounds a [Quantity].
	MaxDigits = 100
)
