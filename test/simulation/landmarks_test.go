package simulation

import "strings"

// landmarks must all occur, or the simulation has stopped testing something.
var landmarks = strings.Split(`effect applied
effect landed late
outcome repeated
approval used
approval used again
approval of two requirements
quorum of two
delegated grant spent
proposal applied: grant
proposal applied: amendMission
mission widened
begun by admit
begun by retry
begun by dispatch
id generated
run left out
amount left out
grant chosen among several
result repeated
held back by identity
crash between begin and finish
attempt lapsed
report repeated
owner reported CONFIRMED_APPLIED
owner reported CONFIRMED_NOT_APPLIED
host with the ticket reported CONFIRMED_APPLIED
host with the ticket reported CONFIRMED_NOT_APPLIED
host without the ticket reported CONFIRMED_APPLIED
host without the ticket reported CONFIRMED_NOT_APPLIED
host without the ticket was too early
requester reported CONFIRMED_APPLIED
requester reported UNKNOWN
requester's report refused
overrun settled
overrun after the requester's report
refused ALREADY_APPLIED
refused TICKET_INVALID
rejection
closure expired
closure superseded
accepted retry
accepted withdrawApproval
accepted revokeGrant
recover released an attempt
reconciled CONFIRMED_APPLIED
reconciled CONFIRMED_NOT_APPLIED
reconcile too early
adapter outlived its deadline
race lost
batch of several calls
exclusive commit
store failed before commit
store failed after commit
store failed before exclusive commit
store failed after exclusive commit
authorizer failed
decision behind the mission's time
restart
bundle good
bundle expiring
bundle unsigned
bundle tampered
bundle foreign
bundle older
bundle reused
bundle expired
refused APPROVAL_INVALID
refused APPROVAL_REJECTED
refused APPROVAL_REQUIRED
refused ALREADY_ANSWERED
refused ATTEMPT_STATE
refused AUTHORIZATION_ERROR
refused BUDGET_EXHAUSTED
refused DUPLICATE_ID
refused EXECUTION_BLOCKED
refused EXPOSURE_EXCEEDED
refused GRANT_BUDGET_EXHAUSTED
refused OUTCOME_UNKNOWN
refused PROOF_INVALID
refused PROOF_REQUIRED
refused REQUEST_CLOSED
refused UNSAFE_RETRY
refused LIMIT_REACHED
requester's word confirmed
limit pace is reached
limit spending is reached
limit weight is reached
limit pace is filled exactly
limit weight is filled exactly
limit is full until the next millisecond
limit gives room back late
limit gives room back within a sixtieth
limit has room again
limit has the room of a call that was not applied
limit goes by the settled cost
limit is shared
dispatch too late for its limit
limit is one for a number and a string
limit outlasts a run
limit outlasts a grant
limit outlasts a bundle
fact looked is seen
fact looked is out of scope
fact tainted is seen
fact tainted is out of scope
fact cleared is seen
fact denies through Rego
fact is one for a number and a string
fact was used up
fact has expired
fact has just expired
fact outlasts a run
fact outlasts a grant
fact outlasts a bundle
fact is missed after it was cleared
unreadable fact denies
unreadable fact cleared
memory swept
standing approval covers another payload
standing approval of a quorum
standing approval is about to expire
standing approval outlasts a bundle
standing answer of only part of a quorum
asked only because a standing approval is used up
asked only because a standing approval has expired
asked only because a standing approval is withdrawn
asked only because a standing approval is for a smaller amount
asked only because a standing approval is for another value
asked only because a standing approval is for another run
asked only because a standing approval is for other calls
asked only because a standing approval is for other rules
asked only because a standing approval is no longer offered
asked only because a standing approval was not offered for a time
asked only because a standing approval is offered for less long
asked only because a standing approval is offered on other terms
covered call stopped by the end of its standing approval
closure covered
approval taken back before its quorum
approval withdrawn by taking an answer back
rejection taken back
waiting call ran
waiting call gave up
waiting call was rejected
waiting call asked again
waiting call lost its authority meanwhile
permit reclaimed
content erased
erasure spared what is open
erased call not run again
limit outlasts an erasure
fact outlasts an erasure
rejection outlasts an erasure
erased journal verified
replay: call refused that really ran
replay: limit pace is reached
replay: limit spending is reached
replay: fact looked is seen
replay: fact tainted is seen
replay: fact is missed after it was cleared
replay: unreadable fact denies`, "\n")
