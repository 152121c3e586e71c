package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A mission's memory is its counts and its facts. An authorizer reads it through a memoryReader, and its decision
// says what to add. The accepted entry holds those additions, with their digests.

// memoryMeta is what counts, facts and standing approvals share: the entry that has their text, and how long they
// last.
type memoryMeta struct {
	// At is the Seq of the entry that last changed it, and Place its place among that entry's charges or facts.
	At    uint64 `json:"at"`
	Place int    `json:"place,omitzero"`
	Call  string `json:"call,omitzero"`
	// Until is zero if it never expires. Due is its time in the index of expiries, which may be earlier.
	Until finite.Quantity `json:"until,omitzero"`
	Due   finite.Quantity `json:"due,omitzero"`
}

func (s *memoryMeta) meta() *memoryMeta { return s }

func (s *memoryMeta) isLive(now finite.Quantity) bool { return s.Until.IsZero() || now.Less(s.Until) }

// memoryID puts the records of one name together. No name holds the separator.
func memoryID(name, digest string) string { return name + "\t" + digest }

func nameOf(id string) string {
	name, _, _ := strings.Cut(id, "\t")
	return name
}

// A memoryReader lends the view to an authorizer. It has a lock and can be closed, because the authorizer may be
// on another goroutine and may run on after its time-out.
type memoryReader struct {
	mu   sync.Mutex
	view *View // nil once closed
	who  caller
	now  finite.Quantity
}

var errClosed = errors.New("the query has been answered, so its memory is no longer at hand")

// Close implements [io.Closer]. It waits for a read that is under way.
func (r *memoryReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.view = nil
	return nil
}

func (r *memoryReader) use(read func(*View) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.view == nil {
		return errClosed
	}
	if err := read(r.view); r.view.err == nil {
		return err
	}
	return r.view.err
}

func (r *memoryReader) Seen(asked model.FactType, key string) (seen bool, err error) {
	err = r.use(func(v *View) error {
		found, err := v.liveFact(r.who, asked, key, r.now)
		seen = found != nil
		return err
	})
	return seen, err
}

func (r *memoryReader) Fact(asked model.FactType, key string) (value jsontext.Value, err error) {
	err = r.use(func(v *View) error {
		found, err := v.liveFact(r.who, asked, key, r.now)
		if found == nil {
			return err
		}
		content := v.contentOf(found)
		if content == nil {
			return model.UnreadableFact(fmt.Sprintf("the value of the fact %q is erased, so it cannot be read until it is set again or an owner clears it", asked.Name))
		}
		value = valueOf(content)
		return nil
	})
	return value, err
}

func (r *memoryReader) Room(charges []model.Charge) (rooms []model.Room, err error) {
	err = r.use(func(v *View) error {
		rooms = v.rooms(v.withIDs(charges), r.now)
		return nil
	})
	return rooms, err
}

func (v *View) withIDs(charges []model.Charge) []model.Charge {
	charges = slices.Clone(charges)
	for i := range charges {
		charges[i].ID = v.chargeID(&charges[i])
	}
	return charges
}

// SetMemory gives an entry those of the charges and facts that its command brings about, with their ids.
func (v *View) SetMemory(entry *model.Entry, charges []model.Charge, facts []model.Fact) {
	entry.Charges, entry.Facts = nil, nil
	if len(charges) > 0 && (entry.Type == "admit" || entry.Type == "retry") {
		entry.Charges = v.withIDs(charges)
	}
	if len(facts) > 0 && v.setsFacts(entry) {
		who := v.callerOf(entry)
		entry.Facts = slices.Clone(facts)
		for i := range entry.Facts {
			entry.Facts[i].IDs, entry.Facts[i].Plain = v.factIDs(who, &facts[i]), facts[i].IsPlain()
		}
	}
}

// HasOwnMemory reports whether an entry that was read back has what [View.SetMemory] would give it.
func (v *View) HasOwnMemory(entry *model.Entry) bool {
	if len(entry.Charges)+len(entry.Facts) == 0 {
		return true
	}
	derived := *entry
	v.SetMemory(&derived, entry.Charges, entry.Facts)
	return entry.Kind == model.CommandEntry &&
		slices.EqualFunc(derived.Charges, entry.Charges, func(a, b model.Charge) bool { return entry.Erased || a.ID == b.ID }) &&
		slices.EqualFunc(derived.Facts, entry.Facts, func(a, b model.Fact) bool {
			return entry.Erased || slices.Equal(a.IDs, b.IDs) && (a.Plain || !b.Plain)
		})
}

// MemoryGrowth returns how many counts and facts an entry would add to those that the mission holds, at most.
func (v *View) MemoryGrowth(entry *model.Entry) (added uint64) {
	keys := v.factKeys(entry.Facts)
	for i := range entry.Charges {
		keys = append(keys, v.counts.key(memoryID(entry.Charges[i].Limit, entry.Charges[i].ID)))
	}
	v.Prefetch(keys...)
	for _, key := range keys {
		if key.Kind == KindFact && v.facts.get(key.ID) == nil || key.Kind == KindCount && v.counts.get(key.ID) == nil {
			added++
		}
	}
	return added
}

// ReplaceMemory gives a replayed entry the charges and facts of another policy's decision. A call that this policy
// would have refused gets none, now or at its settlement. With no decision, the recorded ones stay. It returns the
// facts that could not be worked out because the result is not on record, which also stay as recorded.
func (v *View) ReplaceMemory(entry *model.Entry, decision *model.Decision) (lost []string) {
	if entry.MemoryReplaced = true; decision == nil || entry.Kind != model.CommandEntry {
		return nil
	}
	_, settling := entry.Parsed.(*finite.Settle)
	if entry.WouldBeRefused = !decision.Permits(); entry.WouldBeRefused || entry.Type != "admit" && entry.Type != "retry" && v.callOf(entry).Last.WouldBeRefused {
		entry.Charges, entry.Facts = nil, nil
		return nil
	}
	var facts []model.Fact
	for _, fact := range decision.Facts {
		if !settling || !fact.Unreadable || !v.resultFor(entry, entry.Parsed.(*finite.Settle).AttemptID).Lost {
			facts = append(facts, fact)
		} else if !slices.Contains(lost, fact.Name) {
			lost = append(lost, fact.Name)
		}
	}
	for _, recorded := range entry.Facts {
		if slices.Contains(lost, recorded.Name) {
			facts = append(facts, recorded)
		}
	}
	v.SetMemory(entry, decision.Charges, facts)
	return lost
}
