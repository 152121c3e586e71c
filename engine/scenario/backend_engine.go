package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/engine/policy"
)

// playerHost is the principal that opens missions, finishes calls and looks up requests.
var playerHost = engine.Principal{ID: "scenario", Kind: engine.Host}

// unnamedHost is how a result names playerHost.
const unnamedHost = "host"

// An engineBackend takes each step through a real engine.
type engineBackend struct {
	engine     *engine.Engine
	store      engine.Store
	approvers  *approvers.Approvers[actor]
	principals map[string]actor
	mission    string
	// requests holds the latest request for each topic and requirement.
	requests map[requestKey]string
	// tickets holds the latest ticket of each call.
	tickets map[string]string
	// listing is what the policy lists, if the case has no contract.
	listing   policy.Listing
	explained explanationLog

	// The engine reads the clock and reports entries on goroutines of its own.
	mu  sync.Mutex
	now finite.Quantity
	// mirror is nil when it has lost track of the journal.
	mirror *mirror
	// settleRefused has the attempts with a refused settlement, which may have counted an overrun.
	settleRefused map[string]bool
}

type requestKey struct {
	about       topic
	requirement string
}

// explainTimeout leaves a policy, which has a time limit of its own, the time to explain itself.
const explainTimeout = 5 * time.Minute

func newEngineBackend(p Player, c *Case) (*engineBackend, error) {
	store, authorizer := p.Store, p.Authorizer
	if authorizer == nil {
		return nil, errors.New("a case with principals needs an authorizer")
	}
	b := &engineBackend{
		store: store, principals: c.principals, approvers: approvers.New("scenario", checkScope),
		requests: map[requestKey]string{}, tickets: map[string]string{}, settleRefused: map[string]bool{},
	}
	if lister, ok := authorizer.(lister); ok && c.contract == nil {
		b.listing = lister.Listing()
	}
	config := engine.Config{Store: store, Authorizer: testedAuthorizer{authorizer: authorizer}, Approvers: b.approvers, Host: playerHost, Clock: b.clock, Observe: b.follow}
	if p.Explain {
		explainer, ok := authorizer.(explainer)
		if !ok {
			return nil, errors.New("to explain its decisions, the authorizer must be a *policy.Policy")
		}
		config.Authorizer, config.AuthorizeTimeout = testedAuthorizer{authorizer, explainer, &b.explained}, explainTimeout
	}
	var err error
	b.engine, err = engine.New(config)
	return b, err
}

func checkScope(_ context.Context, who actor, requirement approvers.Requirement) (approvers.Reviewer, error) {
	if !slices.Contains(who.scopes, requirement.Scope()) && !slices.Contains(who.scopes, "approve:*") {
		return approvers.Reviewer{}, approvers.NotAuthorized(fmt.Sprintf("%q lacks the scope %q", who.ID, requirement.Scope()))
	}
	return approvers.Reviewer{
		Subject: who.ID, Roles: who.Roles, Attributes: who.Attributes, Missions: who.Missions, Automated: who.Kind != engine.Human,
	}, nil
}

func (b *engineBackend) clock() finite.Quantity {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.now
}

// follow applies each new entry to the mirror. It drops the mirror, to be read from the store again,
// if another process writes to the mission or the engine does more than the core: an amendment or an overrun.
func (b *engineBackend) follow(entry *engine.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if settle, ok := entry.Parsed.(*finite.Settle); ok {
		if entry.Kind == engine.RefusalEntry && entry.Permitted() || b.settleRefused[settle.AttemptID] {
			b.settleRefused[settle.AttemptID], b.mirror = true, nil
		}
	}
	if b.mirror == nil {
		return
	}
	failed := entry.Kind == engine.CommandEntry && b.mirror.follow(entry) != nil
	if failed || b.mirror.Summary.Revision != entry.Revision {
		b.mirror = nil
	}
}

func (b *engineBackend) current(ctx context.Context) (*mirror, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.mirror == nil {
		state, err := b.stored(ctx)
		if err != nil {
			return nil, err
		}
		b.mirror = newMirror(state)
	}
	return b.mirror, nil
}

func (b *engineBackend) stored(ctx context.Context) (*finite.State, error) {
	return state.Snapshot(ctx, b.store, b.mission)
}

func (*engineBackend) parseOptions(contract finite.Contract) finite.ParseOption {
	return contract.ParseOptions() | finite.VerdictOptional | finite.AllowAmendments
}

func (b *engineBackend) open(ctx context.Context, c *Case) (contract finite.Contract, err error) {
	if c.contract != nil {
		contract, err = finite.ParseContract(c.contract)
	} else {
		contract, err = defaultContract(c, b.listing)
	}
	if err != nil {
		return finite.Contract{}, err
	}
	b.mission = contract.MissionID
	if _, err = b.engine.SeedMission(ctx, contract); err == nil && c.contract == nil {
		err = b.grantAgents(ctx, contract)
	}
	return contract, err
}

