package policy

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/writ/writ/engine"
)

// maxKeyBytes bounds the memo's size. A longer key is replaced by its SHA-256.
const maxKeyBytes = 384

// memoKey spells out the input that a plan reads, so that equal keys mean equal
// inputs: every value is marked present or absent, and has a length or an end.
func memoKey(room *[maxKeyBytes]byte, plan *plan, query *engine.Query) []byte {
	key := appendText(append(room[:0], '='), query.Type)
	key = plan.input.appendKey(key, reflect.ValueOf(query).Elem())
	if len(key) > maxKeyBytes {
		digest := sha256.Sum256(key)
		key = append(append(key[:0], '#'), digest[:]...)
	}
	return key
}

func (f *field) appendKey(key []byte, value reflect.Value) []byte {
	switch f.shape {
	case textShape:
		return appendText(key, value.String())
	case textsShape:
		key = appendCount(key, value.Len())
		for i := range value.Len() {
			key = appendText(key, value.Index(i).String())
		}
		return key
	case quantityShape:
		key, _ = quantityIn(value).AppendText(key)
		return append(key, ';')
	case integerShape:
		return binary.AppendVarint(key, value.Int())
	case flagShape:
		return appendJSON(key, value.Bool())
	case labelsShape:
		return appendJSON(key, labelsIn(value))
	case jsonShape:
		return appendJSON(key, value.Interface())
	default:
		for _, child := range f.fields {
			if member := child.get(value); member.IsValid() {
				key = child.appendKey(append(key, '+'), member)
			} else {
				key = append(key, '-')
			}
		}
		return key
	}
}

func appendCount(key []byte, count int) []byte { return binary.AppendUvarint(key, uint64(count)) }

func appendText(key []byte, text string) []byte { return append(appendCount(key, len(text)), text...) }

func appendJSON(key []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		key = appendCount(append(key, '{'), len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = appendJSON(appendText(key, name), value[name])
		}
		return key
	case []any:
		key = appendCount(append(key, '['), len(value))
		for _, element := range value {
			key = appendJSON(key, element)
		}
		return key
	case string:
		return appendText(append(key, '"'), value)
	case int64:
		return binary.AppendVarint(append(key, 'i'), value)
	case float64:
		return binary.BigEndian.AppendUint64(append(key, '.'), math.Float64bits(value))
	case bool:
		if value {
			return append(key, 't')
		}
		return append(key, 'f')
	default:
		return append(key, 'n')
	}
}
