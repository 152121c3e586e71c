package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/open-policy-agent/opa/v1/plugins/logs"
	"github.com/open-policy-agent/opa/v1/server"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
)

const (
	decisionBacklog = 8192
	// bufferLimit bounds the compressed events that await upload, where OPA's config sets no limit.
	bufferLimit = 64 << 20
	// dropPeriod is how long events are dropped once the buffer is found full. OPA's buffer
	// looks empty while an upload hangs, so the size alone cannot be trusted.
	dropPeriod = time.Minute
)

// A decision is the part of a journal entry that goes to the decision log. It has no payload,
// preconditions, document or note, and no reasons, which may quote those.
type decision struct {
	Input struct {
		Principal struct {
			ID    string      `json:"id"`
			Kind  engine.Kind `json:"kind"`
			Roles []string    `json:"roles"`
		} `json:"principal"`
		Mission struct {
			ID string `json:"id"`
		} `json:"mission"`
		Command loggedCommand `json:"command"`
		Via     string        `json:"via,omitzero"`
		Request string        `json:"request,omitzero"`
	} `json:"input"`
	Result struct {
		// Allowed is the outcome. The policy's ALLOW alone is not: the core may still refuse.
		Allowed   bool                    `json:"allowed"`
		Code      finite.Code             `json:"code,omitzero"`
		Policy    finite.Policy           `json:"policy,omitzero"`
		Approvals []approvers.Requirement `json:"approvals,omitempty"`
		Revision  uint64                  `json:"revision,string"`
	} `json:"result"`

	id, policyRevision string
	time               time.Time
}

type loggedCommand struct {
	Type        string `json:"type,omitzero"`
	RunID       string `json:"runId,omitzero"`
	OperationID string `json:"operationId,omitzero"`
	AttemptID   string `json:"attemptId,omitzero"`
	GrantID     string `json:"grantId,omitzero"`
	Subject     string `json:"subject,omitzero"`
	Amount      string `json:"amount,omitzero"`
	Effect      string `json:"effect,omitzero"`
	ActualCost  string `json:"actualCost,omitzero"`
	Budget      string `json:"budget,omitzero"`
	Action      struct {
		Capability string `json:"capability"`
		Resource   string `json:"resource"`
	} `json:"action,omitzero"`
}

func decisionOf(entry *engine.Entry) *decision {
	d := &decision{id: fmt.Sprintf("%s:%d", entry.Mission, entry.Seq)}
	millis, _ := entry.Time.Uint64()
	d.time = time.UnixMilli(int64(millis)).UTC()
	in, out := &d.Input, &d.Result
	in.Principal.ID, in.Principal.Kind, in.Principal.Roles = entry.Principal.ID, entry.Principal.Kind, entry.Principal.Roles
	in.Mission.ID, in.Request, in.Via, in.Command = entry.Mission, entry.RequestID, string(entry.Via), commandOf(entry)
	out.Allowed, out.Revision = entry.Refusal == nil, entry.Revision
	if entry.Refusal != nil {
		out.Code = entry.Refusal.Code
	}
	if entry.Decision != nil {
		out.Policy, out.Approvals, d.policyRevision = entry.Decision.Policy, entry.Decision.Approvals, entry.Decision.Context.PolicyRevision
	}
	return d
}

func commandOf(entry *engine.Entry) (logged loggedCommand) {
	command := entry.Parsed
	if entry.Request != nil && entry.Request.Proposal != nil {
		command = entry.Request.Proposal.Command
	}
	switch c := command.(type) {
	case nil:
		// Reads, answers and bad input have no command, and a long refused one has only its excerpt.
		logged.OperationID = entry.OperationID
		if x := entry.Excerpt; x != nil && x.Capability != "" {
			logged.OperationID, logged.Amount, logged.Action.Capability, logged.Action.Resource = x.OperationID, x.Amount.String(), x.Capability, x.Resource
		}
	case *finite.Admit:
		logged = loggedCommand{RunID: c.RunID, OperationID: c.OperationID, AttemptID: c.AttemptID, GrantID: c.GrantID, Subject: c.Subject, Amount: c.Amount.String()}
		logged.Action.Capability, logged.Action.Resource = c.Action.Capability, c.Action.Resource
	default:
		// No other command has a payload, so it is cheap to write out.
		if text, err := finite.MarshalCommand(c); err == nil {
			_ = json.Unmarshal(text, &logged) // Its members of these names are all strings.
		}
	}
	logged.Type = entry.Type
	return logged
}

