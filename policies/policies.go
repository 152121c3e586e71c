// Package policies holds the source of the shipped policy bundle: its Rego, the
// tests of that Rego, and starter data. Pass [FS] to policy.Load, or copy it to
// a directory and edit the two data files.
//
// Each key of writ/permissions/data.json is a resource, and whatever is not listed is denied:
//
//   - owners: roles. A human with one of them owns the resource.
//   - reviewers: by requirement name, the roles that may answer besides the owners.
//   - capabilities.NAME.roles: the roles that may call it.
//   - capabilities.NAME.approval: a requirement for every call, with a name and optionally a version and a quorum.
//   - delegation: true lets a grant's subject make and revoke narrower grants under it.
//
// Package checks describes writ/checks/data.json. The METADATA comments in writ/shipped/access say who
// may send each command.
package policies

import "embed"

// FS is the bundle source, with .manifest at its root.
//
//go:embed .manifest writ
var FS embed.FS
