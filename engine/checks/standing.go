package checks

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/writ/writ/engine"
)

// What "standing" offers where it does not say.
const (
	defaultStandingUses = 100
	defaultStandingSpan = engine.Span(time.Hour / time.Millisecond)
)

// A standing lets reviewers make an approval stand for later calls.
type standing struct {
	offer engine.Offer
	same  *expression
}

func (s *scope) standing(in place) *standing {
	value, present := in.record["standing"]
	if !present {
		return nil
	}
	path := extend(in.path, "standing")
	at := place{path, s.record(value, path, "for", "same", "uses")}
	offered := &standing{
		offer: engine.Offer{Uses: defaultStandingUses, For: cmp.Or(s.duration(at, "for"), defaultStandingSpan)},
		same:  s.member(at, "same", wantValue, nil),
	}
	if offered.same != nil {
		offered.offer.Same = offered.same.source
	}
	if number, ok := member[json.Number](s.compiler, at.record, path, "uses", "number"); ok {
		uses, valid := countOf(number)
		offered.offer.Uses = uint64(uses)
		if !valid {
			s.fail(extend(path, "uses"), "must be a whole number from 1 to %d", math.MaxInt32)
		}
	}
	return offered
}

func (s *standing) offerFor(run *evaluation) (*engine.Offer, error) {
	value, err := run.optionalJSON(s.same)
	return s.offer.WithValue(value), err
}
