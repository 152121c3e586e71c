package checks

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// exactIntegers reads whole numbers as CEL's int. One that does not fit is an error wherever it is used,
// since rounding it would make two ids one.
var exactIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(from *jsontext.Decoder, value *any) error {
	if from.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	digits, err := from.ReadValue()
	whole, notWhole := strconv.ParseInt(string(digits), 10, 64)
	fraction, tooLarge := strconv.ParseFloat(string(digits), 64)
	switch {
	case notWhole == nil:
		*value = whole
	case tooLarge == nil && strings.ContainsAny(string(digits), ".eE"):
		*value = fraction
	default:
		*value = types.WrapErr(errHugeNumber)
	}
	return err
}))

const errHugeNumber safeError = "a number is too large to keep exactly"

// valueOf reads JSON. Anything else is a string.
func valueOf(text []byte) ref.Val {
	var value any
	if json.Unmarshal(text, &value, exactIntegers) != nil {
		return types.String(strings.ToValidUTF8(string(text), "\uFFFD"))
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// keyOf spells a string or a number as a key.
func keyOf(value ref.Val) (key string, ok bool) {
	switch value := value.(type) {
	case types.String:
		return string(value), true
	case types.Int:
		return strconv.FormatInt(int64(value), 10), true
	case types.Uint:
		return strconv.FormatUint(uint64(value), 10), true
	case types.Double:
		// Adding zero takes the sign from a zero.
		n := float64(value) + 0
		return string(jsontext.AppendFloat(nil, n, 64)), !math.IsNaN(n) && !math.IsInf(n, 0)
	}
	return "", false
}

// json writes an expression's value so that equal ones, such as 1 and 1.0, give equal text.
func (e *evaluation) json(expr *expression, limit int) (jsontext.Value, error) {
	value, err := e.value(expr)
	if err != nil {
		return nil, err
	}
	text, ok := appendJSON(nil, value, limit)
	if len(text) > limit {
		return nil, fmt.Errorf("%s gives more than %d bytes", expr.source, limit)
	} else if !ok {
		return nil, fmt.Errorf("%s gives what JSON cannot hold exactly", expr.source)
	}
	return text, nil
}

// appendJSON stops once it has passed the limit.
func appendJSON(text []byte, value ref.Val, limit int) (_ []byte, ok bool) {
	switch value := value.(type) {
	case types.Null:
		return append(text, "null"...), true
	case types.Bool:
		return strconv.AppendBool(text, bool(value)), true
	case types.String, types.Timestamp, types.Duration:
		text, err := jsontext.AppendQuote(text, value.ConvertToType(types.StringType).(types.String))
		return text, err == nil
	case traits.Lister:
		text, ok = append(text, '['), true
		for i := int64(0); i < elements(value) && ok && len(text) <= limit; i++ {
			if i > 0 {
				text = append(text, ',')
			}
			text, ok = appendJSON(text, value.Get(types.Int(i)), limit)
		}
		return append(text, ']'), ok
	case traits.Mapper:
		text = append(text, '{')
		for i, key := range sortedKeys(value) {
			if i > 0 {
				text = append(text, ',')
			}
			if text, ok = appendJSON(text, key, limit); ok && kindOf(key) == stringKind && len(text) <= limit {
				text, ok = appendJSON(append(text, ':'), value.Get(key), limit)
			} else {
				ok = false
			}
			if !ok {
				return text, false
			}
		}
		return append(text, '}'), true
	}
	number, ok := keyOf(value)
	return append(text, number...), ok
}
