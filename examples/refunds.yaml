# A support agent handles refunds under the shipped policy: up to 100 on its own,
# more with a lead's approval, and never more than 5000.
#
#   go run ./cmd/writ run examples/refunds.yaml
#
# A step with `error` must be refused with that code; any other must be accepted.
- name: A support agent's day
  contract:
    id: support-day
    missionId: support-day
    aiwsEdition: "0.4"
    profile: finite-v1
    budget: "2000"
    deadline: "86400000"
    criteria: [reconciled]
    actions: [read, refund]
    resources: [orders]
    requiresApproval: false
    maxAttempts: "2"
    maxAuthorizationAgeMs: "5000"
    features: [fractions]
  principals:
    owner: {kind: human, roles: [finance], scopes: ["approve:authority"]}
    lead: {kind: human, roles: [support-lead], scopes: ["approve:refund"]}
    bot: {kind: agent, roles: [support]}
    worker: {kind: host}
  steps:
    - {as: bot, now: "1000", command: {type: startRun, runId: monday}}

    # Authority comes from a human who owns the resource.
    - as: bot
      command: &first-grant
        type: grant
        grant: &terms
          {id: morning, subject: bot, profile: finite-v1, actions: [read, refund], resources: [orders],
           notBefore: "0", expiresAt: "86400000", limit: "500", canDelegate: false, depth: "0"}
      error: AUTHORITY_DENIED
    - {as: owner, command: *first-grant}

    # A small refund needs nobody. The host runs it, and only the host says what came of it.
    - as: bot
      command: &admit
        type: admit
        runId: monday
        grantId: morning
        subject: bot
        operationId: mug
        attemptId: mug-1
        amount: "20"
        action: &refund {capability: refund, resource: orders, payload: {order: A-1, amount: 19.99}, preconditions: {}}
    - {as: worker, command: {type: dispatch, attemptId: mug-1}}
    - as: bot
      command: {type: settle, attemptId: mug-1, effect: CONFIRMED_NOT_APPLIED, actualCost: "0"}
      error: AUTHORITY_DENIED
    - as: worker
      command: {type: settle, attemptId: mug-1, effect: CONFIRMED_APPLIED, actualCost: "20"}
      expect: {/spent: "20"}

    # A large one waits for a person. Once approved, the same call passes.
    - as: bot
      command: &chair
        {<<: *admit, operationId: chair, attemptId: chair-1, amount: "300", action: {<<: *refund, payload: {order: A-2, amount: 300}}}
      error: APPROVAL_REQUIRED
    - {as: lead, answer: approve, operationId: chair, requirement: refund}

    # The approval covers that refund and no other. This one is turned down, and stays so.
    - as: bot
      command: &lamp
        {<<: *admit, operationId: lamp, attemptId: lamp-1, amount: "300", action: {<<: *refund, payload: {order: B-9, amount: 300}}}
      error: APPROVAL_REQUIRED
    - {as: lead, answer: reject, operationId: lamp, requirement: refund, reason: B-9 was refunded last week.}
    - {as: bot, command: *lamp, error: APPROVAL_REJECTED}

    - {as: bot, command: *chair, expect: {/reserved: "300"}}
    - {as: worker, command: {type: dispatch, attemptId: chair-1}}
    - {as: worker, command: {type: settle, attemptId: chair-1, effect: CONFIRMED_APPLIED, actualCost: "300"}}

    # Some things no approval allows.
    - as: bot
      command: {<<: *admit, operationId: piano, attemptId: piano-1, amount: "9000", action: {<<: *refund, payload: {order: C-3, amount: 9000}}}
      error: AUTHORITY_DENIED

    # The grant runs out. The agent can propose another, but only an owner makes it.
    - as: bot
      command:
        {<<: *admit, operationId: desk, attemptId: desk-1, amount: "250", action: {<<: *refund, payload: {order: D-4, amount: 250}}}
      error: GRANT_BUDGET_EXHAUSTED
    - as: bot
      propose: {type: grant, grant: {<<: *terms, id: afternoon, limit: "400"}}
      document: {why: A delayed shipment left twelve more customers to refund.}
    - {as: owner, answer: approve, proposal: afternoon, expect: {/grants/afternoon/limit: "400"}}
    - as: bot
      command: {<<: *admit, grantId: afternoon, operationId: rug, attemptId: rug-1, amount: "80", action: {<<: *refund, payload: {order: E-5, amount: 80}}}

    # Decisions are made again at dispatch, so revoking a grant stops even what was admitted.
    - {as: owner, command: {type: revokeGrant, grantId: afternoon}}
    - {as: worker, command: {type: dispatch, attemptId: rug-1}, error: AUTHORITY_DENIED}
    - as: worker
      command: {type: settle, attemptId: rug-1, effect: CONFIRMED_NOT_APPLIED, actualCost: "0"}
      expect: {/spent: "320", /reserved: "0"}
