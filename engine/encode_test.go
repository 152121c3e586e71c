package engine

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

func TestDirectEncodingAgreesWithTheTags(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, example := range []any{Entry{}, finite.Admit{}, head{}, run{}, Grant{}, Operation{}, Attempt{}, openAttempt{}} {
		direct := 0
		for i := range 4000 {
			value := reflect.New(reflect.TypeOf(example))
			// Sparse values reach each field without one that is left to the library.
			filler{random, []float64{0.05, 0.15, 0.5, 0.95}[i%4]}.fill(value.Elem())
			if entry, ok := value.Interface().(*Entry); ok {
				entry.Command = jsontext.Value(`{"type":"startRun","runId":"r"}`)
				if entry.Decision == nil {
					entry.Decision = new(Decision)
				}
			}
			got := encodeDirectly(value.Interface())
			if got == nil {
				continue
			}
			direct++
			want, err := json.Marshal(value.Interface(), deterministic)
			if admit, ok := value.Interface().(*finite.Admit); ok {
				want, err = finite.MarshalCommand(admit)
			}
			if err != nil || string(got) != string(want) {
				t.Fatalf("%T is written as\n%s\nbut its tags give\n%s %v", example, got, want, err)
			}
		}
		if direct < 400 {
			t.Errorf("only %d values of %T were written directly", direct, example)
		}
	}
}

// A filler sets a share of a value's exported fields, at any depth.
type filler struct {
	*rand.Rand
	share float64
}

func (f filler) text() string {
	if f.IntN(100) == 0 {
		return "not UTF-8: \xff"
	}
	return fmt.Sprint([]string{"plain", `"quoted" \ /`, "<&>\u2028\x7f", "\x00\n\t\x1f", "é😀\ufffd"}[f.IntN(5)], f.IntN(1000))
}

func (f filler) fill(value reflect.Value) {
	switch value := value.Addr().Interface().(type) {
	case *finite.Quantity:
		*value = finite.Q(f.Uint64()).Add(finite.Q(f.Uint64()))
		return
	case *finite.Object:
		*value, _ = finite.NewObject(map[string]any{f.text(): []any{f.text(), 19.99, 1e-7, -5, nil, true}, "\U0001F600": 1, "\uffff": map[string]any{}})
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() && (field.Anonymous || f.Float64() < f.share) {
				f.fill(member)
			}
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		f.fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), f.IntN(3), 2))
		for _, element := range value.Seq2() {
			f.fill(element)
		}
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.Zero(value.Type().Key()), reflect.Zero(value.Type().Elem()))
	case reflect.String:
		value.SetString(f.text())
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int:
		value.SetInt(f.Int64())
	case reflect.Uint8, reflect.Uint64:
		value.SetUint(f.Uint64())
	case reflect.Interface: // a proposal's command, or a refusal's cause
	default:
		panic("cannot fill " + value.Type().String())
	}
}
