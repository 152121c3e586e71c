package finite

import "slices"

// A Contract sets a mission's outer bounds, which only [AmendMission] changes. It needs a criterion, and
// MaxAttempts of at least 1. Its features may be [Fractions], "triggers" and "graphs"; the commands of the last
// two are refused, since Writ schedules nothing.
type Contract struct {
	ID                    string   `json:"id"`
	MissionID             string   `json:"missionId"`
	Edition               string   `json:"aiwsEdition"`
	Profile               string   `json:"profile"`
	Budget                Quantity `json:"budget"`
	Deadline              Quantity `json:"deadline"`
	Criteria              []string `json:"criteria"`
	Actions               []string `json:"actions"`
	Resources             []string `json:"resources"`
	RequiresApproval      bool     `json:"requiresApproval"`
	MaxAttempts           Quantity `json:"maxAttempts"`
	MaxAuthorizationAgeMs Quantity `json:"maxAuthorizationAgeMs"`
	Features              []string `json:"features"`
}

// Fractions is the feature that lets payloads and preconditions hold exact non-integers such as 19.99. A number is
// accepted only if its canonical form has exactly the value that was written, so two numbers never share a
// fingerprint. This is outside finite-v1: leave it out of a contract that another implementation must read.
const Fractions = "fractions"

// NewContract returns a contract with the usual terms: one criterion ("done"),
// three attempts, verdicts good for 30 seconds, and fractions allowed.
func NewContract(mission string, budget, deadline Quantity, actions, resources []string) Contract {
	return Contract{
		ID: mission, MissionID: mission, Edition: Edition, Profile: Profile,
		Budget: budget, Deadline: deadline, Actions: actions, Resources: resources,
		Criteria: []string{"done"}, MaxAttempts: Q(3), MaxAuthorizationAgeMs: Q(30_000), Features: []string{Fractions},
	}
}

// NewGrant returns a grant of everything in the contract up to a limit, valid
// until the deadline and not delegable. Narrow its fields as needed.
func (c Contract) NewGrant(id, subject string, limit Quantity) Grant {
	return Grant{
		ID: id, Subject: subject, Profile: Profile, Limit: limit, ExpiresAt: c.Deadline,
		Actions: slices.Clone(c.Actions), Resources: slices.Clone(c.Resources),
	}
}

func (c *Contract) read(f fields) {
	*c = Contract{
		ID: f.text("id"), MissionID: f.text("missionId"),
		Edition: choice(f, "aiwsEdition", Edition), Profile: choice(f, "profile", Profile),
		Budget: f.quantity("budget"), Deadline: f.quantity("deadline"),
		Criteria: f.set("criteria"), Actions: f.set("actions"), Resources: f.set("resources"),
		RequiresApproval: f.flag("requiresApproval"), MaxAttempts: f.quantity("maxAttempts"),
		MaxAuthorizationAgeMs: f.quantity("maxAuthorizationAgeMs"), Features: f.set("features"),
	}
	for _, feature := range c.Features {
		if feature != "triggers" && feature != "graphs" && feature != Fractions {
			f.fail("features", `may hold only "triggers", "graphs" and "fractions", not %s`, quote(feature))
		}
	}
}

// A Grant gives one subject a finite authority. Actions lists capabilities, and Depth bounds how many generations
// may be delegated below it. Its limit reserves nothing, and what its descendants spend counts against it.
type Grant struct {
	ID          string   `json:"id"`
	ParentID    string   `json:"parentId,omitzero"`
	Subject     string   `json:"subject"`
	Profile     string   `json:"profile"`
	Actions     []string `json:"actions"`
	Resources   []string `json:"resources"`
	NotBefore   Quantity `json:"notBefore"`
	ExpiresAt   Quantity `json:"expiresAt"`
	Limit       Quantity `json:"limit"`
	CanDelegate bool     `json:"canDelegate"`
	Depth       Quantity `json:"depth"`
}

// NewChild returns the widest grant up to a limit that g's subject could
// delegate. Narrow its fields as needed.
func (g Grant) NewChild(id, subject string, limit Quantity) Grant {
	child := g
	child.ID, child.ParentID, child.Subject, child.Limit = id, g.ID, subject, limit
	child.Actions, child.Resources = slices.Clone(g.Actions), slices.Clone(g.Resources)
	child.Depth = g.Depth.Sub(Q(1))
	child.CanDelegate = !child.Depth.IsZero()
	return child
}

func (g *Grant) read(f fields) {
	*g = Grant{
		ID: f.text("id"), ParentID: f.optionalText("parentId"), Subject: f.text("subject"), Profile: f.text("profile"),
		Actions: f.set("actions"), Resources: f.set("resources"),
		NotBefore: f.quantity("notBefore"), ExpiresAt: f.quantity("expiresAt"), Limit: f.quantity("limit"),
		CanDelegate: f.flag("canDelegate"), Depth: f.quantity("depth"),
	}
}

