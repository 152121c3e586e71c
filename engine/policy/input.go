package policy

import (
	"encoding/json"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/policy/internal/input"
)

// Input returns, as JSON, the whole input that Rego could read for a query. It suits `opa eval --input`.
//
// Every input has principal, mission, command and now, which is in Unix milliseconds. Quantities are exact
// numbers. The command is as sent, less its context and verdict; for createMission, read, propose, reject and
// clearFact it holds only type. The other parts are absent where they do not apply or the record does not exist:
//
//   - admit, retry, dispatch, settle, and a read of a call have requester, action, subject, amount, run and
//     grant. The first three also have facts. At dispatch, mission.reserved includes the amount and the
//     principal may be the host, so a rule about the agent reads requester.
//   - approve, reject and a read of a request have requester and requirement, and the parts of the call or
//     the proposal that it is about.
//   - propose has requester and proposed, and the run of a plan or the grant that it is about.
//   - grant and revokeGrant have grant, and a read of one's own grant has requester too. Wherever a
//     grant has a parent, there is parentGrant.
//   - withdrawApproval has approvers, the ids of those who gave the approval. It and the commands about a run have run.
//   - amendMission always has command.actions and command.resources, and mission is as it was before.
//
// A suspended mission has mission.suspendedBy if one person stopped it, and a paused run has run.pausedBy.
func Input(query *engine.Query) ([]byte, error) {
	value, err := ast.JSON(input.Root.Of(query).Value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// InputSchema returns the closed JSON Schema of the input, against which every
// policy is type-checked. It suits `opa check --schema`.
func InputSchema() []byte {
	schema := input.Root.Schema()
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "The input of a Writ policy"
	// A schema is only maps, strings and booleans.
	text, _ := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n')
}
