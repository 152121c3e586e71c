// Package workload is the traffic that the stores' benchmarks share.
package workload

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/writ/writ/engine"
)

// Admit returns a batch of the shape that admitting a call has: one entry,
// three new records and three that every call changes. It also returns the keys
// that are read first, which are absent.
func Admit(mission string, after uint64) (engine.Batch, []engine.Key) {
	filler := func(n int) []byte { return bytes.Repeat([]byte{byte(after)}, n) }
	id := strconv.FormatUint(after*0x9e3779b97f4a7c15, 16) // scattered, as callers' ids are
	keys := []engine.Key{{Kind: "operation", ID: id}, {Kind: "attempt", ID: id}, {Kind: "open", ID: id}, {Kind: "request", ID: id}}
	return engine.Batch{Mission: mission, After: after, Entries: [][]byte{filler(900)}, Writes: []engine.Write{
		{Key: keys[0], Value: filler(600)},
		{Key: keys[1], Value: filler(300)},
		{Key: keys[2], Value: filler(100)},
		{Key: engine.Key{Kind: "head"}, Value: filler(200)},
		{Key: engine.Key{Kind: "grant", ID: "root"}, Value: filler(400)},
		{Key: engine.Key{Kind: "grant", ID: "day"}, Value: filler(400)},
	}}, keys
}

// Store times a read and a commit, by one caller and by 64 with a mission each.
func Store(b *testing.B, open func(*testing.B) engine.Store) {
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			store := open(b)
			b.ResetTimer()
			var started atomic.Int64
			var wg sync.WaitGroup
			for caller := range callers {
				wg.Go(func() {
					for after := uint64(0); started.Add(1) <= int64(b.N); after++ {
						batch, keys := Admit(strconv.Itoa(caller), after)
						_, err := store.Read(b.Context(), batch.Mission, keys)
						if err == nil {
							err = store.Commit(b.Context(), batch)
						}
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
		})
	}
}
