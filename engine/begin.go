package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"time"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/engine/internal/queue"
)

// A Call is an action that a principal wants carried out. Only Mission and Action are required.
type Call struct {
	Mission string
	Action  finite.Action
	// OperationID makes the call safe to repeat. If it is empty, each call is a new operation.
	OperationID string
	// RunID is started on first use. The default is one run for each principal, always the same. A run that another
	// agent started is refused.
	RunID string
	// GrantID defaults to the principal's grant that covers the call and has room, and
	// of several, the first to expire.
	GrantID string
	// Amount is reserved beforehand, and is the most that the action may cost. Zero
	// means what the policy says that it costs, or 1.
	Amount finite.Quantity
	// Timeout replaces [Config.EffectTimeout].
	Timeout time.Duration
	// Wait is how long to wait for approval, and go on if it comes.
	Wait time.Duration
	// OnWait, if set, is told the requests each time that the call starts to wait for some.
	OnWait func([]RequestRef)

	// hasAmount lets a call in JSON give an amount of zero.
	hasAmount bool
}

// A Dispatch is an attempt whose effect may start, or may have.
type Dispatch struct {
	Mission     string
	OperationID string
	AttemptID   string
	// Ticket shows, when the call is finished, that the sender is the one who began it.
	Ticket string
	// Action is exactly what was decided. Its payload gives the canonical bytes.
	Action finite.Action
	Amount finite.Quantity
	// ApprovalID is the approval that the call relied on, if any.
	ApprovalID string
	// Repeatable says that the policy lets the call run while an identical one's outcome is unknown. Only Begin sets it.
	Repeatable bool
	// IdempotencyKey is the same for all attempts of an operation, and unique
	// across missions and stores.
	IdempotencyKey string
	// Deadline, in the mission's Unix milliseconds, is when the effect must be over.
	Deadline finite.Quantity
	// Ends is no later than the deadline, on this machine's clock. Only Begin sets it.
	Ends time.Time
}

// Begin admits and dispatches a call on one decision and in one commit. A nil error
// means: run it now, once, and then call [Engine.Finish].
//
// A repeat of an operation id is ALREADY_APPLIED or OUTCOME_UNKNOWN, with what is on record in [Refusal.Recorded],
// or DUPLICATE_ID if it is for another call. One that was not applied is tried again.
//
// While a call is in flight or unknown, its requester's other calls with the same capability, resource, and
// payload or identity are OUTCOME_UNKNOWN under any id, unless the policy marks them repeatable.
func (e *Engine) Begin(ctx context.Context, who Principal, call Call, options ...ApplyOption) (Dispatch, error) {
	in, err := e.receiveCall(ctx, who, call)
	if err != nil {
		return Dispatch{}, err
	}
	return e.begin(ctx, who, call.Mission, in, optionsOf(options))
}

// BeginJSON is [Engine.Begin] for a call's JSON, as the HTTP API takes it.
func (e *Engine) BeginJSON(ctx context.Context, who Principal, mission string, call []byte) (Dispatch, error) {
	in, err := e.receive(ctx, who, mission, call, parseCall)
	if err != nil {
		return Dispatch{}, err
	}
	return e.begin(ctx, who, mission, in, options{})
}

func (e *Engine) begin(ctx context.Context, who Principal, mission string, in input, o options) (Dispatch, error) {
	var giveUp time.Time
	if admit, ok := in.command.(*finite.Admit); ok {
		admit.Subject, admit.OperationID = who.ID, cmp.Or(admit.OperationID, newID())
		giveUp, o.timeout = time.Now().Add(in.call.Wait), in.call.Timeout
	}
	for waited := false; ; waited = true {
		dispatch, err := e.beginOnce(ctx, who, mission, in, o)
		if waited && err == nil && ctx.Err() != nil {
			// The caller has gone and will never get the ticket, so the call is released.
			return Dispatch{}, errors.Join(ctx.Err(), settleFailure(e.settle(ctx, dispatch, NotApplied())))
		}
		refusal, _ := errors.AsType[*Refusal](err)
		if refusal == nil || refusal.Code != ErrApprovalRequired || o.dryRun || !time.Now().Before(giveUp) {
			return dispatch, err
		}
		if in.call.OnWait != nil {
			in.call.OnWait(refusal.Requests)
		}
		if !e.awaitAnswers(ctx, who, refusal.Requests, giveUp) {
			return dispatch, err
		}
	}
}

