package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
	"github.com/writ/writ/engine/internal/state"
)

// defaultMaxMemory is how many counts and facts a mission may hold, unless configured.
const defaultMaxMemory = 1_000_000

// remember gives a permitted entry what its decision adds to the mission's memory, if there is room for it.
func (t *turn) remember(entry *Entry, o options) error {
	decision, limit := entry.Decision, t.e.config.MaxMemory
	// A sweep goes on record before this entry. It must not remove what the decision saw, or a replay would decide
	// otherwise.
	asked := model.Max(entry.QueryTime(), t.Head.Time)
	if (entry.Type == "admit" || entry.Type == "retry") && !o.dryRun {
		t.Sweep(t.e.config.Host, asked, false)
	}
	if len(decision.Charges)+len(decision.Facts) == 0 && !decision.Learns {
		return nil
	}
	if entry.Type == "settle" && t.Head.Erasures > 0 && t.LacksPayload(entry) {
		t.SetMemory(entry, nil, asUnreadable(decision.Facts, "the call's payload is erased"))
		return nil
	}
	t.SetMemory(entry, decision.Charges, decision.Facts)
	fits := func() bool {
		added := t.MemoryGrowth(entry)
		if decision.Learns {
			added++
		}
		return added == 0 || t.Head.Memory+added <= limit
	}
	if !fits() && !o.dryRun {
		t.Sweep(t.e.config.Host, asked, true)
	}
	if fits() {
		return nil
	}
	full := fmt.Sprintf("the mission holds %d counts and facts, and may hold %d", t.Head.Memory, limit)
	if entry.Type != "settle" {
		return model.Refuse(ErrMemoryFull, "%s; wait until some expire, or ask an owner to clear facts", full)
	}
	// The effect has happened, so the settlement must stand.
	t.SetMemory(entry, nil, asUnreadable(decision.Facts, full))
	return nil
}

// asUnreadable returns, for each fact, a mark that makes reading it an error until an owner clears it.
func asUnreadable(facts []Fact, cause string) []Fact {
	marks := make([]Fact, len(facts))
	for i, fact := range facts {
		marks[i] = Fact{Name: fact.Name, Scope: fact.Scope, Keyed: fact.Keyed, Unreadable: true, Cause: cause}
	}
	return marks
}

// Counts lists, by limit, the counts that are not zero. It leaves out those whose last
// call the principal may not read, since what a limit is counted per comes from a payload.
func (e *Engine) Counts(ctx context.Context, who Principal, mission string, page Page) (List[Count], error) {
	return listMemory(ctx, e, who, state.KindCount, mission, page, (*state.View).Count, func(c *Count) string { return c.Call })
}

// Facts lists, by name, the facts that are set or unreadable, of calls that the principal may read.
func (e *Engine) Facts(ctx context.Context, who Principal, mission string, page Page) (List[KnownFact], error) {
	return listMemory(ctx, e, who, state.KindFact, mission, page, (*state.View).KnownFact, func(f *KnownFact) string { return f.Call })
}

func listMemory[T any](ctx context.Context, e *Engine, who Principal, kind, mission string, page Page,
	read func(*state.View, string) *T, callOf func(*T) string,
) (List[T], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[T]{}, err
	}
	return list(ctx, e, kind, mission, page, func(t *turn, row Row) (*T, error) {
		t.Load(kind, row)
		found := read(t.View, row.ID)
		if found == nil {
			return nil, nil
		}
		if allowed, err := t.mayReadOperation(who, callOf(found)); !allowed {
			return nil, err
		}
		return found, nil
	})
}

// maxCleared is how many facts one entry clears.
const maxCleared = 1000

// ClearFacts makes a mission forget the facts that the filter selects, on record, and
// returns how many there were. An unreadable fact is cleared with all its keys, by a filter without one.
// The shipped policy lets an owner of the whole mission do so.
func (e *Engine) ClearFacts(ctx context.Context, who Principal, mission string, filter FactFilter) (cleared int, err error) {
	if !finite.IsText(filter.Name) {
		return 0, model.Refuse(finite.ErrInvalidRecord, "name the fact to clear")
	}
	clearSome := func(ids []string) error {
		var some int
		err := e.inMission(ctx, mission, job{who: who, what: TypeClearFact, lane: queue.Person, decide: func(t *turn) error {
			entry := t.newEntry(who, TypeClearFact)
			if err := t.authorize(entry); err != nil {
				return t.refuse(entry, err)
			}
			some = t.Clear(entry, ids)
			return nil
		}})
		if err == nil {
			cleared += some
		}
		return err
	}
	// The permit is checked first, so that a stranger cannot cause a scan.
	if err := clearSome(nil); err != nil {
		return 0, err
	}
	var keys, marks []string
	err = e.read(ctx, who, mission, nil, func(t *turn) error {
		next := filter.Range(mission)
		for next.Limit = maxCleared; ; {
			rows, err := e.config.Store.Scan(ctx, next)
			if err != nil {
				return model.Unavailable(err)
			}
			for _, row := range rows {
				if next.AfterID = row.ID; filter.Past(row) {
					return nil
				}
				if selected, mark := t.Selects(filter, row); selected && mark {
					marks = append(marks, row.ID)
				} else if selected {
					keys = append(keys, row.ID)
				}
			}
			if len(rows) == 0 {
				return nil
			}
		}
	})
	// The marks go last, so that no stale key of an unreadable fact can be read meanwhile.
	for ids := range slices.Chunk(append(keys, marks...), maxCleared) {
		if err == nil {
			err = clearSome(ids)
		}
	}
	return cleared, err
}
