// Package simulation drives whole engines through seeded random histories and
// holds them to the nine guarantees after each step.
//
// Calls are mixed with bare commands. They leave out whatever they may, are repeated,
// and are finished by hosts, owners and agents, of whom the agents lie.
//
// Some calls wait for their approval while the world goes on, and their callers may leave just as the
// permit comes. Some missions are erased now and then. The oracle forgets nothing, so what was
// refused must stay so, and in the end the journal must verify to the heads that it had before.
//
// The world (people, agents, clocks, bundles, a failing store and the systems
// that effects reach) runs on one logical thread in fake time. Races are made by
// running other steps in the middle of a store call or an adapter, so a seed
// always gives the same journals. The oracle shares no logic with the engine: it
// keeps its own accounts and its own reading of the shipped policy.
//
// The bundles have limits, facts and standing offers. The oracle answers each question about
// them by a scan of the mission's history. At the end, the history is replayed under
// a policy that was never in force, whose decisions are held to that policy's own memory.
//
//	go test ./test/simulation                    # a few fixed seeds
//	go test ./test/simulation -for 5m            # fresh seeds, for that long
//	go test ./test/simulation -seed 7 -narrate   # one seed, entry by entry
package simulation
