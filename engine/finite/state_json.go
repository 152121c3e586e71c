package finite

import "github.com/go-json-experiment/json"

type runJSON struct {
	ID        string   `json:"id"`
	State     RunState `json:"state"`
	SegmentID string   `json:"segmentId"`
	Segments  []string `json:"segments"`
	Epoch     Quantity `json:"epoch"`
	PlanID    string   `json:"planId"`
	PlanIDs   []string `json:"planIds"`
}

type approvalJSON struct {
	Approval
	Withdrawn  bool     `json:"withdrawn"`
	Operations []string `json:"operations"`
}

type operationJSON struct {
	ID          string   `json:"id"`
	RunID       string   `json:"runId"`
	GrantID     string   `json:"grantId"`
	Subject     string   `json:"subject"`
	ApprovalID  *string  `json:"approvalId"`
	Action      Action   `json:"action"`
	Fingerprint string   `json:"fingerprint"`
	Effect      Effect   `json:"effect"`
	AttemptIDs  []string `json:"attemptIds"`
}

type stateJSON struct {
	Contract     Contract                  `json:"contract"`
	Revision     Quantity                  `json:"revision"`
	MissionState MissionState              `json:"missionState"`
	Spent        Quantity                  `json:"spent"`
	Reserved     Quantity                  `json:"reserved"`
	Runs         map[string]*runJSON       `json:"runs"`
	Grants       map[string]*GrantRecord   `json:"grants"`
	Approvals    map[string]*approvalJSON  `json:"approvals"`
	Operations   map[string]*operationJSON `json:"operations"`
	Attempts     map[string]Attempt        `json:"attempts"`
	Waits        map[string]*WaitRecord    `json:"waits"`
	Assessments  map[string]*Assessment    `json:"assessments"`
}

// MarshalJSON returns the state in the protocol's form, with the lists that the
// records only count.
func (s *State) MarshalJSON() ([]byte, error) {
	out := stateJSON{
		Contract: s.Contract, Revision: Q(s.Summary.Revision), MissionState: s.Summary.State,
		Spent: s.Summary.Spent, Reserved: s.Summary.Reserved,
		Runs: s.runsJSON(), Grants: s.Grants, Waits: s.Waits, Assessments: s.Assessments,
		Approvals: map[string]*approvalJSON{}, Operations: map[string]*operationJSON{}, Attempts: map[string]Attempt{},
	}
	for id, approval := range s.Approvals {
		out.Approvals[id] = &approvalJSON{Approval: approval.Approval, Withdrawn: approval.Withdrawn}
	}
	for id, o := range s.Operations {
		out.Operations[id] = &operationJSON{
			ID: id, RunID: o.RunID, GrantID: o.GrantID, Subject: o.Subject, Action: o.Action, Fingerprint: o.Fingerprint, Effect: o.Effect,
		}
		if approval := out.Approvals[o.ApprovalID]; approval != nil {
			out.Operations[id].ApprovalID = &o.ApprovalID
			setAt(&approval.Operations, o.ApprovalUse-1, id)
		}
	}
	for id, attempt := range s.Attempts {
		if operation := out.Operations[attempt.OperationID]; operation != nil {
			setAt(&operation.AttemptIDs, attempt.Number-1, id)
		}
		shown := *attempt
		shown.Number = 0
		out.Attempts[id] = shown
	}
	return json.Marshal(out, json.Deterministic(true))
}

func (s *State) runsJSON() map[string]*runJSON {
	runs := make(map[string]*runJSON, len(s.Runs))
	for id, run := range s.Runs {
		runs[id] = &runJSON{
			ID: id, State: run.State, SegmentID: run.SegmentID, Epoch: Q(run.Epoch), PlanID: run.PlanID,
			Segments: []string{firstSegment(id)}, PlanIDs: []string{firstPlan},
		}
	}
	for name, position := range s.Names {
		if run := runs[name.RunID]; run != nil && name.Kind == SegmentName {
			setAt(&run.Segments, position, name.ID)
		} else if run != nil && name.Kind == PlanName {
			setAt(&run.PlanIDs, position, name.ID)
		}
	}
	return runs
}

func setAt(list *[]string, position uint64, id string) {
	for uint64(len(*list)) <= position {
		*list = append(*list, "")
	}
	(*list)[position] = id
}