// isDecision leaves out entries that only follow from another.
func isDecision(entry *engine.Entry) bool {
	if entry.Kind == engine.RequestEntry {
		return entry.Type == engine.TypePropose
	}
	return entry.Kind != engine.ClosureEntry && entry.Kind != engine.ResultEntry
}

// A decisionLog hands entries to OPA from a queue, so that masking rules and log
// plugins never hold up a mission.
type decisionLog struct {
	manager       *plugins.Manager
	logger        zerolog.Logger
	queue         chan *decision
	dropped       prometheus.Counter
	closing, done chan struct{}
	cancel        context.CancelFunc

	bufferLimit int64
	foundFull   time.Time
}

func startDecisionLog(manager *plugins.Manager, registry *prometheus.Registry, logger zerolog.Logger) *decisionLog {
	ctx, cancel := context.WithCancel(context.Background())
	l := &decisionLog{
		cancel: cancel, bufferLimit: bufferLimit,
		manager: manager, logger: logger, queue: make(chan *decision, decisionBacklog), closing: make(chan struct{}), done: make(chan struct{}),
		dropped: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "writ_decision_logs_dropped_total", Help: "Decisions that were not handed to OPA's decision log. The journal has them.",
		}),
	}
	registry.MustRegister(l.dropped)
	go l.deliverAll(ctx)
	return l
}

func (l *decisionLog) add(entry *engine.Entry) {
	if !isDecision(entry) || logs.Lookup(l.manager) == nil {
		return
	}
	select {
	case l.queue <- decisionOf(entry):
	default:
		l.dropped.Inc()
	}
}

func (l *decisionLog) deliverAll(ctx context.Context) {
	defer close(l.done)
	for {
		select {
		case d := <-l.queue:
			if ctx.Err() != nil || l.bufferIsFull() {
				l.dropped.Inc()
			} else if err := l.deliver(ctx, d); err != nil {
				l.dropped.Inc()
				l.logger.Warn().Err(err).Str("decision_id", d.id).Msg("cannot write to the decision log")
			}
		case <-l.closing:
			if len(l.queue) == 0 {
				return
			}
		}
	}
}

func (l *decisionLog) bufferIsFull() bool {
	uploader := logs.Lookup(l.manager)
	if _, size := uploader.BufferSize(); size > l.bufferLimit && *uploader.Config().Reporting.BufferSizeLimitBytes == 0 {
		if time.Since(l.foundFull) > dropPeriod {
			l.logger.Warn().Msg("dropping decision logs until those that wait have been uploaded")
		}
		l.foundFull = time.Now()
	}
	return time.Since(l.foundFull) < dropPeriod
}

func (l *decisionLog) deliver(ctx context.Context, d *decision) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	var plain struct {
		Input  any `json:"input"`
		Result any `json:"result"`
	}
	if err := json.Unmarshal(text, &plain); err != nil {
		return err
	}
	info := &server.Info{DecisionID: d.id, Path: "writ/decision", Timestamp: d.time, Input: &plain.Input, Results: &plain.Result}
	if d.policyRevision != "" {
		info.Bundles = map[string]server.BundleInfo{Name: {Revision: d.policyRevision}}
	}
	return logs.Lookup(l.manager).Log(ctx, info)
}

// close returns once the queue is empty. What a slow log plugin has not taken in time is dropped.
func (l *decisionLog) close() {
	defer l.cancel()
	defer time.AfterFunc(flushTimeout, l.cancel).Stop()
	close(l.closing)
	<-l.done
}
