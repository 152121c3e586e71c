// Package bundle builds, signs, verifies and fetches policy bundles in OPA's format.
//
//	key, err := bundle.ReadPrivateKey("signing.pem")
//	built, err := bundle.Build(os.DirFS("policy"), key, bundle.Release{Revision: "v1"})
//	err = built.WriteFile("bundle.tar.gz")
//
//	keys, err := bundle.ReadPublicKeys("signing.pub.pem")
//	verified, err := bundle.Verify(archive, keys...)
//
// A [Loader] follows a [Source], hands each verified bundle to a callback that may refuse it, and
// keeps the one in force in a store, so that no process on that store ever goes back to an older
// one. Most hosts use the loader through package engine/policy/live.
//
// # The archive
//
// A bundle is a .tar.gz file of regular files: .manifest, .signatures.json, Rego and data.
// Besides [MaxPacked], [MaxUnpacked] and [MaxFiles], a file's name has at most 1,024 bytes and data
// nests at most 128 deep. A YAML data file has at most 2 MiB, and 5,000 keys in one mapping. YAML
// that parsers read differently, such as 0100 or a number that would be rounded, is refused.
//
// The manifest has OPA's "revision", and Writ's keys under "metadata":
//
//	{"revision": "v1", "metadata": {"writ": {"sequence": 7, "expires": "2030-01-31T00:00:00Z", "name": "shop"}}}
//
// Only the sequence is required. It must rise with each release.
//
// # The signature
//
// The file .signatures.json is {"signatures": [TOKEN]}, with exactly one compact JWS. The key decides
// which algorithms count; see [PublicKey]. The header's "kid" is [PublicKey.ID], and is only a label:
// every trusted key is tried. The payload is
//
//	{"files": [{"name": "writ/decision.rego", "hash": HEX, "algorithm": "SHA-256", "size": 45}]}
//
// It lists every other file of the archive, and no more. The claims "exp" and "nbf" are enforced,
// though OPA ignores them, and a "scope" is refused. OPA neither writes nor reads "size", the length of the
// hashed bytes. It lets a much larger file be refused without parsing it.
//
// The manifest and the data files are hashed as JSON without white space, with keys in bytewise order,
// numbers as written, and strings escaped as by encoding/json without its HTML escapes. YAML is
// first turned into JSON, and a duplicate key is refused. Any other file is hashed as it is.
// Nothing but the signature is unpacked into memory until a trusted key has verified it.
//
// A sequence is bound to [Bundle.Digest]. That is the SHA-256 of one line for each signed file, in the order
// of their names, with its hash, two spaces and its name. If the bundle expires, a last line has
// "expires", a space and that time in RFC 3339 form and UTC.
//
// Stock OPA verifies these bundles, given [PublicKey.Algorithm]. A bundle that "opa build" signed
// is accepted here if its manifest has a sequence.
package bundle
