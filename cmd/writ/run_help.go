package main

// runHelp is the reference for the format of scenario files.
const runHelp = `Play scenarios, and check what they expect. A scenario scripts a mission: who does what, and
what must come of it. Every file is read first, and then every step is played, even after a
mismatch.

It exits with 1 after a mismatch, and with 2 if a file or the policy does not load or the store
is refused.

A policy is only tried, never released. Nobody authenticates a scenario's principals, so --db
takes only a new store or one that holds nothing but scenarios. A mission whose id is already
there is DUPLICATE_ID. To try a policy on a store that is in use, see writ replay.

A scenario is a JSON or YAML list of cases, such as this:

  - name: a large refund waits for a lead
    principals:
      bot: {kind: agent, roles: [support]}
      lead: {kind: human, roles: [support-lead], scopes: ["approve:*"]}
    steps:
      - as: bot
        call: &big {id: chair, capability: refund, resource: orders,
                    payload: {order: A-2, amount: 300}}
        error: APPROVAL_REQUIRED
      - {as: lead, answer: approve, operationId: chair, requirement: refund}
      - {as: bot, call: *big, expect: {/spent: "300"}}

Each case is a new mission, which is opened without asking the policy. It has these keys:

  name         is required.
  principals   gives each id a kind (human, agent or host), and any of roles, attributes,
               missions and scopes. To answer the requirement NAME takes the scope
               approve:NAME or approve:*.
  contract     is the mission's contract, for testing budgets and grants. Without it, the
               mission has the case's name, all that the policy's permissions list, a budget
               of 10^30 and a deadline in 9999, and each agent has a grant over all of it,
               with the agent's id.
  error        is the code with which the contract must be refused.
  steps        is a list.

A case without principals needs a contract, and runs on the core alone, with no policy or store.
Its steps are commands, and its admits, retries and dispatches carry their own verdicts.

Each step has exactly one of these keys:

  call         begins a call and, if that passes, finishes it as a host. It has capability and
               resource, and any of payload, preconditions, id, run, grant and amount. It needs
               an id only if a later step answers, repeats or finishes it.
  finish       is the id of a call that is open or of unknown outcome, and ends that call.
  answer       is approve or reject.
  command      is a command of the protocol, as an object or a string of JSON text.
  propose      is a grant, activatePlan or amendMission command to propose.

Any step may also have these:

  as           is the principal's id. Only a finish may leave it out, and a host then sends it.
  now          sets the clock to a time such as 2030-01-31T09:00:00Z, or to Unix milliseconds
               in quotes. The clock starts at "0", and keeps its last value.
  error        is the refusal code that is expected. Without it the step must be accepted.
  expect       maps JSON Pointers to the values that the state must hold after the step.
               --state shows that state.

A call or a finish may have these:

  outcome      is applied (the default), not-applied or unknown. With a call, open leaves it
               unfinished.
  cost         is a whole number. The default is the amount if the call was applied, or else 0.
  result       is any JSON. It goes on record, and the policy's facts see it.
  failed       is true if the tool ran and reported an error.

An answer needs operationId and requirement, or else proposal. If no such request is pending, it
is NOT_FOUND.

  operationId  is the id of the call that is waiting.
  requirement  is the name of the approval that it waits for.
  proposal     is the id of a proposed grant or plan, or amendMission for the latest amendment.
  reason       is a rejection's reason or an approval's note.
  uses         is how many calls an approval serves. The default is "1".
  expiresAt    is when an approval ends, in Unix milliseconds. The default is an hour later.
  standing     is true to let an approval stand for later calls.

A propose may have this:

  document     is an object for the reviewer to read.

Amounts, counts and times go in quotes, though a call's amount and cost need not. Calls and
commands reach the engine as they were typed, so a step can expect UNSAFE_NUMBER or
DUPLICATE_KEY. In YAML, yes, no and dates are text, and anchors, aliases and << work as usual.
Numbers that JSON lacks, such as 010, 0x1F and .5, are errors. A file is UTF-8, or UTF-16 with a
byte-order mark. It may have 256 MiB and 10,000 levels, and aliases may expand it 32 times, plus
16 MiB.

--explain lists each of your rules, the helpers that they ran and each check, with the values
compared, and the input that the Rego saw. The checks run only once the Rego allows. What the
Rego passes to print() is shown even without --explain. Each rule is marked with one of these
words:

  refused      means that it fired, and denied the step.
  asked        means that it fired, and added an approval.
  held         means that a check or a helper was true.
  stopped      means that a Rego rule did not fire. The line shown is the furthest that it came.
  failed       means that it could not be evaluated, which refuses.

With --json each step is a line with case, step (from 0), code (null if accepted), reasons and
revision. A refused contract has one line, whose step and revision are null. --state adds state,
and --explain adds explanations. Mismatches go to standard error.`
