# Each step says who sends what. With `error` it must be refused with that code;
# without, it must be accepted. Quantities are strings of digits.
- name: small refunds pass, large ones need a reviewer
  contract:
    id: starter
    missionId: starter
    aiwsEdition: "0.4"
    profile: finite-v1
    budget: "10000"
    deadline: "86400000"
    criteria: [done]
    actions: [read, refund]
    resources: [orders]
    requiresApproval: false
    maxAttempts: "3"
    maxAuthorizationAgeMs: "30000"
    features: [fractions]
  principals:
    owner: {kind: human, roles: [finance]}
    lead: {kind: human, roles: [support-lead], scopes: ["approve:refund"]}
    bot: {kind: agent, roles: [support]}
  steps:
    - {as: bot, now: "1000", command: {type: startRun, runId: r}}
    - as: owner
      command:
        type: grant
        grant: {id: g, subject: bot, profile: finite-v1, actions: [read, refund], resources: [orders],
                notBefore: "0", expiresAt: "86400000", limit: "10000", canDelegate: false, depth: "0"}

    - as: bot
      command: {type: admit, runId: r, grantId: g, subject: bot, operationId: small, attemptId: small-1, amount: "20",
                action: {capability: refund, resource: orders, payload: {amount: 19.99}, preconditions: {}}}
      expect: {/reserved: "20"}

    - as: bot
      command: &large
        {type: admit, runId: r, grantId: g, subject: bot, operationId: large, attemptId: large-1, amount: "300",
         action: {capability: refund, resource: orders, payload: {amount: 300}, preconditions: {}}}
      error: APPROVAL_REQUIRED
    - {as: lead, answer: approve, operationId: large, requirement: refund}
    - {as: bot, command: *large, expect: {/reserved: "320"}}

    - as: bot
      command: {type: admit, runId: r, grantId: g, subject: bot, operationId: huge, attemptId: huge-1, amount: "6000",
                action: {capability: refund, resource: orders, payload: {amount: 6000}, preconditions: {}}}
      error: AUTHORITY_DENIED
