package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/store"
)

// A fact is one key of a fact, or the mark that all its keys are unreadable in one scope.
type fact struct {
	memoryMeta
	// Key is its place among the keys of the entry's fact.
	Key        int             `json:"key,omitzero"`
	Scope      model.Scope     `json:"scope"`
	Keyed      bool            `json:"keyed,omitzero"`
	Of         string          `json:"of,omitzero"`
	Time       finite.Quantity `json:"time"`
	Unreadable bool            `json:"unreadable,omitzero"`
	// Replacement is the value in a replay under another policy, which no entry holds.
	Replacement jsontext.Value `json:"supposed,omitzero"`
}

// A factTotal is how many facts of one type a mission holds.
type factTotal struct {
	model.FactType
	Count uint64 `json:"count"`
}

// A caller is the requester and run that decide which facts a call sees and sets.
type caller struct{ requester, run string }

func (c caller) in(scope model.Scope) string {
	switch scope {
	case model.RunScope:
		return c.run
	case model.RequesterScope:
		return c.requester
	default:
		return ""
	}
}

// callOf returns the call that a retry, dispatch or settlement is about, or the zero value.
func (v *View) callOf(entry *model.Entry) call {
	if id, ok := v.OperationAbout(entry.Parsed); ok {
		return v.calls.value(id)
	}
	return call{}
}

func (v *View) callerOf(entry *model.Entry) caller {
	if admit, ok := entry.Parsed.(*finite.Admit); ok {
		return caller{entry.Principal.ID, admit.RunID}
	}
	c := v.callOf(entry)
	return caller{c.Requester, c.Run}
}

func (v *View) factID(who caller, scope model.Scope, name, key string) string {
	return v.shortDigest("fact", name, string(scope), who.in(scope), key)
}

func (v *View) unreadableMarkID(who caller, scope model.Scope, name string) string {
	return v.shortDigest("unreadable", name, string(scope), who.in(scope))
}

func (v *View) factIDs(who caller, f *model.Fact) []string {
	if f.Unreadable {
		return []string{v.unreadableMarkID(who, f.Scope, f.Name)}
	}
	ids := make([]string, len(f.Keys))
	for i, key := range f.Keys {
		ids[i] = v.factID(who, f.Scope, f.Name, key)
	}
	return ids
}

// liveFact returns nil if the fact is not set, and an error if it is unreadable.
func (v *View) liveFact(who caller, asked model.FactType, key string, now finite.Quantity) (*fact, error) {
	scope, name := asked.Scope, asked.Name
	if slices.ContainsFunc(v.Head.Facts, func(held factTotal) bool { return held.Name == name && held.FactType != asked }) {
		return nil, model.UnreadableFact(fmt.Sprintf("an earlier policy set the fact %q with another scope or key, so it cannot be read "+
			"until an owner clears it, or the policy gives it a new name", name))
	}
	id := memoryID(name, v.factID(who, scope, name, key))
	if v.Head.Unreadable > 0 {
		markID := memoryID(name, v.unreadableMarkID(who, scope, name))
		v.Prefetch(v.facts.key(id), v.facts.key(markID))
		if mark := v.facts.get(markID); mark != nil {
			return nil, model.UnreadableFact(fmt.Sprintf("the fact %q is unreadable until an owner clears it, since it could not be worked out after call %q: %s",
				name, mark.Call, v.causeOf(mark)))
		}
	}
	if found := v.facts.get(id); found != nil && found.isLive(now) {
		return found, nil
	}
	return nil, v.err
}

// contentOf returns nil if the fact's value is erased. One whose value is true loses only its keys.
func (v *View) contentOf(f *fact) *model.Fact {
	if f.Replacement != nil {
		return &model.Fact{Value: f.Replacement, Cause: "the candidate policy failed on it"}
	}
	if c := v.contentAt(f.At); f.Place < len(c.facts) && (!c.erased || c.facts[f.Place].Plain) {
		return &c.facts[f.Place]
	}
	return nil
}

func (v *View) causeOf(mark *fact) string {
	if content := v.contentOf(mark); content != nil && content.Cause != "" {
		return content.Cause
	}
	return "the cause is not on record"
}

var trueValue = jsontext.Value("true")

func valueOf(content *model.Fact) jsontext.Value {
	if content.Value == nil {
		return trueValue.Clone()
	}
	return content.Value.Clone()
}

// setsFacts reports whether an entry's command makes facts: a dispatch, or the first report by a host or a person
// that a call was applied and did not fail.
func (v *View) setsFacts(entry *model.Entry) bool {
	settle, settling := entry.Parsed.(*finite.Settle)
	if !settling {
		return entry.Via == model.ViaBegin || entry.Type == "dispatch"
	}
	if settle.Effect != finite.Applied || entry.Failed || entry.Via == model.ViaRequester || entry.Principal.Kind == model.Agent {
		return false
	}
	_, found := v.findAttempt(settle.AttemptID)
	return found != nil && (found.Status.Open() && !found.Failed || found.ByRequester && entry.Via == model.ViaFinish)
}

