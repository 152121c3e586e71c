# An agent delegating to a sub-agent.
# It needs the policy that the recipe in docs/policy.md builds.
- name: an agent hands part of its grant to a helper
  contract:
    {id: research, missionId: research, aiwsEdition: "0.4", profile: finite-v1, budget: "1000", deadline: "86400000",
     criteria: [done], actions: [search], resources: [library], requiresApproval: false,
     maxAttempts: "2", maxAuthorizationAgeMs: "5000", features: []}
  principals:
    owner: {kind: human, roles: [research-lead]}
    bot: {kind: agent, roles: [researcher]}
    helper: {kind: agent, roles: [researcher]}
  steps:
    - {as: bot, now: "1000", command: {type: startRun, runId: r}}
    - as: owner
      command:
        type: grant
        grant: &terms
          {id: g, subject: bot, profile: finite-v1, actions: [search], resources: [library],
           notBefore: "0", expiresAt: "86400000", limit: "100", canDelegate: true, depth: "1"}
    - as: bot
      command: {type: grant, grant: &child {<<: *terms, id: part, parentId: g, subject: helper, limit: "30", canDelegate: false, depth: "0"}}
    # No more than the parent has, no grant without a parent, and no further delegation.
    - {as: bot, command: {type: grant, grant: {<<: *child, id: wider, limit: "101"}}, error: AUTHORITY_DENIED}
    - {as: bot, command: {type: grant, grant: {<<: *terms, id: fresh}}, error: AUTHORITY_DENIED}
    - {as: helper, command: {type: grant, grant: {<<: *child, id: deeper, parentId: part}}, error: AUTHORITY_DENIED}
    # What the helper reserves counts against both grants.
    - as: helper
      command: &call
        {type: admit, runId: r, grantId: part, subject: helper, operationId: o1, attemptId: a1, amount: "20",
         action: &action {capability: search, resource: library, payload: {query: tides}, preconditions: {}}}
      expect: {/grants/part/reserved: "20", /grants/g/reserved: "20"}
    - {as: helper, command: {<<: *call, operationId: o2, attemptId: a2}, error: GRANT_BUDGET_EXHAUSTED}
    - {as: bot, command: {type: revokeGrant, grantId: part}}
    - {as: helper, command: {type: dispatch, attemptId: a1}, error: AUTHORITY_DENIED}