// An Approval covers one action, by fingerprint, in one run. It serves up to Uses operations.
type Approval struct {
	ID          string   `json:"id"`
	RunID       string   `json:"runId"`
	Approver    string   `json:"approver"`
	Fingerprint string   `json:"fingerprint"`
	ExpiresAt   Quantity `json:"expiresAt"`
	Uses        Quantity `json:"uses"`
}

func (a *Approval) read(f fields) {
	*a = Approval{
		ID: f.text("id"), RunID: f.text("runId"), Approver: f.text("approver"), Fingerprint: f.text("fingerprint"),
		ExpiresAt: f.quantity("expiresAt"), Uses: f.quantity("uses"),
	}
}

// An Action is what an agent wants done.
type Action struct {
	Capability    string `json:"capability"`
	Resource      string `json:"resource"`
	Payload       Object `json:"payload"`
	Preconditions Object `json:"preconditions"`
}

// NewAction returns an action without preconditions. The payload is a Go map or struct.
func NewAction(capability, resource string, payload any) (Action, error) {
	object, err := NewObject(payload)
	return Action{Capability: capability, Resource: resource, Payload: object}, err
}

func (a *Action) read(f fields) {
	*a = Action{
		Capability: f.text("capability"), Resource: f.text("resource"),
		Payload: f.object("payload"), Preconditions: f.object("preconditions"),
	}
}

// A DecisionClass says what kind of judgement allowed a command.
type DecisionClass string

// The decision classes.
const (
	Deterministic DecisionClass = "DETERMINISTIC"
	Human         DecisionClass = "HUMAN"
	Model         DecisionClass = "MODEL"
	Delegated     DecisionClass = "DELEGATED"
)

// A Context attributes a command. It proves nothing unless the engine set it. TraceID has 32 lower-case hex
// digits, and ParentSpanID 16.
type Context struct {
	Actor          string        `json:"actor"`
	PolicyRevision string        `json:"policyRevision"`
	DecisionClass  DecisionClass `json:"decisionClass"`
	CorrelationID  string        `json:"correlationId,omitzero"`
	CausationID    string        `json:"causationId,omitzero"`
	TraceID        string        `json:"traceId,omitzero"`
	ParentSpanID   string        `json:"parentSpanId,omitzero"`
}

// Check returns a refusal if a command with this context would not parse.
func (c Context) Check() error {
	usual := Context{Actor: c.Actor, PolicyRevision: c.PolicyRevision, DecisionClass: Deterministic}
	if c == usual && IsText(c.Actor) && IsText(c.PolicyRevision) {
		return nil
	}
	return c.checkByReading()
}

func (c Context) checkByReading() error {
	members := map[string]any{"actor": c.Actor, "policyRevision": c.PolicyRevision, "decisionClass": string(c.DecisionClass)}
	for _, optional := range [...][2]string{
		{"correlationId", c.CorrelationID}, {"causationId", c.CausationID}, {"traceId", c.TraceID}, {"parentSpanId", c.ParentSpanID},
	} {
		if optional[1] != "" {
			members[optional[0]] = optional[1]
		}
	}
	return readRecord(members, "context", 0, new(Context).read)
}

func (c *Context) read(f fields) {
	*c = Context{
		Actor: f.text("actor"), PolicyRevision: f.text("policyRevision"),
		DecisionClass: choice(f, "decisionClass", Deterministic, Human, Model, Delegated),
		CorrelationID: f.optionalText("correlationId"), CausationID: f.optionalText("causationId"),
		TraceID: f.optionalHex("traceId", 32), ParentSpanID: f.optionalHex("parentSpanId", 16),
	}
}

// A Policy is what the organisation's rules say of a command.
type Policy string

// Only Allow permits.
const (
	Allow         Policy = "ALLOW"
	Deny          Policy = "DENY"
	Indeterminate Policy = "INDETERMINATE"
)

// A Verdict is the authorization that admit, retry and dispatch carry. Callers
// of the engine leave it zero.
type Verdict struct {
	CheckedAt         Quantity `json:"authorizationCheckedAt"`
	Policy            Policy   `json:"policy,omitzero"`
	MandatoryChecksOK bool     `json:"mandatoryChecksOk"`
}

// Allowed returns a permitting verdict, for simulations.
func Allowed(now Quantity) Verdict {
	return Verdict{CheckedAt: now, Policy: Allow, MandatoryChecksOK: true}
}

func (v *Verdict) verdict() *Verdict { return v }

func readVerdict(f fields) (v Verdict) {
	wanted := func(name string) bool { return f.options&VerdictOptional == 0 || f.has(name) }
	if wanted("authorizationCheckedAt") {
		v.CheckedAt = f.quantity("authorizationCheckedAt")
	}
	if wanted("policy") {
		v.Policy = choice(f, "policy", Allow, Deny, Indeterminate)
	}
	if wanted("mandatoryChecksOk") {
		v.MandatoryChecksOK = f.flag("mandatoryChecksOk")
	}
	return v
}
