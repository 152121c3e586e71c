package finite

// A State is a whole mission in memory. It is not safe for concurrent use.
type State struct {
	Contract    Contract
	Summary     Summary
	Runs        map[string]*Run
	Grants      map[string]*GrantRecord
	Approvals   map[string]*ApprovalRecord
	Operations  map[string]*Operation
	Attempts    map[string]*Attempt
	Waits       map[string]*WaitRecord
	Assessments map[string]*Assessment
	// Names maps each name that a run has used to its position.
	Names map[Name]uint64
}

// NewState returns a new, open mission.
func NewState(contract Contract) (*State, error) {
	contract, err := contract.Checked()
	if err != nil {
		return nil, err
	}
	return &State{
		Contract: contract, Summary: Summary{State: Open},
		Runs: map[string]*Run{}, Grants: map[string]*GrantRecord{}, Approvals: map[string]*ApprovalRecord{},
		Operations: map[string]*Operation{}, Attempts: map[string]*Attempt{}, Waits: map[string]*WaitRecord{},
		Assessments: map[string]*Assessment{}, Names: map[Name]uint64{},
	}, nil
}

// Apply decides a command at the given time, believing its verdict. A refused
// command changes nothing, and its error is a [*Refusal].
func (s *State) Apply(command Command, now Quantity) error {
	data, err := MarshalCommand(command)
	if err != nil {
		return err
	}
	return s.ApplyJSON(data, now)
}

// ApplyJSON is [State.Apply] for a command's JSON.
func (s *State) ApplyJSON(data []byte, now Quantity) error {
	command, err := ParseCommand(data, s.Contract.ParseOptions())
	if err != nil {
		return err
	}
	changes, err := Reduce(&s.Contract, s.Summary, stateRecords{s}, command, now)
	if err != nil {
		return err
	}
	s.applyChanges(changes)
	return nil
}

func (s *State) applyChanges(changes *Changes) {
	s.Summary = changes.Summary
	if run := changes.Run; run != nil {
		s.Runs[run.ID] = run
	}
	for _, grant := range changes.Grants {
		s.Grants[grant.ID] = &grant
	}
	if approval := changes.Approval; approval != nil {
		s.Approvals[approval.ID] = approval
	}
	if operation := changes.Operation; operation != nil {
		s.Operations[operation.ID] = operation
	}
	if attempt := changes.Attempt; attempt != nil {
		s.Attempts[attempt.ID] = attempt
	}
	for _, wait := range changes.Waits {
		s.Waits[wait.WaitID] = &wait
	}
	if assessment := changes.Assessment; assessment != nil {
		s.Assessments[assessment.RunID] = assessment
	}
	if used := changes.Name; used != nil {
		s.Names[used.Name] = used.Position
	}
}

type stateRecords struct{ state *State }

func (r stateRecords) Run(id string) *Run                 { return r.state.Runs[id] }
func (r stateRecords) Grant(id string) *GrantRecord       { return r.state.Grants[id] }
func (r stateRecords) Approval(id string) *ApprovalRecord { return r.state.Approvals[id] }
func (r stateRecords) Operation(id string) *Operation     { return r.state.Operations[id] }
func (r stateRecords) Attempt(id string) *Attempt         { return r.state.Attempts[id] }
func (r stateRecords) Wait(id string) *WaitRecord         { return r.state.Waits[id] }
func (r stateRecords) Assessment(id string) *Assessment   { return r.state.Assessments[id] }

func (r stateRecords) Used(name Name) bool {
	_, used := r.state.Names[name]
	return used
}
