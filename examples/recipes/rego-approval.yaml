# A Rego rule that adds an approval.
# It needs the policy that the recipe in docs/policy.md builds.
- name: an agent on trial needs approval for any refund
  contract:
    {id: trial, missionId: trial, aiwsEdition: "0.4", profile: finite-v1, budget: "1000", deadline: "86400000",
     criteria: [done], actions: [refund], resources: [orders], requiresApproval: false,
     maxAttempts: "2", maxAuthorizationAgeMs: "5000", features: []}
  principals:
    owner: {kind: human, roles: [finance], scopes: ["approve:trial"]}
    bot: {kind: agent, roles: [support], attributes: {stage: trial}}
    worker: {kind: host}
  steps:
    - {as: bot, now: "1000", command: {type: startRun, runId: r}}
    - as: owner
      command:
        type: grant
        grant:
          {id: g, subject: bot, profile: finite-v1, actions: [refund], resources: [orders],
           notBefore: "0", expiresAt: "86400000", limit: "100", canDelegate: false, depth: "0"}
    - as: bot
      command: &call
        {type: admit, runId: r, grantId: g, subject: bot, operationId: o1, attemptId: a1, amount: "5",
         action: &action {capability: refund, resource: orders, payload: {amount: 5}, preconditions: {}}}
      error: APPROVAL_REQUIRED
    - {as: owner, answer: approve, operationId: o1, requirement: trial}
    - {as: bot, command: *call}
    - {as: worker, command: {type: dispatch, attemptId: a1}}
