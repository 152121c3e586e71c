package mcpgate

import (
	"bytes"
	"context"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
)

// A record is a value that gates share through the store, outside every mission.
type record[T any] struct {
	store       engine.Store
	journal, id string
}

// entriesKey holds the length of the journal, which a commit must name.
var entriesKey = engine.Key{Kind: "mcp-entries", ID: "count"}

func (r record[T]) name() string    { return "\xffmcp:" + r.journal }
func (r record[T]) key() engine.Key { return engine.Key{Kind: "mcp-record", ID: r.id} }

// read returns nil if there is no value.
func (r record[T]) read(ctx context.Context) (*T, error) {
	reading, err := r.store.Read(ctx, r.name(), []engine.Key{r.key()})
	if err != nil {
		return nil, storeFailure(err)
	}
	return r.decode(reading.Values[0])
}

func (r record[T]) decode(stored []byte) (value *T, err error) {
	if stored == nil {
		return nil, nil
	}
	return value, storeFailure(json.Unmarshal(stored, &value))
}

// update replaces the value, or deletes it if change returns nil, while no other gate can.
func (r record[T]) update(ctx context.Context, change func(*T) *T) (value *T, err error) {
	err = r.store.Exclusive(ctx, r.name(), func(reader engine.Reader) (batch engine.Batch, err error) {
		reading, err := reader.Read(ctx, r.name(), []engine.Key{r.key(), entriesKey})
		if err != nil {
			return batch, err
		}
		if value, err = r.decode(reading.Values[0]); err != nil {
			return batch, err
		}
		var stored []byte
		if value = change(value); value != nil {
			if stored, err = json.Marshal(value, json.Deterministic(true)); err != nil {
				return batch, err
			}
		}
		batch.Mission = r.name()
		if bytes.Equal(stored, reading.Values[0]) {
			return batch, nil
		}
		if count := reading.Values[1]; count != nil {
			if batch.After, err = strconv.ParseUint(string(count), 10, 64); err != nil {
				return batch, err
			}
		}
		batch.Entries = [][]byte{[]byte(strconv.Quote(r.id))}
		batch.Writes = []engine.Write{{Key: r.key(), Value: stored}, {Key: entriesKey, Value: strconv.AppendUint(nil, batch.After+1, 10)}}
		return batch, nil
	})
	return value, storeFailure(err)
}

func storeFailure(err error) error {
	if err == nil {
		return nil
	}
	return &engine.Refusal{Code: engine.ErrStoreUnavailable, Reasons: []string{"the store failed, so nothing is permitted"}, Cause: err}
}
