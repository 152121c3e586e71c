// Package state holds a mission's records, the rules that the engine adds to the
// core, and how each journal entry changes the records. Deciding a command and
// verifying a journal both go through it.
package state

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// A View is one mission as its user sees it: the records read so far, and the
// changes not yet committed. Between batches it is a cache, which each read
// checks against the stored head, and each commit against the journal's length.
type View struct {
	Mission string
	// Head is zero, and Contract nil, until the mission is created.
	Head     Head
	Contract *finite.Contract
	// Entries are those recorded since Begin.
	Entries []*model.Entry
	// IgnoresChanges lets a view that only reads go on when the mission changes. It sees each record as it is when
	// first needed.
	IgnoresChanges bool

	// storedHead is the head's bytes in the store, once known.
	storedHead []byte
	headRead   bool
	// confirmedAt is when a batch last began by finding the view up to date.
	// Unconfirmed says that the present batch has not read at all.
	confirmedAt time.Time
	unconfirmed bool
	// committed is the journal's length in the store.
	committed uint64

	ctx    context.Context
	reader store.Reader
	clock  func() finite.Quantity
	err    error

	tables
	contents       map[uint64]*content
	contentsWeight int
	// nextLapse is the time before which no prepared attempt can lapse.
	nextLapse finite.Quantity
	// nextSweep is when to look for expired memory again.
	nextSweep finite.Quantity
}

// New returns a view that has read nothing.
func New(mission string) *View {
	v := &View{Mission: mission}
	v.attach()
	return v
}

// Kinds lists the kinds of record that a mission may have.
func Kinds() []string { return append(slices.Sorted(maps.Keys(New("").byKind)), KindHead) }

// Begin starts a batch by reading, in one go, the keys that it is likely to need.
// A nil clock means the store's, or else the machine's.
func (v *View) Begin(ctx context.Context, reader store.Reader, clock func() finite.Quantity, keys []store.Key) error {
	v.ctx, v.reader, v.clock, v.Entries = ctx, reader, clock, nil
	cached := v.headRead
	storeTime, received := v.fetch(append(keys, v.contracts.key(onlyID))), time.Now()
	if cached {
		v.confirmedAt = received
	}
	if v.err == nil {
		v.Contract = v.contracts.get(onlyID)
	}
	if v.err == nil && (v.Contract == nil) != (v.storedHead == nil) {
		v.Fail("mission %q is damaged: it has a head or a contract, but not both", v.Mission)
	}
	switch {
	case clock != nil:
	case storeTime.IsZero():
		v.clock = machineClock
	default:
		// Counting from the reply, this never runs ahead of the store, however slow the read.
		v.clock = func() finite.Quantity { return finite.Millis(storeTime.Add(time.Since(received))) }
	}
	return v.err
}

// resumeFor bounds how far the store's clock is carried forward by the machine's.
const resumeFor = 250 * time.Millisecond

// Resume starts a batch without a read, if the view holds the keys and no other process
// seems to be writing. The commit then checks the journal's length, or else [View.Batch] reads.
func (v *View) Resume(ctx context.Context, reader store.Reader, keys []store.Key) bool {
	// The monotonic clock stops while a machine sleeps, so the wall clock is asked too.
	now := time.Now()
	if now.Sub(v.confirmedAt) >= resumeFor || now.Round(0).Sub(v.confirmedAt).Abs() >= resumeFor || v.lacks(keys) {
		return false
	}
	v.ctx, v.reader, v.Entries, v.unconfirmed = ctx, reader, nil, true
	return true
}

func (v *View) lacks(keys []store.Key) bool {
	return slices.ContainsFunc(keys, func(key store.Key) bool { return !v.byKind[key.Kind].holds(key.ID) })
}

func machineClock() finite.Quantity { return finite.Millis(time.Now()) }

// Clock is the time as the clock has it, which may step back.
func (v *View) Clock() finite.Quantity { return model.Capped(v.clock()) }

// Now is the mission's time, which never goes back.
func (v *View) Now() finite.Quantity { return model.Max(v.Clock(), v.Head.Time) }

// Err returns the first failure to read or record. It voids whatever was decided since Begin.
func (v *View) Err() error { return v.err }

