package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing/fstest"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/policies"
)

const (
	agentCount   = 100
	missionCount = 10
	manyCallers  = 64
	refundCap    = 5000
)

// The rules, which every peer gets in its own language: an agent acts as itself,
// within its missions. On each resource, support may read, refund up to the cap,
// and delete with an approval. All else is denied.
const (
	permissionsOfResource = `{"owners": ["finance"], "capabilities": {
		"read":   {"roles": ["support"]},
		"refund": {"roles": ["support"]},
		"delete": {"roles": ["support"], "approval": {"name": "delete"}}}}`
	oneRule = `{"refund": {"rules": [{"name": "cap", "require": "payload.amount <= 5000"}]}}`
	// fullChecks are for the whole engine, which no peer has.
	fullChecks = `{"refund": {
		"schema": {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number"}}},
		"cost": "payload.amount",
		"rules": [{"name": "cap", "require": "payload.amount <= 5000"}]}}`

	permissionsFile = "writ/permissions/data.json"
	checksFile      = "writ/checks/data.json"
)

// bundleSource returns the shipped Rego with data for a number of resources.
func bundleSource(resources int, checks string) (fstest.MapFS, error) {
	source := fstest.MapFS{}
	err := fs.WalkDir(policies.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.rego") {
			return err
		}
		data, err := fs.ReadFile(policies.FS, path)
		source[path] = &fstest.MapFile{Data: data}
		return err
	})
	members := make([]string, resources)
	for i := range members {
		members[i] = fmt.Sprintf("%q: %s", resourceName(i), permissionsOfResource)
	}
	source[permissionsFile] = &fstest.MapFile{Data: []byte("{" + strings.Join(members, ",") + "}")}
	source[checksFile] = &fstest.MapFile{Data: []byte(checks)}
	return source, err
}

func resourceName(i int) string { return fmt.Sprintf("shop-%05d", i) }
func missionName(i int) string  { return fmt.Sprint("mission-", i) }

// agentOf returns one of the agents, who are dealt out among the missions.
func agentOf(i, missions int) engine.Principal {
	return engine.Principal{ID: fmt.Sprint("agent-", i), Kind: engine.Agent, Roles: []string{"support"}, Missions: []string{missionName(i % missions)}}
}

// intern has a role that no resource lists.
var intern = engine.Principal{ID: "intern", Kind: engine.Agent, Roles: []string{"marketing"}, Missions: []string{missionName(0)}}

// An outcome is what all the peers can say of a request.
type outcome string

const (
	allowed       outcome = "allowed"
	denied        outcome = "denied"
	needsApproval outcome = "needs approval"
)

// A request asks to admit an action, in no engine's form.
type request struct {
	agent                engine.Principal
	mission, subject     string
	capability, resource string
	order                string
	amount               int64
	want                 outcome
}

// traffic returns refunds that are allowed, each with its own payload. They cover
// all the resources, in an order that no cache can foresee.
func traffic(resources, size int) []request {
	random := rand.New(rand.NewPCG(1, 2))
	requests := make([]request, size)
	for i, shuffled := range random.Perm(size) {
		agent, amount := agentOf(random.IntN(agentCount), missionCount), 1+random.Int64N(refundCap)
		requests[i] = request{
			agent: agent, mission: agent.Missions[0], subject: agent.ID, capability: "refund", resource: resourceName(shuffled % resources),
			order: fmt.Sprint("A-", i), amount: amount, want: allowed,
		}
	}
	return requests
}

// probeRequests returns requests that reach each rule from both sides.
func probeRequests(resources int) (requests []request) {
	variants := []struct {
		want   outcome
		change func(*request)
	}{
		{allowed, func(*request) {}},
		{allowed, func(r *request) { r.amount = refundCap }},
		{allowed, func(r *request) { r.capability = "read" }},
		{needsApproval, func(r *request) { r.capability = "delete" }},
		{denied, func(r *request) { r.amount = refundCap + 1 }},
		{denied, func(r *request) { r.capability = "export" }},
		{denied, func(r *request) { r.resource = "payroll" }},
		{denied, func(r *request) { r.subject = "someone-else" }},
		{denied, func(r *request) { r.mission = "another-mission" }},
		{denied, func(r *request) { r.capability, r.mission = "delete", "another-mission" }},
		{denied, func(r *request) { r.agent, r.subject, r.mission = intern, intern.ID, intern.Missions[0] }},
	}
	for _, base := range traffic(resources, 20) {
		for _, variant := range variants {
			r := base
			variant.change(&r)
			r.want = variant.want
			requests = append(requests, r)
		}
	}
	return requests
}