func (e *Engine) beginOnce(ctx context.Context, who Principal, mission string, in input, o options) (dispatch Dispatch, err error) {
	decide := func(t *turn) error {
		entry := t.newEntry(who, "")
		entry.Via = model.ViaBegin
		err := t.setCommand(entry, in)
		if err == nil {
			dispatch, err = t.begin(entry, in.call.hasAmount, o)
		}
		return t.conclude(entry, err, o)
	}
	if o.dryRun {
		// It may have to start the run, so it has a view of its own that is never committed.
		err = e.read(ctx, who, mission, nil, decide)
	} else {
		j := commandJob(who, in.command, decide)
		j.lane = queue.Ordinary
		err = e.inMission(ctx, mission, j)
	}
	if err != nil {
		return Dispatch{}, err
	}
	return dispatch, nil
}

// begin applies the entry's admit. If the admit repeats an operation, it becomes a retry, a dispatch or a refusal
// instead.
func (t *turn) begin(entry *Entry, hasAmount bool, o options) (Dispatch, error) {
	who, admit := entry.Principal, new(*entry.Parsed.(*finite.Admit))
	entry.Parsed = admit
	if err := t.checkPrincipal(who); err != nil {
		return Dispatch{}, err
	}
	t.freeLapsed(entry, o)
	last := t.repeated(who, admit, hasAmount)
	if applied := last.Status == finite.AttemptSucceeded; applied || last.ID == "" || last.Status == finite.AttemptFailed {
		entry.PayloadKey = t.PayloadKey(&admit.Action)
		if kept := t.KeptFor(who.ID, entry.PayloadKey, &admit.Action); kept != nil && (!applied || kept.OperationID == admit.OperationID) {
			return Dispatch{}, t.refuseRepeat(entry, kept, t.ActionKey(&admit.Action))
		}
	}
	var err error
	switch last.Status {
	case "":
		err = t.fillDefaults(entry, admit, hasAmount)
	case finite.AttemptFailed:
		if t.Erased(admit.OperationID) {
			return Dispatch{}, erasedPayload(admit.OperationID)
		}
		if !hasAmount {
			admit.Amount, err = t.price(entry, admit)
		}
		admit.AttemptID, entry.PayloadKey = newID(), ""
		entry.Type, entry.Parsed = "retry", &finite.Retry{OperationID: admit.OperationID, AttemptID: admit.AttemptID, Amount: admit.Amount}
	case finite.AttemptPrepared:
		admit.AttemptID, admit.Amount = last.ID, last.Amount
		entry.Type, entry.Via, entry.Parsed = "dispatch", "", &finite.Dispatch{AttemptID: last.ID}
	case finite.AttemptDispatched, finite.AttemptUnknown, finite.AttemptSucceeded:
		err = t.refuseRepeat(entry, &Recorded{OperationID: admit.OperationID, Outcome: t.WithResult(last).Outcome()}, "")
	}
	if err != nil {
		return Dispatch{}, err
	}
	ends := time.Now().Add(cmp.Or(o.timeout, t.e.config.EffectTimeout))
	receipt, err := t.apply(entry, o)
	if err != nil {
		return Dispatch{}, err
	}
	dispatch := Dispatch{
		Mission: t.Mission, OperationID: admit.OperationID, AttemptID: admit.AttemptID, Action: admit.Action, Amount: admit.Amount,
		ApprovalID: receipt.ApprovalID, IdempotencyKey: receipt.IdempotencyKey, Deadline: receipt.Deadline, Ends: ends,
		Repeatable: entry.Decision.Repeatable,
	}
	if !o.dryRun {
		dispatch.Ticket = t.ticket(admit.OperationID, admit.AttemptID, receipt.Deadline)
	}
	return dispatch, nil
}

// repeated returns the last attempt of the operation that an admit repeats, or the zero value.
func (t *turn) repeated(who Principal, admit *finite.Admit, hasAmount bool) Attempt {
	if t.RequesterOf(admit.OperationID) != who.ID || !t.IsFor(admit.OperationID, &admit.Action) {
		return Attempt{}
	}
	if last := t.LastAttempt(admit.OperationID); !hasAmount || last.Amount == admit.Amount {
		return last
	}
	return Attempt{}
}

