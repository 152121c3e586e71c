package finite

import "slices"

// AmendMission widens a mission's contract, or sets its budget. It is Writ's own
// command, outside finite-v1, and is parsed only with [AllowAmendments]. It widens no grant.
type AmendMission struct {
	// Actions and Resources are added to the contract's.
	Actions   []string `json:"actions,omitempty"`
	Resources []string `json:"resources,omitempty"`
	// Budget may be no less than is spent and reserved, and Deadline no earlier than it was.
	// With omitzero, a pointer to zero would be left out too.
	Budget   *Quantity `json:"budget,omitempty"`
	Deadline *Quantity `json:"deadline,omitempty"`
	Envelope
}

// Type implements [Command].
func (*AmendMission) Type() string { return "amendMission" }

func (c *AmendMission) read(f fields) {
	if f.has("actions") {
		c.Actions = f.set("actions")
	}
	if f.has("resources") {
		c.Resources = f.set("resources")
	}
	if f.has("budget") {
		c.Budget = new(f.quantity("budget"))
	}
	if f.has("deadline") {
		c.Deadline = new(f.quantity("deadline"))
	}
	if len(c.Actions)+len(c.Resources) == 0 && c.Budget == nil && c.Deadline == nil {
		f.fail("actions", `is missing; an amendment needs "actions", "resources", "budget" or "deadline"`)
	}
}

func (c *AmendMission) reduce(r *reducer) error {
	amended, used := *r.contract, r.Summary.Spent.Add(r.Summary.Reserved)
	amended.Actions, amended.Resources = union(amended.Actions, c.Actions), union(amended.Resources, c.Resources)
	switch {
	case r.Summary.State == Closed:
		return r.missionBlocked()
	case max(len(amended.Actions), len(amended.Resources)) > MaxSetMembers:
		return refuse(ErrInputLimit, "the contract would list %d actions and %d resources; the limit is %d of each", len(amended.Actions), len(amended.Resources), MaxSetMembers)
	case c.Budget != nil && c.Budget.Less(used):
		return refuse(ErrBudgetExhausted, "the budget cannot be %s, since %s is spent or reserved", c.Budget, used)
	case c.Deadline != nil && c.Deadline.Less(amended.Deadline):
		return refuse(ErrDeadline, "the deadline cannot move back from %s to %s; suspend the mission instead", amended.Deadline, c.Deadline)
	}
	if c.Budget != nil {
		amended.Budget = *c.Budget
	}
	if c.Deadline != nil {
		amended.Deadline = *c.Deadline
	}
	r.Contract = &amended
	return nil
}

func union(set, more []string) []string {
	listed := setOf(set)
	return append(slices.Clip(set), slices.DeleteFunc(slices.Clone(more), func(member string) bool { return listed[member] })...)
}
