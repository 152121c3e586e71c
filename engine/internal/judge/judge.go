// Package judge puts queries to an authorizer under a time-out, and checks and bounds its decisions.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
	"github.com/writ/writ/internal/chain"
)

// A Judge is an authorizer and how long one of its answers may take.
type Judge struct {
	Authorizer model.Authorizer
	Timeout    time.Duration
	// Interrupt, if set, ends the wait sooner.
	Interrupt <-chan struct{}
	// WithRoom, if set, runs an authorizer that is not quick once there is room for what it will decode.
	WithRoom func(ctx context.Context, work func()) error
}

// ErrInterrupted means that the wait was ended by [Judge.Interrupt].
var ErrInterrupted = errors.New("the decision was interrupted")

// Ask returns the first decision that does not permit, or else the last.
func (j Judge) Ask(ctx context.Context, queries ...*model.Query) (decision *model.Decision, err error) {
	for _, query := range queries {
		if decision, err = j.consult(ctx, query); errors.Is(err, model.ErrOverloaded) {
			return nil, err
		} else if err != nil {
			return nil, model.Refuse(model.ErrAuthorization, "the policy could not be evaluated, so nothing is permitted; an operator must look at the cause").Because(err)
		}
		if err := normalize(decision); err != nil {
			return nil, err
		}
		if !decision.Permits() {
			break
		}
	}
	return decision, nil
}

func (j Judge) consult(ctx context.Context, query *model.Query) (*model.Decision, error) {
	if lent, ok := query.Memory.(io.Closer); ok {
		defer lent.Close()
	}
	if quick, ok := j.Authorizer.(model.QuickAuthorizer); ok && ctx.Err() == nil {
		if decision, err := consultQuickly(quick, query); decision != nil || err != nil {
			return decision, err
		}
	}
	return j.consultInGoroutine(ctx, query)
}

// consultQuickly returns nil and no error if the authorizer needs more time.
func consultQuickly(authorizer model.QuickAuthorizer, query *model.Query) (_ *model.Decision, err error) {
	defer model.RecoverAs(&err)
	if decision, decided := authorizer.AuthorizeQuickly(authorizer, query); decided {
		return &decision, nil
	}
	return nil, nil
}

// consultInGoroutine calls the authorizer on another goroutine, so that one which ignores
// its context cannot hold up the mission.
func (j Judge) consultInGoroutine(ctx context.Context, query *model.Query) (*model.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, j.Timeout)
	defer cancel()
	var decision model.Decision
	err := errors.New("the authorizer ended its goroutine")
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		defer model.RecoverAs(&err)
		work := func() { decision, err = j.Authorizer.Authorize(ctx, query) }
		if j.WithRoom == nil {
			work()
		} else if full := j.WithRoom(ctx, work); full != nil {
			err = full
		}
	}()
	select {
	case <-returned:
		return &decision, cmp.Or(err, ctx.Err())
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-j.Interrupt:
		return nil, ErrInterrupted
	}
}

// maxIdentityBytes keeps an identity from being a second copy of the payload.
const maxIdentityBytes = 256

// normalize checks a decision's form, and copies what the authorizer may still hold.
func normalize(d *model.Decision) (err error) {
	d.Reasons = model.BoundReasons(d.Reasons)
	if d.Approvals, err = mergeRequirements(d.Approvals); err != nil {
		return model.Refuse(model.ErrAuthorization, "the policy asked for an approval that is not valid, so nothing is permitted").Because(err)
	}
	if err := checkMemory(d); err != nil {
		return model.Refuse(model.ErrAuthorization, "the policy asked to remember what is not valid, so nothing is permitted").Because(err)
	}
	if len(d.Identity) > maxIdentityBytes || !utf8.ValidString(d.Identity) {
		d.Identity = chain.Hash([]byte(d.Identity))
	}
	if offer := d.Standing; offer != nil {
		shown := model.BoundText(offer.Value)
		if shown != offer.Value {
			shown += " " + chain.Hash([]byte(offer.Value))
		}
		if d.Standing = offer.WithValue(shown); offer.Uses == 0 || offer.For == 0 {
			d.Standing = nil
		}
	}
	d.Context.DecisionClass = cmp.Or(d.Context.DecisionClass, finite.Deterministic)
	if d.Policy != finite.Allow && d.Policy != finite.Deny {
		d.Policy = finite.Indeterminate
	}
	if err := d.Context.Check(); err != nil {
		if d.Permits() {
			return model.Refuse(model.ErrAttributionRequired, "the authorizer must name an actor and a policy revision: %s", model.AsRefusal(err).Reasons[0])
		}
		d.Context = finite.Context{}
	}
	return nil
}

func checkMemory(d *model.Decision) error {
	for i := range d.Charges {
		charge := &d.Charges[i]
		if slices.ContainsFunc(d.Charges[:i], func(other model.Charge) bool { return other.Limit == charge.Limit }) {
			return fmt.Errorf("limit %.300q is charged twice", charge.Limit)
		}
		if err := charge.Check(); err != nil {
			return err
		}
	}
	for i := range d.Facts {
		if err := d.Facts[i].Check(); err != nil {
			return err
		}
	}
	return nil
}

// mergeRequirements keeps the highest version and quorum of each name, in name order.
func mergeRequirements(asked []approvers.Requirement) (merged []approvers.Requirement, err error) {
	for _, requirement := range asked {
		if !finite.IsText(requirement.Name) || requirement.Version < 0 || requirement.Quorum < 0 {
			return nil, fmt.Errorf("requirement %.300q has version %d and quorum %d; it needs a name, and neither may be negative",
				requirement.Name, requirement.Version, requirement.Quorum)
		}
		at, found := slices.BinarySearchFunc(merged, requirement.Name, func(r approvers.Requirement, name string) int { return cmp.Compare(r.Name, name) })
		if !found {
			merged = slices.Insert(merged, at, approvers.Requirement{Name: requirement.Name, Version: 1, Quorum: 1})
		}
		merged[at].Version, merged[at].Quorum = max(merged[at].Version, requirement.Version), max(merged[at].Quorum, requirement.Quorum)
		if len(merged) > model.MaxPendingRequests {
			return nil, fmt.Errorf("there are more than %d requirements", model.MaxPendingRequests)
		}
	}
	return merged, nil
}

// Denial is the refusal that a decision which does not permit amounts to.
func Denial(query *model.Query, decision *model.Decision) *model.Refusal {
	switch {
	case decision.LimitReached:
		return (&model.Refusal{Code: model.ErrLimitReached, Reasons: slices.Clone(decision.Reasons)}).RetryAt(decision.RoomAt, query.Now)
	case len(decision.Reasons) > 0:
		return &model.Refusal{Code: finite.ErrAuthorityDenied, Reasons: slices.Clone(decision.Reasons)}
	case decision.Allowed && decision.Policy == finite.Allow:
		return model.Refuse(finite.ErrAuthorityDenied, "a mandatory check on this %s did not pass", query.Type)
	default:
		return model.Refuse(finite.ErrAuthorityDenied, "the policy does not allow %q to %s (its verdict is %s)", query.Principal.ID, query.Type, decision.Policy)
	}
}