// refuseRepeat refuses a repeat, and gives the earlier call's outcome if the policy lets the principal read that
// call. A non-empty actionKey records that a kept result was delivered.
func (t *turn) refuseRepeat(entry *Entry, earlier *Recorded, actionKey string) error {
	entry.Type, entry.Parsed, entry.PayloadKey, entry.OperationID = TypeRead, nil, "", earlier.OperationID
	if err := t.authorize(entry); err != nil {
		return err
	}
	refusal := model.Refuse(ErrAlreadyApplied, "call %q has already taken effect, so it is not run again", earlier.OperationID)
	if earlier.Effect == finite.Unknown {
		refusal = outcomeUnknown(t.dispatchOf(t.LastAttempt(earlier.OperationID)))
	}
	entry.ActionKey, refusal.Recorded = actionKey, earlier
	return refusal
}

// fillDefaults gives a new call its attempt, grant, amount and run.
func (t *turn) fillDefaults(entry *Entry, admit *finite.Admit, hasAmount bool) (err error) {
	who := entry.Principal
	if admit.AttemptID = admit.OperationID; t.OperationOf(admit.AttemptID) != "" {
		admit.AttemptID = newID()
	}
	if admit.RunID == "" {
		admit.RunID = t.defaultRun(who)
		if run := t.Run(admit.RunID); run != nil && run.State.Ended() {
			return model.Refuse(finite.ErrExecutionBlocked, "the default run of %q is %s; name another run in the call", who.ID, run.State)
		}
	}
	covering := t.Covering(who.ID, &admit.Action, entry.Time)
	// Zero is checked here, because the policy refuses a low amount only where the capability has a cost.
	if admit.Amount.IsZero() {
		least := finite.Q(1)
		if t.HoldsGrant(who.ID) {
			if least, err = t.price(entry, admit); err != nil {
				return err
			}
		}
		if hasAmount && !least.IsZero() {
			return model.Refuse(finite.ErrAuthorityDenied, "the call's amount is 0; give at least %s, or leave it out", least)
		}
		admit.Amount = least
	}
	switch {
	case admit.GrantID != "":
	case len(covering) > 0:
		admit.GrantID, entry.AnyGrant = t.ChooseGrant(covering, admit.Amount), true
	default:
		return t.refuseWithoutGrant(entry)
	}
	if t.Run(admit.RunID) == nil {
		start := t.newEntry(who, "startRun")
		start.Parsed = &finite.StartRun{RunID: admit.RunID}
		_, err = t.apply(start, options{})
	}
	return err
}

// refuseWithoutGrant gives the policy's denial first, since a new grant would not help then. The policy is not
// asked about a principal who holds no grant at all, so that strangers cannot cause work.
func (t *turn) refuseWithoutGrant(entry *Entry) error {
	who := entry.Principal
	if t.HoldsGrant(who.ID) {
		if err := t.authorize(entry); err != nil {
			return err
		}
	}
	return t.WhyNoGrant(who.ID, entry.Action(), entry.Time)
}

// defaultRun has a part that nobody can guess, so that no other agent can start it first.
func (t *turn) defaultRun(who Principal) string {
	name := []rune(who.ID)
	return string(name[:min(len(name), 200)]) + "~" + t.DerivedID("run", who.ID)[:10]
}

// price returns 1 where the cost cannot be worked out, and leaves the denial to the policy.
func (t *turn) price(entry *Entry, admit *finite.Admit) (finite.Quantity, error) {
	pricer, ok := t.e.config.Authorizer.(Pricer)
	if !ok {
		return finite.Q(1), nil
	}
	var cost finite.Quantity
	var failure error
	query, done := t.PriceQuery(entry, admit)
	defer done()
	err := t.e.withDecodeBudget(t.interrupt, weightOf(&admit.Action), func() {
		defer model.RecoverAs(&failure)
		cost, failure = pricer.Cost(t.interrupt, query)
	})
	if t.interrupt.Err() != nil && cmp.Or(err, failure) != nil {
		t.Fail("%w", queue.ErrInterrupted)
	}
	if failure != nil {
		cost = finite.Q(1)
	}
	return model.Capped(cost), err
}

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// newID starts with the time, so that new records lie together in the store.
func newID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16)
	_, _ = rand.Read(id[6:]) // It never fails.
	return idEncoding.EncodeToString(id[:15])
}
