// Package audit reads, checks and looks after the record.
//
// [Export] writes a store's journals as JSON Lines. A [Verifier] checks a store or
// an export: every hash, every link, and every command against the core. [Replay]
// shows which past decisions another policy would change. All three stream, so
// their memory does not grow with a journal, and none changes the store.
//
// A [Signer] signs checkpoints, an [Erasure] removes payloads, and a [Pruning] moves closed missions out.
package audit
