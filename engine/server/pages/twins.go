package pages

import (
	"bytes"
	"html/template"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
)

const (
	maxDifferences = 8
	// Objects that are deeper or larger than this are compared as a whole.
	maxComparedDepth = 4
	maxComparedBytes = 128 << 10
)

type twinRow struct {
	engine.Twin
	Differences []difference
	// More says that there are further differences.
	More bool
	// Readable says that the person may open its page.
	Readable bool
}

// A difference is a field's value in a twin, and in the request that is being judged.
type difference struct{ Field, There, Here template.HTML }

func newTwinRow(twin engine.Twin, request *engine.Request) twinRow {
	row := twinRow{Twin: twin}
	if twin.Amount != request.Amount {
		row.Differences = []difference{{"amount reserved", number(twin.Amount), number(request.Amount)}}
	}
	row.compareObjects("payload", twin.Action.Payload, request.Action.Payload)
	row.compareObjects("preconditions", twin.Action.Preconditions, request.Action.Preconditions)
	return row
}

func (row *twinRow) compareObjects(field template.HTML, there, here finite.Object) {
	row.compare(field, []byte(there.String()), []byte(here.String()), 0)
}

func (row *twinRow) compare(field template.HTML, there, here jsontext.Value, depth int) {
	if bytes.Equal(there, here) || row.More {
		return
	}
	if inThere, inHere := fieldsOf(there), fieldsOf(here); inThere != nil && inHere != nil && depth < maxComparedDepth {
		all := maps.Clone(inThere)
		maps.Copy(all, inHere)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			row.compare(field+"<wbr>."+briefName(name), inThere[name], inHere[name], depth+1)
		}
		return
	}
	row.More = len(row.Differences) == maxDifferences
	if !row.More {
		row.Differences = append(row.Differences, difference{field, valueOrAbsence(there), valueOrAbsence(here)})
	}
}

// fieldsOf returns nil unless the value is an object that is small enough to compare by field.
func fieldsOf(value jsontext.Value) map[string]jsontext.Value {
	if value.Kind() != '{' || len(value) > maxComparedBytes {
		return nil
	}
	members, _, err := membersOf(value, len(value))
	if err != nil {
		return nil
	}
	fields := map[string]jsontext.Value{}
	for _, m := range members {
		fields[m.name] = m.value
	}
	return fields
}

func valueOrAbsence(value jsontext.Value) template.HTML {
	if value == nil {
		return `<i class="quiet">absent</i>`
	}
	return briefValue(value)
}
