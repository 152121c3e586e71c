// Package audit exports, verifies and maintains what a store has recorded.
//
//	err := audit.Export(ctx, store, file)
//	totals, err := audit.Verifier{}.Export(ctx, file) // or Verifier.Store
//	if fault, ok := errors.AsType[*audit.Fault](err); ok {
//		// The record is wrong. Any other error means that it could not be read.
//	}
//
// [Export], a [Verifier], [Replay] and [RevisitEntry] only read, and work while the store is in
// use. The last three rebuild the records in a private file in the temporary directory, which needs
// room for them, so their memory does not grow with a journal. A [Signer] signs checkpoints, an
// [Erasure] removes payloads, a [Pruning] moves closed missions out, and [Hold] declares a restore.
//
// # The export format
//
// An export is JSON Lines, and a line has at most [MaxLineBytes]. Its first member says what a line
// is. Checkpoints come first, then each mission's entries, then the other ledgers, each followed by
// its bundles. An export holds payloads and results, so guard it as you do the store. It cannot be restored.
//
// Every hash is "sha256:" and 64 lower-case hex digits. A line's "hash" is that of all its bytes
// before the comma that precedes that member. Its "prev" is the hash of the line before it in the same
// journal. So a tool that reformats JSON breaks an export. CRLF, blank lines,
// a byte-order mark and UTF-16 do no harm.
//
// A line that starts with "mission" is an [engine.Entry], exactly as stored. Its main members are:
//
//	mission, seq, time        the mission, the entry's number from 1, and Unix milliseconds
//	format                    2; an entry without it is of format 1, and has its payload in the chain
//	kind                      mission, command, refusal, request, answer, retraction, closure,
//	                          result, memory or erasure
//	revision                  the mission's, after the entry
//	principal, type, command  who sent what, without the payload
//	via                       begin, finish, requester, lapse, standing, restore or migration
//	decision                  the policy's answer, with its revision in context.policyRevision
//	refusal, request, answer  the details of an entry of that kind
//	erases                    in an erasure, the numbers of the entries that lost their content
//	contentHash               the hash of the bytes of content
//	prev, hash                the chain; prev is empty in the first entry
//	content                   payloads, results, documents, reasons and notes, with a random salt
//
// Only "content" follows "hash", so it can be erased and the chain still holds. A call is two
// entries: an admit or retry via begin, and its settle.
//
// A line that starts with "pruned" is a [Pruned], and stands for a whole mission.
//
// A line that starts with "ledger" is an entry of a chain outside all missions:
//
//	ledger, seq, time  the ledger, the entry's number from 1, and an RFC 3339 time
//	type, id, value    what happened, to which record if there are several, and its new value
//	attachment, kept   the hash of bytes outside the chain, and whether the store keeps them for good
//	prev, hash         the chain; the first entry has no prev
//
// A ledger's entry of format 1 has no hash. Its line has only "ledger", "seq" and its text in
// "unchained". Its hash is taken to be that of the previous hash, as text, followed by this
// whole line. So the first chained line covers them all. The ledgers are:
//
//	bundle:NAME     each activation and expiry of a bundle
//	checkpoints     each checkpoint, as the value
//	discovery:NAME  each sequence of a discovered configuration
//	mcp:names       the first name of each MCP server
//	readiness       each test of the store after a failed write
//	restores        each restore and move, and when its missions were all held
//	retention       each scheduled erasure and pruning
//
// A line {"bundle":HASH,"archive":BASE64} has the signed archive that a bundle ledger names as an attachment.
//
// An export of some missions has no ledger of checkpoints. It starts with a line {"checkpoint":NOTE}
// for the last checkpoint of each journal in it, and has only the archives that decided something in it.
//
// # Checkpoints
//
// A checkpoint is a signed note, as in [golang.org/x/mod/sumdb/note], with this text:
//
//	writ checkpoint NUMBER
//	time RFC3339
//	previous HASH
//	mission "NAME" SEQ HASH
//	ledger "NAME" SEQ HASH
//
// It has a line for each journal that has grown, with the name quoted as in Go. The previous hash is that of
// the whole note before, or of no bytes in the first. So the last checkpoint stands for all earlier ones.
package audit