// resultFor returns what the facts of a settlement see.
func (v *View) resultFor(entry *model.Entry, attemptID string) *model.QueryResult {
	switch _, found := v.findAttempt(attemptID); {
	case entry.Observed != nil:
		return &model.QueryResult{Value: entry.Observed}
	case entry.Withheld || entry.HasResult && entry.Erased:
		return &model.QueryResult{Lost: true}
	case entry.HasResult || found.ByRequester || found.ResultAt == 0:
		return &model.QueryResult{Value: entry.Result}
	default:
		earlier := v.contentAt(found.ResultAt)
		return &model.QueryResult{Value: earlier.result, Lost: earlier.erased}
	}
}

func (v *View) factKeys(facts []model.Fact) (keys []store.Key) {
	for i := range facts {
		for _, id := range facts[i].IDs {
			keys = append(keys, v.facts.key(memoryID(facts[i].Name, id)))
		}
	}
	return keys
}

func (v *View) enactFacts(entry *model.Entry, operationID string) {
	if len(entry.Facts) == 0 {
		return
	}
	c := v.calls.value(operationID)
	v.Prefetch(v.factKeys(entry.Facts)...)
	for place := range entry.Facts {
		set := &entry.Facts[place]
		var until finite.Quantity
		if set.Lasts > 0 && !set.Unreadable {
			until = set.Lasts.After(entry.Time)
		}
		for key, digest := range set.IDs {
			id := memoryID(set.Name, digest)
			f := v.facts.value(id)
			if f.At != 0 {
				v.countFact(set.Name, &f, -1)
			}
			f.At, f.Place, f.Call, f.Key, f.Time, f.Replacement = entry.Seq, place, operationID, key, entry.Time, nil
			if f.Scope, f.Keyed, f.Of, f.Unreadable = set.Scope, set.Keyed, (caller{c.Requester, c.Run}).in(set.Scope), set.Unreadable; entry.MemoryReplaced && !entry.Erased {
				f.Replacement = valueOf(set)
			}
			v.countFact(set.Name, &f, 1)
			v.schedule(KindFact, id, &f.memoryMeta, until)
			v.facts.put(id, &f)
		}
	}
}

func (v *View) countFact(name string, f *fact, by int64) {
	if v.Head.Memory += uint64(by); f.Unreadable {
		v.Head.Unreadable += uint64(by)
	}
	of, totals := model.FactType{Name: name, Scope: f.Scope, Keyed: f.Keyed}, slices.Clone(v.Head.Facts)
	at := slices.IndexFunc(totals, func(held factTotal) bool { return held.FactType == of })
	if at < 0 {
		at, totals = len(totals), append(totals, factTotal{FactType: of})
	}
	if totals[at].Count += uint64(by); totals[at].Count == 0 {
		totals = slices.Delete(totals, at, at+1)
	}
	v.Head.Facts = totals
}

func (v *View) removeFact(id string) {
	if f := v.facts.get(id); f != nil {
		v.schedule(KindFact, id, new(f.memoryMeta), finite.Quantity{})
		v.countFact(nameOf(id), f, -1)
		v.facts.put(id, nil)
	}
}

// KnownFact returns nil if there is no such fact, or if it has expired.
func (v *View) KnownFact(id string) *model.KnownFact {
	f := v.facts.get(id)
	if f == nil || !f.isLive(v.Now()) {
		return nil
	}
	shown := &model.KnownFact{Name: nameOf(id), Scope: f.Scope, Of: f.Of, Call: f.Call, Time: f.Time, Until: f.Until}
	if f.Unreadable {
		shown.Unreadable = v.causeOf(f)
	} else if content := v.contentOf(f); content != nil {
		if shown.Value = valueOf(content); f.Key < len(content.Keys) {
			shown.Key = content.Keys[f.Key]
		}
	}
	return shown
}

// A FactFilter selects facts of one name. Its other fields select all where they are empty.
type FactFilter struct {
	Name string `json:"name"`
	// Of is a run or a requester.
	Of  string `json:"of,omitzero"`
	Key string `json:"key,omitzero"`
}

// Range starts a scan at the first record that the filter may select.
func (f FactFilter) Range(mission string) store.Range {
	return store.Range{Kind: KindFact, Mission: mission, AfterMission: mission, AfterID: memoryID(f.Name, "")}
}

// Past reports whether a scan has gone beyond all that the filter may select.
func (f FactFilter) Past(row store.Row) bool { return nameOf(row.ID) != f.Name }

// Selects reports whether a record is one of the filter's, and if it is the mark of an unreadable
// fact. It reads no entry, so it finds erased facts too.
func (v *View) Selects(filter FactFilter, row store.Row) (selected, mark bool) {
	f, err := Decode[fact](KindFact, row.ID, row.Value)
	if err != nil {
		v.Fail("%w", err)
		return false, false
	}
	ofKey := filter.Key == "" || row.ID == memoryID(filter.Name, v.factID(caller{f.Of, f.Of}, f.Scope, filter.Name, filter.Key))
	return ofKey && f.Of == cmp.Or(filter.Of, f.Of), f.Unreadable
}

// Clear removes those of the facts that are still there, in an entry that has its permit, and returns how many.
func (v *View) Clear(entry *model.Entry, ids []string) int {
	v.Prefetch(v.facts.keys(ids)...)
	entry.Kind, entry.Cleared = model.MemoryEntry, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return v.facts.get(id) == nil })
	if len(entry.Cleared) > 0 {
		v.Record(entry)
	}
	return len(entry.Cleared)
}
