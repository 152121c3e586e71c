// Package bundle builds, signs, verifies and fetches policy bundles in OPA's
// format.
//
// A release is made with [Build] and checked with [Verify]. A [Loader] follows a
// [Source], hands each verified bundle to a callback that may refuse it, and
// keeps the one in force in a store, so that no process on that store ever goes
// back to an older one. Most hosts use the loader through package
// engine/policy/live.
package bundle
