package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/devdir"
)

const (
	// DefaultBudget is a development mission's budget until one is given.
	DefaultBudget = 1_000_000
	maxBudget     = 1_000_000_000_000_000_000
	// maxAdded is how many tools of the longest names surely fit in one command.
	maxAdded = 500
)

// A Mission is a development mission, which its first call makes.
type Mission struct {
	ID string
	// Budget is the most that its calls may ever cost. Nil keeps the one that it has.
	Budget *finite.Quantity
	// IsSibling, if set, picks the missions from store format 1 that share its budget.
	IsSibling func(id string) bool
}

// OwnerConfig is what an [Owner] works with. All of it is required.
type OwnerConfig struct {
	Engine *engine.Engine
	Store  engine.Store
	Pricer engine.Pricer
	// Who returns the person in whose name commands are sent.
	Who    func() engine.Principal
	Logger *zerolog.Logger
}

// An Owner does what a person would for a development mission: it makes it, amends it as
// tools and resources appear or the budget changes, and grants each agent all of it.
// It reads the mission for each call, since people and other processes change it too.
type Owner struct {
	config  OwnerConfig
	mission string
	// reader permits every read, since the Owner shows what it reads to nobody.
	reader *engine.Engine
	// siblings is fixed by NewOwner.
	siblings []string

	mu     sync.Mutex
	exists bool
	// budget is the one that was asked for, until the mission has it.
	budget *finite.Quantity
	grants map[string]grantsRead
}

// grantsRead are a mission's grants, as they were when its GrantChanges was at least changes.
type grantsRead struct {
	changes uint64
	list    []engine.Grant
}

// errChanged means that another process got there first, so the mission must be read again.
var errChanged = errors.New("other processes keep changing the mission")

var host = engine.Principal{ID: devdir.Host, Kind: engine.Host}

func permitReads(_ context.Context, query *engine.Query) (engine.Decision, error) {
	return engine.Decision{
		Allowed: query.Type == engine.TypeRead, Policy: finite.Allow, MandatoryChecksOK: true,
		Context: finite.Context{Actor: query.Principal.ID, PolicyRevision: "reader", DecisionClass: finite.Deterministic},
	}, nil
}

func refuse(code finite.Code, format string, args ...any) error {
	return &engine.Refusal{Code: code, Reasons: []string{fmt.Sprintf(format, args...)}}
}

// NewOwner returns a mission's owner, and sets the budget if the mission exists. Otherwise the first call makes it.
func NewOwner(ctx context.Context, config OwnerConfig, mission Mission) (_ *Owner, err error) {
	if mission.Budget != nil && finite.Q(maxBudget).Less(*mission.Budget) {
		return nil, fmt.Errorf("the budget can be at most %d", uint64(maxBudget))
	}
	o := &Owner{config: config, mission: mission.ID, budget: mission.Budget, grants: map[string]grantsRead{}}
	if o.reader, err = engine.New(engine.Config{Store: config.Store, Authorizer: engine.AuthorizerFunc(permitReads)}); err != nil {
		return nil, err
	}
	missions, err := o.missionIDs(ctx)
	o.exists = slices.Contains(missions, o.mission)
	o.siblings = slices.DeleteFunc(missions, func(id string) bool { return mission.IsSibling == nil || !mission.IsSibling(id) })
	if err != nil || !o.exists {
		return o, err
	}
	return o, retryOnChange(func() error {
		_, err := o.syncBudget(ctx)
		return err
	})
}

// Missions returns the mission and its siblings.
func (o *Owner) Missions() []string { return append([]string{o.mission}, o.siblings...) }

func (o *Owner) missionIDs(ctx context.Context) (ids []string, err error) {
	for mission, err := range engine.All(func(page engine.Page) (engine.List[engine.Mission], error) {
		return o.reader.Missions(ctx, host, page)
	}) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, mission.Contract.MissionID)
	}
	return ids, nil
}

func retryOnChange(try func() error) (err error) {
	for range 20 {
		if err = try(); !errors.Is(err, errChanged) {
			break
		}
	}
	return err
}

