package state

import (
	"reflect"
	"testing"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

func TestACountIsReadAsItWasWritten(t *testing.T) {
	huge, _ := finite.ParseQuantity("99999999999999999999999")
	half, _ := model.ParseDecimal("0.5")
	for _, written := range []count{{}, {
		Lasts: bucketTimes{finite.Q(0), finite.Q(1767225600000), finite.Q(1767225600001), huge},
		Sums:  bucketSums{half, {}, model.DecimalOf(finite.Q(7)), model.DecimalOf(huge)},
	}} {
		written.Within = 1000
		text, err := encode(&written)
		if err != nil {
			t.Fatal(err)
		}
		if read, err := Decode[count](KindCount, "c", text); err != nil || !reflect.DeepEqual(*read, written) {
			t.Errorf("%s gave %v, %v", text, read, err)
		}
	}
}
