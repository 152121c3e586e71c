package postgres

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/writ/writ/engine/internal/sqlstore"
)

// The server compresses only rows of more than 2 kB, and each on its own. Half of an entry is
// what all entries have, so it is stored as a Zstandard frame with that as its dictionary.
// The dictionary is part of format 2, and must never change.
const dictionary = `"kind":"refusal","refusal":{"code":"APPROVAL_REQUIRED","requests":[{"id":"","requirement":{"name":"","version":1,"quorum":1}}]},` +
	`"requestId":"","approvalId":"","identityKey":"","payloadAt":,"hasResult":true,"result":{"reasons":["","preconditions":{"definition":"sha256:` +
	`{"mission":"","format":2,"seq":,"kind":"command","time":"1","revision":"","principal":{"id":"host","kind":"host","roles":[]},` +
	`"type":"settle","via":"finish","command":{"type":"settle","attemptId":"","effect":"CONFIRMED_APPLIED","actualCost":""},` +
	`"decision":{"allowed":true,"policy":"ALLOW","mandatoryChecksOk":true,"context":{"actor":"host","policyRevision":"@sha256:",` +
	`"decisionClass":"DETERMINISTIC"}},"prev":"sha256:","kind":"agent","roles":["agent"],"missions":[""]},` +
	`"type":"admit","via":"begin","command":{"type":"admit","runId":"","operationId":"","attemptId":"","grantId":"","subject":"",` +
	`"action":{"capability":"","resource":""},"amount":"1"},"payloadKey":"","decisionClass":"DETERMINISTIC"}},"deadline":"1",` +
	`"contentHash":"sha256:","prev":"sha256:","hash":"sha256:","content":{"salt":"","payload":{"`

var (
	frameStart = []byte{0x28, 0xb5, 0x2f, 0xfd}

	// Entries have hashes of their own, so frames need no checksum. Only a wrong option is an error.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		made, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, []byte(dictionary)), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<16))
		return made
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		made, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, []byte(dictionary)), zstd.WithDecoderMaxMemory(sqlstore.MaxBatch))
		return made
	})
)

// compress returns an entry as it is stored.
func compress(entry []byte) []byte { return encoder().EncodeAll(entry, make([]byte, 0, len(entry)/2)) }

// decompress returns an entry of format 1 as it is, and a damaged frame too, so that an audit finds and names it.
func decompress(stored []byte) []byte {
	if bytes.HasPrefix(stored, frameStart) {
		if entry, err := decoder().DecodeAll(stored, []byte{}); err == nil {
			return entry
		}
	}
	return stored
}
