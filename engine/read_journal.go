package engine

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// Journal lists a mission's entries, oldest first, without those about an action
// that the principal may not read. Its cursor is the Seq of the last entry seen,
// in decimal, so a reader may start anywhere.
func (e *Engine) Journal(ctx context.Context, who Principal, mission string, page Page) (List[*Entry], error) {
	return get(ctx, e, who, mission, nil, func(t *turn) (List[*Entry], error) { return t.journalPage(who, page) })
}

func seqOf(cursor string, otherwise uint64) (uint64, error) {
	if cursor == "" {
		return otherwise, nil
	}
	seq, err := strconv.ParseUint(cursor, 10, 63)
	if err != nil {
		return 0, invalidCursor(cursor)
	}
	return seq, nil
}

func (t *turn) journalPage(who Principal, page Page) (list List[*Entry], err error) {
	seen, err := seqOf(page.After, 0)
	if err != nil {
		return list, err
	}
	lines, err := t.e.config.Store.Journal(t.ctx, t.Mission, seen, page.size())
	if err != nil {
		return list, model.Unavailable(err)
	}
	work := pageWork{began: time.Now()}
	for _, line := range lines {
		entry, err := ParseEntry(line)
		if err != nil {
			return list, model.Unavailable(err)
		}
		weight := t.Weight()
		allowed, err := t.mayReadEntry(who, entry)
		if err != nil {
			return list, err
		}
		if seen++; allowed {
			list.Items = append(list.Items, entry)
		}
		if work.bytes += max(len(line), t.Weight()-weight); work.exhausted() {
			break
		}
	}
	if len(lines) > 0 && seen < t.Head.Seq {
		list.Next = strconv.FormatUint(seen, 10)
	}
	return list, nil
}

// mayReadEntry reports whether a principal may read the call or request that an entry is about. Even an entry
// without the payload may quote it, in a reason, a note or a result. An entry about neither is allowed, so the
// caller must first check the right to read the mission.
func (t *turn) mayReadEntry(who Principal, entry *Entry) (bool, error) {
	read := t.newEntry(who, TypeRead)
	read.OperationID, read.RequestID = entry.OperationID, entry.RequestID
	if _, ok := entry.Parsed.(*finite.Admit); ok {
		if entry.Kind == CommandEntry {
			t.CacheContent(entry)
		}
		return t.allowsQueries(t.ReadOfAction(who, entry.Principal, *t.WholeAction(entry)))
	}
	if id, ok := t.OperationAbout(entry.Parsed); ok {
		read.OperationID = id
	}
	if x := entry.Excerpt; x != nil {
		return t.allowsQueries(t.ReadOfAction(who, entry.Principal, finite.Action{Capability: x.Capability, Resource: x.Resource}))
	}
	if read.OperationID == "" && read.RequestID == "" {
		return true, nil
	}
	return t.allows(read)
}

// Refusals lists the refusals in one page of the journal: a mission's diagnostics.
func (e *Engine) Refusals(ctx context.Context, who Principal, mission string, page Page) (List[*Entry], error) {
	list, err := e.Journal(ctx, who, mission, page)
	list.Items = slices.DeleteFunc(list.Items, func(entry *Entry) bool { return entry.Kind != RefusalEntry })
	return list, err
}

// maxSearchedBytes bounds how much of a journal is searched for a change of state.
const maxSearchedBytes = 256 << 20

// StateSetSince reports whether somebody has suspended, resumed or closed a mission since its journal had so many
// entries. Unlike the revision, this does not change with an agent's calls.
func (e *Engine) StateSetSince(ctx context.Context, who Principal, mission string, entries uint64) (bool, error) {
	return get(ctx, e, who, mission, nil, func(t *turn) (bool, error) {
		for searched := 0; entries < t.Head.Seq; {
			lines, err := e.config.Store.Journal(ctx, mission, entries, MaxPageSize)
			if err != nil {
				return false, model.Unavailable(err)
			}
			if len(lines) == 0 || searched > maxSearchedBytes {
				return false, model.Refuse(finite.ErrRevisionConflict, "too much has happened in the mission since then; read it again")
			}
			for _, line := range lines {
				if entries, searched = entries+1, searched+len(line); !bytes.Contains(line, []byte(`"type":"missionState"`)) {
					continue
				}
				entry, err := ParseEntry(line)
				if err != nil {
					return false, model.Unavailable(err)
				}
				if _, sets := entry.Parsed.(*finite.SetMissionState); sets && entry.Kind == CommandEntry {
					return true, nil
				}
			}
		}
		return false, nil
	})
}
