package replay

import (
	"context"
	"errors"
	"hash/maphash"

	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// A Scratch takes the records that are rebuilt. It starts with none.
type Scratch interface {
	store.Scanner
	Read(ctx context.Context, mission string, keys []store.Key) (store.Reading, error)
	Write(ctx context.Context, mission string, writes []store.Write) error
}

// A reader is what a view reads the scratch and the journal through. Nearly every read asks for the
// head and for ids that are new, which it answers without the scratch. It marks a store's failure as
// unavailable, so that it is not blamed on the entry.
type reader struct {
	scratch Scratch
	journal Journal
	written bloomFilter
	// head is the last one written, which is mission's.
	mission string
	head    []byte
}

func (r *reader) Read(ctx context.Context, mission string, keys []store.Key) (store.Reading, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if key == state.HeadKey && mission == r.mission {
			values[i] = r.head
		} else if r.written.mayHold(recordName{mission, key}) {
			reading, err := r.scratch.Read(ctx, mission, keys)
			if err != nil {
				return reading, model.Unavailable(err)
			}
			return reading, nil
		}
	}
	return store.Reading{Values: values}, nil
}

func (r *reader) write(ctx context.Context, mission string, writes []store.Write) error {
	for _, write := range writes {
		if r.written.add(recordName{mission, write.Key}); write.Key == state.HeadKey {
			r.mission, r.head = mission, write.Value
		}
	}
	return r.scratch.Write(ctx, mission, writes)
}

func (r *reader) Journal(ctx context.Context, mission string, after uint64, limit int) ([][]byte, error) {
	if r.journal == nil {
		return nil, model.Unavailable(errors.New("the journal is not at hand"))
	}
	lines, err := r.journal.Journal(ctx, mission, after, limit)
	if err != nil {
		return nil, model.Unavailable(err)
	}
	return lines, nil
}

type recordName struct {
	mission string
	key     store.Key
}

// A bloomFilter has the names of the records written. Its size is fixed: as it fills, it saves fewer reads.
type bloomFilter struct {
	seed  maphash.Seed
	words []uint64
}

const filterWords = 1 << 19

func (f *bloomFilter) place(name recordName) (word *uint64, bits uint64) {
	h := maphash.Comparable(f.seed, name)
	return &f.words[h%filterWords], 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63)
}

func (f *bloomFilter) add(name recordName) {
	if f.words == nil {
		f.seed, f.words = maphash.MakeSeed(), make([]uint64, filterWords)
	}
	word, bits := f.place(name)
	*word |= bits
}

func (f *bloomFilter) mayHold(name recordName) bool {
	if f.words == nil {
		return false
	}
	word, bits := f.place(name)
	return *word&bits == bits
}
