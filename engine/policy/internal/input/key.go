package input

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/writ/writ/engine"
)

// MaxKeyBytes bounds the memo's size. A longer key is replaced by its SHA-256.
const MaxKeyBytes = 384

// Key encodes the part of a query's input that f describes. Equal keys mean equal inputs, since every value is
// marked present or absent, and has a length or an end.
func (f *Field) Key(room *[MaxKeyBytes]byte, query *engine.Query) []byte {
	// The type and the kind choose the plan, and so what the rest means.
	key := appendText(appendText(append(room[:0], '='), query.Type), string(query.Principal.Kind))
	key = f.appendKey(key, reflect.ValueOf(query).Elem())
	if len(key) > MaxKeyBytes {
		digest := sha256.Sum256(key)
		key = append(append(key[:0], '#'), digest[:]...)
	}
	return key
}

func (f *Field) appendKey(key []byte, value reflect.Value) []byte {
	switch f.Shape {
	case TextShape:
		return appendText(key, value.String())
	case TextsShape:
		key = appendCount(key, value.Len())
		for i := range value.Len() {
			key = appendText(key, value.Index(i).String())
		}
		return key
	case QuantityShape:
		key, _ = quantityIn(value).AppendText(key)
		return append(key, ';')
	case IntegerShape:
		return binary.AppendVarint(key, value.Int())
	case FlagShape:
		return appendJSON(key, value.Bool())
	case LabelsShape:
		return appendJSON(key, labelsIn(value))
	case JSONShape:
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
	case json.Number:
		return appendText(append(key, '0'), string(value))
	case bool:
		if value {
			return append(key, 't')
		}
		return append(key, 'f')
	default:
		return append(key, 'n')
	}
}