// Fail sets the view's error, unless it has one.
func (v *View) Fail(format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf(format, args...)
	}
}

// Prefetch reads in one go those of the keys that the view does not hold.
func (v *View) Prefetch(keys ...store.Key) {
	if v.lacks(keys) {
		v.fetch(keys)
	}
}

// fetch reads the keys that are not held yet, and returns the store's time. It
// fails with ErrConflict if the mission has changed since the view's first read.
func (v *View) fetch(keys []store.Key) time.Time {
	if v.err != nil {
		return time.Time{}
	}
	wanted := append(make([]store.Key, 0, len(keys)+1), HeadKey)
	for _, key := range keys {
		if !v.byKind[key.Kind].holds(key.ID) {
			wanted = append(wanted, key)
		}
	}
	reading, err := v.reader.Read(v.ctx, v.Mission, wanted)
	if err == nil && len(reading.Values) != len(wanted) {
		err = fmt.Errorf("the store returned %d values for %d keys", len(reading.Values), len(wanted))
	}
	if err == nil {
		err = v.checkHead(reading.Values[0])
	}
	for i := 1; err == nil && i < len(wanted); i++ {
		err = v.byKind[wanted[i].Kind].load(wanted[i].ID, reading.Values[i])
	}
	v.err, v.unconfirmed = err, false
	return reading.Now
}

// Load gives the view a record that a scan found, unless it holds it already.
func (v *View) Load(kind string, row store.Row) {
	if table := v.byKind[kind]; v.err == nil && !table.holds(row.ID) {
		v.err = table.load(row.ID, row.Value)
	}
}

// checkHead takes the head from the first read, and returns ErrConflict if a later read finds another.
func (v *View) checkHead(storedHead []byte) error {
	if v.headRead {
		if !v.IgnoresChanges && !bytes.Equal(storedHead, v.storedHead) {
			return store.ErrConflict
		}
		return nil
	}
	v.storedHead, v.headRead = storedHead, true
	if storedHead == nil {
		return nil
	}
	decoded, err := Decode[Head](KindHead, v.Mission, storedHead)
	if err == nil {
		v.Head, v.committed = *decoded, decoded.Seq
	}
	return err
}

// Batch returns what has been recorded since Begin, and takes it as committed.
// If the commit then fails, the view must be dropped.
func (v *View) Batch() (store.Batch, error) {
	if v.unconfirmed && len(v.Entries) == 0 {
		v.fetch(nil)
	}
	if v.err != nil || len(v.Entries) == 0 {
		return store.Batch{}, v.err
	}
	batch := store.Batch{Mission: v.Mission, After: v.committed, Entries: make([][]byte, len(v.Entries))}
	for i, entry := range v.Entries {
		batch.Entries[i] = entry.Line()
	}
	var err error
	batch.Writes, err = v.Writes()
	return batch, err
}

// Writes returns the records that have changed, and takes them as stored.
func (v *View) Writes() (writes []store.Write, err error) {
	if v.err != nil || v.committed == v.Head.Seq {
		return nil, v.err
	}
	if v.storedHead, err = encode(&v.Head); err != nil {
		return nil, err
	}
	v.committed, writes = v.Head.Seq, append(make([]store.Write, 0, 8), store.Write{Key: HeadKey, Value: v.storedHead})
	for _, table := range v.inOrder {
		if writes, err = table.flush(writes); err != nil {
			return nil, err
		}
	}
	return writes, nil
}

// Weight estimates the bytes of memory that the view holds.
func (v *View) Weight() int {
	weight := v.contentsWeight
	for _, table := range v.inOrder {
		weight += table.bytes()
	}
	return weight
}

// Trim forgets the records of single calls once they weigh more than most, and keeps
// those that every call needs. Nothing may be waiting to be written.
func (v *View) Trim(most int) {
	weight := v.contentsWeight
	for _, table := range v.inOrder[commonTables:] {
		weight += table.bytes()
	}
	if weight <= most {
		return
	}
	v.ForgetContents()
	for _, table := range v.inOrder[commonTables:] {
		table.forgetAll()
	}
}

// ForgetContents lets go of all payloads, results and whatever quotes them.
func (v *View) ForgetContents() { v.contents, v.contentsWeight = nil, 0 }