// Provide returns the mission in which an agent begins an action, once a grant covers it. It returns a
// grant only if one was revoked: name it in the call, and the engine refuses that. The resource's other tools, if they
// are listed, are granted at the same time.
func (o *Owner) Provide(ctx context.Context, agent engine.Principal, action finite.Action, listed []string) (mission, grant string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var held agentGrants
	err = retryOnChange(func() (err error) {
		held, err = o.provide(ctx, agent, action, listed)
		return err
	})
	return held.contract.MissionID, held.revoked, err
}

func (o *Owner) provide(ctx context.Context, agent engine.Principal, action finite.Action, listed []string) (held agentGrants, err error) {
	if !o.exists {
		if err := o.create(ctx, action, listed); err != nil {
			return held, err
		}
		o.exists = true
	}
	mission, err := o.syncBudget(ctx)
	if err != nil {
		return held, err
	}
	if held, err = o.readAgentGrants(ctx, agent, mission, action.Resource); err != nil || held.stopped {
		return held, err
	}
	if held, err = o.grantsWithinSharedBudget(ctx, held, action); err != nil || held.stopped {
		return held, err
	}
	return held, o.grantAction(ctx, held, action, listed)
}

// create makes the mission, unless another process has.
func (o *Owner) create(ctx context.Context, action finite.Action, listed []string) error {
	if missions, err := o.missionIDs(ctx); err != nil || slices.Contains(missions, o.mission) {
		return err
	}
	budget := finite.Q(DefaultBudget)
	if o.budget != nil {
		budget = *o.budget
	}
	farOff := finite.Millis(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	contract := finite.NewContract(o.mission, budget, farOff, toolsToAdd(nil, action.Capability, listed, maxAdded), []string{action.Resource})
	_, err := o.config.Engine.CreateMission(ctx, o.config.Who(), contract)
	if errors.Is(err, finite.ErrDuplicateID) {
		return nil
	}
	return err
}

// syncBudget returns the mission, once it has the budget that was asked for.
func (o *Owner) syncBudget(ctx context.Context) (engine.Mission, error) {
	mission, err := o.reader.Mission(ctx, host, o.mission)
	if err != nil || o.budget == nil {
		return mission, err
	}
	siblings, err := o.readSiblings(ctx)
	if err != nil {
		return mission, err
	}
	was, budget, floor := mission.Contract.Budget, *o.budget, used(append(siblings, mission))
	if budget.Less(floor) {
		budget = floor
	}
	if budget != was && mission.State != finite.Closed {
		if err := o.amend(ctx, o.mission, &finite.AmendMission{Budget: &budget}); err != nil {
			return mission, err
		}
		mission.Contract.Budget = budget
		o.config.Logger.Info().Str("mission", o.mission).Stringer("from", was).Stringer("to", budget).Msg("amended the budget")
	}
	if budget != *o.budget {
		o.config.Logger.Warn().Str("mission", o.mission).Msgf("the budget cannot be %s, since %s is spent or reserved; nothing is left", o.budget, floor)
	}
	o.budget = nil
	return mission, nil
}

func used(missions []engine.Mission) (sum finite.Quantity) {
	for _, mission := range missions {
		sum = sum.Add(mission.Spent).Add(mission.Reserved)
	}
	return sum
}

func (o *Owner) amend(ctx context.Context, mission string, amendment *finite.AmendMission) error {
	_, err := o.config.Engine.Apply(ctx, o.config.Who(), mission, amendment)
	switch engine.CodeOf(err) {
	case finite.ErrBudgetExhausted:
		return errChanged
	case finite.ErrAuthorityDenied:
		return refuse(finite.ErrAuthorityDenied, "mission %q must be amended, which the policy refuses: %q. "+
			"If its Rego has no rule for amendMission, run `writ init` into a new directory, and copy writ/shipped from there over the policy's own", mission, err.Error())
	default:
		return err
	}
}

// agentGrants are what an agent holds in a mission, on one resource.
type agentGrants struct {
	agent    engine.Principal
	contract finite.Contract
	grants   int
	// granted are the tools of its grants that are as large as the budget, so that only the budget binds.
	granted []string
	// stopped says that a person has stopped the mission, or revoked one of the agent's grants.
	stopped bool
	revoked string
}

func (o *Owner) readAgentGrants(ctx context.Context, agent engine.Principal, mission engine.Mission, resource string) (agentGrants, error) {
	held := agentGrants{agent: agent, contract: mission.Contract, stopped: mission.State != finite.Open}
	grants, err := o.grantsOf(ctx, mission)
	for _, grant := range grants {
		held.grants++
		switch {
		case grant.Subject != agent.ID:
		case grant.Revoked:
			held.revoked, held.stopped = grant.ID, true
		case !grant.Limit.Less(held.contract.Budget) && grant.ExpiresAt == held.contract.Deadline && slices.Contains(grant.Resources, resource):
			held.granted = append(held.granted, grant.Actions...)
		}
	}
	return held, err
}

// grantsOf returns a mission's grants. It reads them again only if one was issued or revoked, so what they have spent may be out of date.
func (o *Owner) grantsOf(ctx context.Context, mission engine.Mission) (list []engine.Grant, _ error) {
	id := mission.Contract.MissionID
	if read := o.grants[id]; read.changes == mission.GrantChanges {
		return read.list, nil
	}
	for grant, err := range engine.All(func(page engine.Page) (engine.List[engine.Grant], error) { return o.reader.Grants(ctx, host, id, page) }) {
		if err != nil {
			return nil, err
		}
		list = append(list, grant)
	}
	o.grants[id] = grantsRead{mission.GrantChanges, list}
	return list, nil
}

// grantAction makes sure that the contract and a grant list the action.
func (o *Owner) grantAction(ctx context.Context, held agentGrants, action finite.Action, listed []string) error {
	tool, mission := action.Capability, held.contract.MissionID
	if slices.Contains(held.granted, tool) {
		return nil
	}
	var amendment finite.AmendMission
	if !slices.Contains(held.contract.Resources, action.Resource) {
		amendment.Resources = []string{action.Resource}
	}
	if !slices.Contains(held.contract.Actions, tool) {
		room := finite.MaxSetMembers - len(held.contract.Actions)
		if room == 0 {
			return refuse(finite.ErrAuthorityDenied, "mission %q already lists %d tools, and can take no more", mission, finite.MaxSetMembers)
		}
		amendment.Actions = toolsToAdd(held.contract.Actions, tool, listed, min(room, maxAdded))
	}
	if amendment.Actions != nil || amendment.Resources != nil {
		return cmp.Or(o.amend(ctx, mission, &amendment), errChanged)
	}
	contracted := slices.DeleteFunc(slices.Clone(listed), func(other string) bool { return !slices.Contains(held.contract.Actions, other) })
	// Processes that race choose one id, so only one of them issues the grant.
	grant := held.contract.NewGrant(fmt.Sprint("tools-", held.grants+1), held.agent.ID, held.contract.Budget)
	grant.Actions, grant.Resources = toolsToAdd(held.granted, tool, contracted, maxAdded), []string{action.Resource}
	_, err := o.config.Engine.Apply(ctx, o.config.Who(), mission, &finite.IssueGrant{Grant: grant})
	if err == nil {
		return nil
	}
	now, unread := o.reader.Mission(ctx, host, mission)
	if errors.Is(err, finite.ErrDuplicateID) || unread == nil && now.Contract.Budget != held.contract.Budget {
		return errChanged
	}
	return err
}

// toolsToAdd returns the tool and then the listed ones that are not in had, up to most in all.
func toolsToAdd(had []string, tool string, listed []string, most int) []string {
	names := []string{tool}
	for _, other := range listed {
		if len(names) < most && finite.IsText(other) && !slices.Contains(had, other) && !slices.Contains(names, other) {
			names = append(names, other)
		}
	}
	return names
}
