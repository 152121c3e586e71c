package engine

import (
	"cmp"
	"context"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/store"
)

// Reads pass the policy like commands, but do not wait in the mission's queue. A
// refused read is on record, except where a list leaves out what the principal may not see.

// openForRead returns a turn for reading, whose contract is nil if there is no such mission.
func (e *Engine) openForRead(ctx context.Context, mission string, keys func(*state.View) []store.Key) *turn {
	t := &turn{View: state.New(mission), e: e, ctx: ctx, interrupt: context.Background()}
	var first []store.Key
	if t.IgnoresChanges = true; keys != nil {
		first = keys(t.View)
	}
	if finite.IsText(mission) {
		_ = t.Begin(ctx, e.config.Store, e.config.Clock, first) // The view keeps its error.
	}
	return t
}

// read runs look on a mission that must exist.
func (e *Engine) read(ctx context.Context, who Principal, mission string, keys func(*state.View) []store.Key, look func(*turn) error) error {
	t := e.openForRead(ctx, mission, keys)
	if t.Err() == nil && t.Contract == nil {
		return e.refuseAbsent(mission, who, TypeRead)
	}
	return t.unlessFailed(look)
}

// unlessFailed runs look. If the view has failed, before or meanwhile, it returns that failure instead.
func (t *turn) unlessFailed(look func(*turn) error) (err error) {
	if t.Err() == nil {
		err = look(t)
	}
	if t.Err() != nil {
		return cmp.Or(t.ctx.Err(), error(model.Unavailable(t.Err())))
	}
	return err
}

// get returns one item of a mission, if the policy allows the read. The function about, if set, says what is read.
func get[T any](ctx context.Context, e *Engine, who Principal, mission string, about func(*Entry), item func(*turn) (T, error)) (found T, err error) {
	err = e.read(ctx, who, mission, nil, func(t *turn) (err error) {
		read := t.newEntry(who, TypeRead)
		if about != nil {
			about(read)
		}
		if err = t.authorizeRead(read); err == nil {
			found, err = item(t)
		}
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return found, nil
}

func (t *turn) authorizeRead(read *Entry) error {
	denied := t.authorize(read)
	if denied == nil || t.Err() != nil {
		return denied
	}
	return t.e.inMission(t.ctx, t.Mission, job{who: read.Principal, what: TypeRead, decide: func(t *turn) error {
		return t.refuse(new(*read), denied)
	}})
}

// list fills a page from one kind of record, and keeps a view open while it stays in one mission.
func list[T any](ctx context.Context, e *Engine, kind, mission string, page Page, item func(*turn, Row) (*T, error)) (List[T], error) {
	return listSelection(ctx, e, selection{kind: kind, mission: mission}, page, item)
}

func listSelection[T any](ctx context.Context, e *Engine, some selection, page Page, item func(*turn, Row) (*T, error)) (List[T], error) {
	var t *turn
	return scan(ctx, e.config.Store, some, page, func(row Row, work *pageWork) (found *T, err error) {
		weight := 0
		if t == nil || t.Mission != row.Mission {
			if t = e.openForRead(ctx, row.Mission, nil); t.Contract == nil {
				t.Fail("mission %q has records but no contract", row.Mission)
			}
		} else {
			weight = t.Weight()
		}
		err = t.unlessFailed(func(t *turn) (err error) {
			found, err = item(t, row)
			return err
		})
		work.bytes += t.Weight() - weight
		return found, err
	})
}

// Mission returns a mission's contract and summary.
func (e *Engine) Mission(ctx context.Context, who Principal, id string) (Mission, error) {
	return get(ctx, e, who, id, nil, func(t *turn) (Mission, error) { return t.summarize(), nil })
}

// Missions lists the missions that the principal may read.
func (e *Engine) Missions(ctx context.Context, who Principal, page Page) (List[Mission], error) {
	return list(ctx, e, state.KindHead, "", page, func(t *turn, _ Row) (*Mission, error) {
		if allowed, err := t.mayReadMission(who); !allowed {
			return nil, err
		}
		return new(t.summarize()), nil
	})
}

// Runs lists a mission's runs, by id.
func (e *Engine) Runs(ctx context.Context, who Principal, mission string, page Page) (List[Run], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[Run]{}, err
	}
	return list(ctx, e, state.KindRun, mission, page, func(t *turn, row Row) (*Run, error) {
		t.Load(state.KindRun, row)
		return t.Run(row.ID), nil
	})
}

// Grants lists a mission's grants, by id. A grant's subject who may not read the mission gets their own.
func (e *Engine) Grants(ctx context.Context, who Principal, mission string, page Page) (List[Grant], error) {
	var all bool
	err := e.read(ctx, who, mission, nil, func(t *turn) (err error) {
		if all, err = t.mayReadMission(who); all || err == nil && who.MayEnter(mission) && t.HoldsGrant(who.ID) {
			return nil
		}
		return t.authorizeRead(t.newEntry(who, TypeRead))
	})
	if err != nil {
		return List[Grant]{}, err
	}
	return list(ctx, e, state.KindGrant, mission, page, func(t *turn, row Row) (*Grant, error) {
		t.Load(state.KindGrant, row)
		grant := t.Grant(row.ID)
		if all || grant == nil {
			return grant, nil
		}
		if grant.Subject != who.ID {
			return nil, nil
		}
		if allowed, err := t.allowsQueries(t.ReadOfOwnGrant(who, row.ID)); !allowed {
			return nil, err
		}
		return grant, nil
	})
}

// Grant returns one grant of a mission that the principal may read.
func (e *Engine) Grant(ctx context.Context, who Principal, mission, id string) (Grant, error) {
	return get(ctx, e, who, mission, nil, func(t *turn) (Grant, error) {
		if !finite.IsText(id) || t.Grant(id) == nil {
			return Grant{}, model.NotFound("grant", id)
		}
		return *t.Grant(id), nil
	})
}

func (t *turn) mayReadOperation(who Principal, id string) (bool, error) {
	read := t.newEntry(who, TypeRead)
	read.OperationID = id
	return t.allows(read)
}

// Operations lists, by id, those of a mission's operations that the principal may read.
func (e *Engine) Operations(ctx context.Context, who Principal, mission string, page Page) (List[Operation], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[Operation]{}, err
	}
	return list(ctx, e, state.KindCall, mission, page, func(t *turn, row Row) (*Operation, error) {
		t.Load(state.KindCall, row)
		if allowed, err := t.mayReadOperation(who, row.ID); !allowed {
			return nil, err
		}
		return t.Operation(row.ID), nil
	})
}

