// Package mutation shows that Writ's tests can fail. It removes each safety
// check in turn, and requires a named test that passes with the check to fail
// without it:
//
//	go test ./test/mutation -mutate
//	go test ./test/mutation -mutate -v -run 'Mutant/bundle'
//
// The working tree is never changed: the checks are removed in an overlay. The
// PostgreSQL mutants need WRIT_TEST_POSTGRES, as that store's own tests do.
// Without -mutate, the package only checks that its list still fits the code.
package mutation