func (b *engineBackend) perform(ctx context.Context, step *step, now finite.Quantity, result *Result) (err error) {
	b.mu.Lock()
	b.now = now
	b.mu.Unlock()
	who, named := b.principals[step.as]
	if !named {
		who, result.Who = actor{Principal: playerHost}, unnamedHost
	}
	switch {
	case step.call != nil:
		err = b.call(ctx, who, step.call, step.ending, result)
	case step.ending != nil:
		err = b.finish(ctx, who.Principal, step.ending.id, step.ending.report, result)
	case step.answer != nil:
		result.Reasons, err = b.answer(ctx, who, step.answer)
	case step.proposal != nil:
		result.Reasons, err = b.propose(ctx, who, step.proposal)
	default:
		result.Reasons, err = b.send(ctx, who, step.command)
	}
	result.Explanations = b.explained.take()
	return err
}

func (b *engineBackend) call(ctx context.Context, who actor, c *call, e *ending, result *Result) error {
	dispatch, err := b.engine.BeginJSON(ctx, who.Principal, b.mission, c.text)
	if err != nil {
		if c.parsed != nil && c.parsed.ID != "" {
			b.noteRequests(c.parsed.ID, err)
		}
		return err
	}
	b.tickets[dispatch.OperationID], result.began = dispatch.Ticket, true
	if e.outcome == engine.CallOpen {
		result.operationID, result.Outcome = dispatch.OperationID, fmt.Sprintf("open, with %s reserved", dispatch.Amount)
		return nil
	}
	result.Outcome = "the call had begun, and it is its finish that was refused" // unless finish says otherwise
	return b.finish(ctx, playerHost, dispatch.OperationID, e.report, result)
}

func (b *engineBackend) finish(ctx context.Context, who engine.Principal, id string, report engine.Report, result *Result) error {
	report.Ticket, result.operationID = b.tickets[id], id
	outcome, err := b.engine.Finish(ctx, who, b.mission, id, report)
	if err == nil {
		result.Outcome = outcomeText(outcome)
	}
	return err
}

func (b *engineBackend) send(ctx context.Context, who actor, data []byte) ([]string, error) {
	receipt, err := b.engine.ApplyJSON(ctx, who.Principal, b.mission, data)
	if engine.CodeOf(err) == engine.ErrApprovalRequired {
		command, _ := finite.ParseCommand(data, finite.VerdictOptional|finite.AllowFractions)
		if admit, ok := command.(*finite.Admit); ok {
			b.noteRequests(admit.OperationID, err)
		}
	}
	return receipt.Reasons, err
}

// noteRequests remembers the requests, if any, that a refused call waits for.
func (b *engineBackend) noteRequests(operationID string, err error) {
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok && refusal.Code == engine.ErrApprovalRequired {
		for _, request := range refusal.Requests {
			b.requests[requestKey{topic{id: operationID}, request.Requirement.Name}] = request.ID
		}
	}
}

func (b *engineBackend) propose(ctx context.Context, who actor, p *proposal) (_ []string, err error) {
	var proposed engine.Proposal
	if proposed.Command, err = finite.ParseCommand(p.command, finite.VerdictOptional|finite.AllowAmendments); err != nil {
		return nil, err
	}
	if p.document != nil {
		if proposed.Document, err = finite.ParseObject(p.document); err != nil {
			return nil, err
		}
	}
	request, err := b.engine.Propose(ctx, who.Principal, b.mission, proposed)
	if err != nil {
		return nil, err
	}
	about := topic{proposed: true}
	switch c := proposed.Command.(type) {
	case *finite.IssueGrant:
		about.id = c.Grant.ID
	case *finite.ActivatePlan:
		about.id = c.PlanID
	default:
		about.id = c.Type()
	}
	b.requests[requestKey{about, request.Requirement.Name}] = request.ID
	return request.Reasons, nil
}

func (b *engineBackend) answer(ctx context.Context, who actor, a *answer) ([]string, error) {
	id, err := b.pending(ctx, a)
	if err != nil {
		return nil, err
	}
	proof, err := engine.Prove(ctx, b.engine, b.approvers, who, id)
	if err != nil {
		return nil, err
	}
	if !a.approve {
		_, err = b.engine.Reject(ctx, id, proof, a.terms.Note)
		return nil, err
	}
	request, err := b.engine.Approve(ctx, id, proof, a.terms)
	if err != nil || request.Status != engine.Pending {
		return nil, err
	}
	return []string{fmt.Sprintf("%d of %d people have approved", len(request.Answers), request.Requirement.Quorum)}, nil
}

// pending returns the id of the request that an answer is for.
func (b *engineBackend) pending(ctx context.Context, a *answer) (string, error) {
	absent := &engine.Refusal{Code: finite.ErrNotFound}
	id, opened := b.requests[requestKey{a.about, a.requirement}]
	if !opened {
		absent.Reasons = []string{fmt.Sprintf("%s has opened no request for the requirement %.300q", a.about, a.requirement)}
		return "", absent
	}
	request, err := b.engine.Request(withoutPolicy(ctx), playerHost, id)
	if err != nil || request.Status == engine.Pending {
		return id, err
	}
	absent.Reasons = []string{fmt.Sprintf("the %q request of %s is no longer pending: it is %s", a.requirement, a.about, request.Status)}
	return "", absent
}