// OperationDetails are an operation and its last attempt.
type OperationDetails struct {
	Operation
	Attempt Attempt `json:"attempt"`
}

func (t *turn) operationDetails(id string) (OperationDetails, error) {
	operation := t.Operation(id)
	if operation == nil {
		return OperationDetails{}, model.NotFound("operation", id)
	}
	return OperationDetails{Operation: *operation, Attempt: t.WithResult(t.LastAttempt(id))}, nil
}

// Operation returns one operation. The shipped policy lets its requester read it.
func (e *Engine) Operation(ctx context.Context, who Principal, mission, id string) (OperationDetails, error) {
	if !finite.IsText(id) {
		return OperationDetails{}, model.NotFound("operation", id)
	}
	return get(ctx, e, who, mission, func(read *Entry) { read.OperationID = id }, func(t *turn) (OperationDetails, error) { return t.operationDetails(id) })
}

// Unresolved lists, oldest first, the operations whose last attempt is prepared, dispatched or
// unknown, of those that the principal may read.
func (e *Engine) Unresolved(ctx context.Context, who Principal, mission string, page Page) (List[OperationDetails], error) {
	if _, err := e.Mission(ctx, who, mission); err != nil {
		return List[OperationDetails]{}, err
	}
	return e.openAttempts(ctx, mission, page, &who)
}

// openAttempts lists the unresolved operations that the reader may see, or all if reader is nil.
func (e *Engine) openAttempts(ctx context.Context, mission string, page Page, reader *Principal) (List[OperationDetails], error) {
	return list(ctx, e, state.KindOpen, mission, page, func(t *turn, row Row) (*OperationDetails, error) {
		open, err := state.Decode[state.Open](state.KindOpen, row.ID, row.Value)
		if err != nil {
			return nil, model.Unavailable(err)
		}
		if !t.LastAttempt(open.Operation).Status.Open() {
			return nil, nil
		}
		if reader != nil {
			if allowed, err := t.mayReadOperation(*reader, open.Operation); !allowed {
				return nil, err
			}
		}
		details, err := t.operationDetails(open.Operation)
		return &details, err
	})
}
