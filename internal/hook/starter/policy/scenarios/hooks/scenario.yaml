# The payloads have only the parts that the rules read.
- name: work in the project is free, and the rest asks
  principals: &people
    bot: {kind: agent, roles: [agent]}
    pat: {kind: human, roles: [reviewer], scopes: ["approve:*"]}
  steps:
    - as: bot
      call: &edit
        capability: edit
        resource: workspace
        payload: &main {input: {}, paths: [{path: /app/main.go, kind: project}], reaches: [], unknown: []}
    - {as: bot, call: &read {<<: *edit, capability: read}}
    - {as: bot, call: {<<: *edit, payload: {<<: *main, paths: [{path: /app/.git/config, kind: guarded}]}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *read, payload: {<<: *main, paths: [{path: /app/.env, kind: secret}]}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *read, payload: {<<: *main, reaches: [{path: /app/.env, kind: secret}]}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *read, payload: {<<: *main, unknown: [a path cannot be resolved]}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *read, payload: {<<: *main, paths: [{path: /home/pat/.writ/tokens.json, kind: writ}]}}, error: AUTHORITY_DENIED}
    - {as: bot, call: {<<: *edit, capability: tool, payload: {<<: *main, tool: TodoWrite}}}
    - {as: bot, call: {<<: *edit, capability: tool, payload: {<<: *main, tool: WebFetch}}, error: APPROVAL_REQUIRED}

- name: only commands that read are free
  principals: *people
  steps:
    - as: bot
      call: &shell
        capability: shell
        resource: workspace
        payload: {<<: *main, shell: &list {commands: [{name: ls, args: [-la]}, {name: wc, args: [-l]}], assignments: [], redirections: []}}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, commands: [{name: find, args: [-delete]}]}}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, commands: [{name: sed, args: [-n, w out, in]}]}}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, commands: [{name: uniq, args: [in, out]}]}}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, assignments: [{name: LD_PRELOAD, value: a.so}]}}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, redirections: [{op: ">", target: /app/out}]}}}, error: APPROVAL_REQUIRED}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, commands: [{name: writ, args: [approvals]}]}}}, error: AUTHORITY_DENIED}

- name: a standing approval covers one command
  principals: *people
  steps:
    - as: bot
      call: {<<: *shell, id: tests, payload: &tests {<<: *main, shell: {<<: *list, commands: [{name: acme, args: [test]}]}}}
      error: APPROVAL_REQUIRED
    - {as: pat, answer: approve, operationId: tests, requirement: tool-call, standing: true}
    - {as: bot, call: {<<: *shell, payload: *tests}}
    - {as: bot, call: {<<: *shell, payload: *tests}}
    - {as: bot, call: {<<: *shell, payload: {<<: *main, shell: {<<: *list, commands: [{name: acme, args: [publish]}]}}}, error: APPROVAL_REQUIRED}
