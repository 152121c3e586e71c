// Package policies holds the source of the shipped policy bundle: its Rego, the
// tests of that Rego, and starter data. Pass [FS] to policy.Load, or copy it to
// a directory and edit the two data files.
package policies

import "embed"

// FS is the bundle source, with .manifest at its root.
//
//go:embed .manifest writ
var FS embed.FS
