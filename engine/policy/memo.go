package policy

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

const (
	memoBuckets = 1 << 13
	memoWays    = 4

	// maxVerdictBytes keeps long reasons out of the memo.
	maxVerdictBytes = 1024
)

// A memo remembers Rego's verdicts in a table of fixed size that needs no lock.
// A key has a few places, and takes one at random when they are all in use.
type memo struct {
	seed    maphash.Seed
	buckets [memoBuckets][memoWays]atomic.Pointer[memoEntry]
}

type memoEntry struct {
	hash    uint64
	key     string
	verdict *verdict
}

func newMemo() *memo { return &memo{seed: maphash.MakeSeed()} }

func (m *memo) get(key []byte) *verdict {
	hash := maphash.Bytes(m.seed, key)
	bucket := &m.buckets[hash%memoBuckets]
	for i := range bucket {
		if entry := bucket[i].Load(); entry != nil && entry.hash == hash && entry.key == string(key) {
			return entry.verdict
		}
	}
	return nil
}

func (m *memo) put(key []byte, v *verdict) {
	if v.size() > maxVerdictBytes {
		return
	}
	entry := &memoEntry{maphash.Bytes(m.seed, key), string(key), v}
	bucket := &m.buckets[entry.hash%memoBuckets]
	for i := range bucket {
		if bucket[i].CompareAndSwap(nil, entry) {
			return
		}
	}
	bucket[rand.IntN(memoWays)].Store(entry)
}

func (v *verdict) size() (bytes int) {
	const overhead = 32
	for _, reason := range v.reasons {
		bytes += overhead + len(reason)
	}
	for _, approval := range v.approvals {
		bytes += overhead + len(approval.Name)
	}
	return bytes
}
