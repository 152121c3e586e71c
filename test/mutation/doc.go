// Package mutation shows that Writ's tests can fail. It names the functions that uphold
// the guarantees, derives mutants from their syntax trees, and requires a test to fail
// for each one. A mutant drops a condition, a check, a sum's term or a call.
//
//	go test ./test/mutation -mutate -timeout 1h
//	go test ./test/mutation -mutate -v -run 'Mutant/state/checkOwnReport'
//
// A function is named by its package, so moving or rewording it needs no change here.
// A mutant that survives needs a test, or a line among the survivors, with its reason.
// Those are not tried, unless -survivors asks to check that no test notices them yet.
//
// The working tree is never changed: the mutants are in an overlay. Those of PostgreSQL
// need WRIT_TEST_POSTGRES, as that store's own tests do. Without -mutate, the package
// only checks that each named function exists and has mutants.
package mutation
