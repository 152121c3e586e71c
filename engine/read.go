package engine

import (
	"context"
	"slices"
	"strconv"

	"github.com/writ/writ/engine/finite"
)

// Reads pass the policy like commands. A refused read is on record, except
// where a list leaves out what the principal may not see.

func (e *Engine) authorizeRead(ctx context.Context, v *view, read *Entry) error {
	if err := e.authorize(ctx, v, read); err != nil {
		return v.recordRefusal(read, err)
	}
	return nil
}

// allows reports whether the policy permits something, without recording a denial.
func (e *Engine) allows(ctx context.Context, v *view, entry *Entry) (bool, error) {
	err := e.authorize(ctx, v, entry)
	if err != nil && CodeOf(err) != finite.ErrAuthorityDenied {
		return false, err
	}
	return err == nil, nil
}

// Mission returns a mission's contract and summary.
func (e *Engine) Mission(ctx context.Context, who Principal, id string) (mission Mission, err error) {
	err = e.inMission(ctx, who, id, TypeRead, nil, func(v *view) (err error) {
		if err = e.authorizeRead(ctx, v, &Entry{Principal: who, Type: TypeRead}); err == nil {
			mission, err = v.summarize()
		}
		return err
	})
	if err != nil {
		return Mission{}, err
	}
	return mission, nil
}

// Missions lists the missions that the principal may read.
func (e *Engine) Missions(ctx context.Context, who Principal, page Page) (List[Mission], error) {
	return scan(ctx, e.config.Store, kindHead, "", page, func(row Row) (mission Mission, size int, err error) {
		if !who.mayEnter(row.Mission) {
			return mission, 0, nil
		}
		err = e.inMission(ctx, who, row.Mission, TypeRead, nil, func(v *view) error {
			allowed, err := e.allows(ctx, v, &Entry{Principal: who, Type: TypeRead})
			if size = 0; allowed {
				size = len(row.Value)
				mission, err = v.summarize()
			}
			return err
		})
		return mission, size, err
	})
}

// Grants lists a mission's grants, by id.
func (e *Engine) Grants(ctx context.Context, who Principal, mission string, page Page) (List[Grant], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[Grant]{}, err
	}
	return scan(ctx, e.config.Store, kindGrant, mission, page, decodeRow[Grant](kindGrant))
}

// Operations lists a mission's operations, by id.
func (e *Engine) Operations(ctx context.Context, who Principal, mission string, page Page) (List[Operation], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[Operation]{}, err
	}
	return scan(ctx, e.config.Store, kindOperation, mission, page, decodeRow[Operation](kindOperation))
}

// OperationDetails are an operation and its last attempt.
type OperationDetails struct {
	Operation
	Attempt Attempt `json:"attempt"`
}

func (v *view) operationDetails(id string) (OperationDetails, error) {
	operation := v.operations.get(id)
	if operation == nil {
		return OperationDetails{}, notFound("operation", id)
	}
	return detached(&OperationDetails{Operation: *operation, Attempt: v.attempts.value(operation.LastAttemptID)})
}

// Operation returns one operation. The shipped policy lets its requester read it.
func (e *Engine) Operation(ctx context.Context, who Principal, mission, id string) (details OperationDetails, err error) {
	if !finite.IsText(id) {
		return OperationDetails{}, notFound("operation", id)
	}
	err = e.inMission(ctx, who, mission, TypeRead, []Key{{kindOperation, id}}, func(v *view) (err error) {
		if err = e.authorizeRead(ctx, v, &Entry{Principal: who, Type: TypeRead, OperationID: id}); err == nil {
			details, err = v.operationDetails(id)
		}
		return err
	})
	if err != nil {
		return OperationDetails{}, err
	}
	return details, nil
}

// Unresolved lists, oldest first, the operations whose last attempt is prepared, dispatched or unknown.
func (e *Engine) Unresolved(ctx context.Context, who Principal, mission string, page Page) (List[OperationDetails], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[OperationDetails]{}, err
	}
	return e.openAttempts(ctx, mission, page)
}

func (e *Engine) openAttempts(ctx context.Context, mission string, page Page) (List[OperationDetails], error) {
	return scan(ctx, e.config.Store, kindOpen, mission, page, func(row Row) (details OperationDetails, size int, err error) {
		open, _, err := decodeRow[openAttempt](kindOpen)(row)
		if err != nil {
			return details, 0, err
		}
		err = e.submit(ctx, mission, TypeRead, []Key{{kindAttempt, open.ID}}, func(v *view) (err error) {
			attempt := v.attempts.value(open.ID)
			if size = 0; attempt.Status.Open() {
				details, err = v.operationDetails(attempt.OperationID)
				size = actionSize(&details.Action)
			}
			return err
		})
		return details, size, err
	})
}

func actionSize(action *finite.Action) int {
	return len(action.Payload.String()) + len(action.Preconditions.String())
}

// Journal lists a mission's entries, oldest first. Its cursor is the Seq of the
// last entry seen, in decimal, so a reader may start anywhere.
func (e *Engine) Journal(ctx context.Context, who Principal, mission string, page Page) (List[*Entry], error) {
	summary, err := e.Mission(ctx, who, mission)
	if err != nil {
		return List[*Entry]{}, err
	}
	var after uint64
	if page.After != "" {
		if after, err = strconv.ParseUint(page.After, 10, 63); err != nil {
			return List[*Entry]{}, badCursor(page.After)
		}
	}
	lines, err := e.config.Store.Journal(ctx, mission, after, page.size())
	if err != nil {
		return List[*Entry]{}, unavailable(err)
	}
	var list List[*Entry]
	for _, line := range lines {
		entry, err := ParseEntry(line)
		if err != nil {
			return List[*Entry]{}, unavailable(err)
		}
		list.Items = append(list.Items, entry)
	}
	if last := after + uint64(len(lines)); len(lines) > 0 && last < summary.Entries {
		list.Next = strconv.FormatUint(last, 10)
	}
	return list, nil
}

// Refusals lists the refusals in one page of the journal: a mission's diagnostics.
func (e *Engine) Refusals(ctx context.Context, who Principal, mission string, page Page) (List[*Entry], error) {
	list, err := e.Journal(ctx, who, mission, page)
	list.Items = slices.DeleteFunc(list.Items, func(entry *Entry) bool { return entry.Kind != RefusalEntry })
	return list, err
}
