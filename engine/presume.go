package engine

import (
	"errors"
	"time"
)

// A busy mission that nobody else is writing need not be read before each batch.
// The batch is decided on the cached view, presuming that an admit's ids are new,
// and the commit checks both: the journal's length, and [Batch.Absent]. If either
// is wrong, nothing is written or answered, and the batch is read and decided again.

// presumeFor is how long one read serves. It bounds how far the store's clock is
// carried forward by the machine's.
const presumeFor = 250 * time.Millisecond

// A presumption is what a view knows about doing without a read.
type presumption struct {
	// readAt is when the latest batch that read began.
	readAt time.Time
	// safeBet says that presuming would have been right for that batch, so that
	// missions which replicas take turns at, or whose ids repeat, are simply read.
	safeBet bool
	// active says that this batch has not read, and absent is what it presumes.
	active bool
	absent []Key
}

func (j *job) expectsAbsent(key Key) bool {
	return j.queryType == "admit" && (key.Kind == kindOperation || key.Kind == kindAttempt || key.Kind == kindHistory)
}

func (j *job) isToolCall() bool {
	return j.queryType == "admit" || j.queryType == "dispatch" || j.queryType == "settle"
}

// presume starts a batch without reading, if it can.
func (v *view) presume(jobs []*job) bool {
	if !v.presumption.safeBet || !isRecent(v.presumption.readAt) {
		return false
	}
	absent := make([]Key, 0, 3*len(jobs))
	for _, j := range jobs {
		if !j.isToolCall() {
			return false
		}
		for _, key := range j.keys {
			if v.holds(key) {
				continue
			}
			if !j.expectsAbsent(key) {
				return false
			}
			absent = append(absent, key)
		}
	}
	for _, key := range absent {
		v.tables[key.Kind].holdAbsent(key.ID)
	}
	v.weight += recordOverhead * len(absent)
	v.presumption.active, v.presumption.absent = true, absent
	return true
}

// isRecent asks both clocks, since the monotonic one stops while a machine sleeps.
func isRecent(then time.Time) bool {
	now := time.Now()
	return now.Sub(then) < presumeFor && now.Round(0).Sub(then).Abs() < presumeFor
}

// unheldAndExpectedAbsent returns the keys that presume would have to bet on.
func (v *view) unheldAndExpectedAbsent(jobs []*job) (keys []Key) {
	for _, j := range jobs {
		for _, key := range j.keys {
			if j.expectsAbsent(key) && !v.holds(key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// confirm checks, by a read, a presumed batch that has no commit to check it.
func (v *view) confirm() {
	if !v.presumption.active || len(v.entries) > 0 {
		return
	}
	for _, key := range v.presumption.absent {
		v.tables[key.Kind].forget(key.ID)
	}
	if v.fetch(v.presumption.absent); v.err == nil && v.hasAny(v.presumption.absent) {
		v.err = ErrConflict
	}
}

// doubt turns a failure that a wrong presumption may have caused into another try.
func (v *view) doubt(err error) error {
	if err != nil && v.presumption.active {
		return errors.Join(err, ErrConflict)
	}
	return err
}
