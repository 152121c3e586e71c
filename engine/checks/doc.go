// Package checks compiles and runs writ/checks/data.json, which says what a call may contain,
// what it costs and what a mission remembers of it.
//
// Package policy runs the checks on each call, and on each bare admit, retry and dispatch, that its
// Rego allows. A host with an Authorizer of its own calls [Compile] once and [Set.Check] for each call.
// The rest of this page is the reference for the format.
//
//	{"refund": {
//	  "schema": {"type": "object", "required": ["order", "amount"], "additionalProperties": false,
//	             "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}},
//	  "cost": "payload.amount",
//	  "identity": "payload.order",
//	  "rules": [{"name": "small", "require": "payload.amount <= 100", "else": {"name": "refund"}}],
//	  "limits": [{"name": "daily", "sum": "payload.amount", "max": 500, "within": "24h"}]}}
//
// # Entries
//
// Each key of the document is a capability, or the label of a shared entry. All of an entry's keys
// are optional, and an unknown key stops the load. CEL that cannot be evaluated denies the call.
//
//   - schema: a JSON Schema for the payload.
//   - cost: CEL for the least amount that the call must reserve, rounded up. A call that gives no
//     amount reserves that. The default is 1, also for a capability with no entry; "0" is free.
//   - rules: conditions that the call must meet.
//   - identity: CEL for what makes two calls on a resource the same effect, such as payload.order or
//     [payload.to, payload.day]. The default is the whole payload. Rejections, unknown outcomes and
//     warnings of a duplicate go by it, while an approval binds the exact action. Calls from before
//     it was set are still compared by payload.
//   - repeatable: true lets the call run while an identical one's outcome is unknown.
//   - limits: bounds on what calls add up to over time.
//   - remember: facts that the call sets, for later rules to read.
//   - standing: lets a reviewer's answer cover later calls too. Its keys are uses (default 100) and
//     for (default "1h"), which are also the most that a reviewer may give, and same, CEL whose value
//     the later calls must share.
//   - paths: CEL for the paths that a call touches, as a string or a list of strings. The entry's
//     other CEL reads it as the list paths.
//   - capabilities: makes the entry a shared one.
//
// # Rules
//
//   - require: required. CEL that must be true.
//   - name: what reasons call the rule. The default is its place in the document.
//   - message: what the caller is told if it is false. The default quotes the CEL.
//   - else: {"name": …, "version": …, "quorum": …}, where both numbers default to 1. A false rule then
//     asks for that approval instead of denying, and its reviewers read the message. An error still denies.
//
// # Shared entries
//
// The value of capabilities is a list of names, "*" for every capability, or an object that gives each
// capability its paths: {"move": {"paths": "[payload.from, payload.to]"}}.
//
// A capability may have its own entry and be in several shared ones. Their rules, limits and facts add up,
// and each reads the paths of its own entry. Only one of them may give schema, cost, identity, repeatable
// or standing. Shared CEL must fit the schema of each capability. To read a field that only one has,
// test for that one: capability != 'move' || !payload.overwrite.
//
// # Limits
//
//   - name: required. Capabilities that use one name share one count, and must agree on max, on within
//     and on whether there is a per. Two names may not differ only by case.
//   - max, within: required. No span of that length holds more than max, which has at most six decimal
//     places. Room may come back late by 1/60 of the span, and never early.
//   - sum: CEL for what a call adds, by default 1, rounded up to six decimal places. Where it is just
//     amount, the settled cost replaces the reservation.
//   - per: CEL, such as requester.id. Each value has a count of its own. It is a string, a number or a
//     boolean, or several of them in brackets. 42 and "42" are one value, but "Ada" and "ada" are two.
//   - else, message: as in a rule. Without else the code is LIMIT_REACHED, with the count, the limit
//     and when there will be room.
//
// A duration is Go's, such as "90m", and may start with days, as in "7d". It is above zero and under 100 years.
//
// A call counts from its admission, so calls in flight count, and so do approved ones. It stops counting
// only if it is settled as not applied. After a bare admit its span starts again at the dispatch, which
// is refused if the span has passed by then. Writ keeps counts and not their calls. So if a new bundle
// lengthens within, an earlier call is sure to count only for the span that it was counted under, and a
// per that gives other values starts other counts.
//
// # Facts
//
// Each member of remember has these keys.
//
//   - fact: required. Its name. All that set one fact must agree on its scope and on whether it has a
//     key, and those that give no value must agree on for.
//   - on: required. "begin" sets it at dispatch, whatever comes of the call, and suits facts that restrict.
//     "applied" sets it when a host or an owner reports the call applied and not failed, and suits
//     facts that permit.
//   - scope: required. "run", "requester" or "mission". An agent can start a new run, so give a fact that
//     restricts one of the other two, and "mission" if agents hand work to each other.
//   - key: CEL for a string or a number of up to 1 KiB, or a list of up to 10,000 to set several. Put
//     resource in it if ids repeat across resources.
//   - value: CEL, by default true, of up to 64 KiB as JSON. The latest replaces the earlier one.
//   - when, for: CEL for whether to set it, and how long it then lasts. By default always, and for good.
//
// A "begin" fact that cannot be evaluated denies the call. An "applied" one cannot undo the effect, so the
// settlement stands and the fact is marked as unreadable in that scope: reading it denies, and names the cause,
// until an owner clears it. So does reading a fact that an earlier bundle set with another scope, or with
// a key where there is now none or the reverse. To start afresh, give the fact a new name.
//
// Counts and facts belong to a mission. They are found by name, so they outlast runs, grants and bundles.
// Rego reads the facts that have no key in input.facts. A fact that is read and never set stops the load,
// and in package policy so does one that is set and never read.
//
// # CEL variables
//
//   - payload, preconditions: the call's. Both are the caller's own claim, so neither proves anything.
//     Test for an optional field with has(payload.cc).
//   - capability, resource: strings.
//   - requester: id, kind ("human", "agent" or "host"), roles, attributes (strings by name) and, if it
//     is confined to some, missions.
//   - now: a timestamp. Calendar functions use UTC unless given a zone, and the zone database is built in.
//   - data: the bundle's data, as in Rego, so writ/repos/data.json is data.writ.repos. The operator in
//     finds a value in one of its lists at once, however long the list is.
//   - amount: what the call reserves. Only rules, limits and facts have it.
//   - paths: only in an entry that gives the capability its paths.
//   - result: only in an "applied" fact. It is the call's result as JSON, a string if that is not JSON,
//     and null if there is none. Reading one of over 1 MiB is an error.
//
// # CEL functions
//
// CEL has its standard functions, the strings extension, and these:
//
//   - seen(name), seen(name, key): whether a fact is set, even to false. The name must be a literal.
//   - fact(name), fact(name, key): its value, or an error if it is not set.
//   - pathWithin(path, root): see [PathWithin].
//
// # Types
//
// CEL is checked against the capability's schema and the bundle's data, so close each schema with
// "additionalProperties": false. These do not load:
//
//   - a comparison of different types, such as payload.force != 'true' for a boolean;
//   - a field that a closed schema, the requester or the data lacks;
//   - a value that cannot occur: one outside an enum, a resource that does not list the capability,
//     or a capital letter in the result of lowerAscii;
//   - a time that cannot occur, such as now.getMonth() == 12 (months count from 0), or int(now), which
//     is in seconds, against milliseconds;
//   - tests of one value that are always true or always false together, such as
//     resource != 'a' || resource != 'b';
//   - an unknown time zone or "Local", a root that [CheckRoot] refuses, or a backspace in a pattern
//     where \b was meant.
//
// Where a type is not known until the call, ==, != and in between different types are an error: "150" is
// neither equal nor unequal to 150. Null compares with anything. For a field that may have either of two
// types, test type(payload.size) == string first.
//
// # Numbers
//
// Whole numbers in the payload and the data are int, and others are double. The two can be compared, and
// mixed in arithmetic. Arithmetic is decimal and exact: 0.1 + 0.2 == 0.3. A formula's result is rounded
// once, and never onto or across a number of up to 15 digits.
//
// Nothing drops a remainder. A division needs a double, so payload.cents / 100 does not load and
// payload.cents / 100.0 does. Nor does getHours() or the like load on a duration: compare that with
// duration('2h'). These are errors: int() of a fraction, division by zero, double() of a string such as
// "NaN", and a result from 10^15 up that would have to be rounded.
//
// # Schemas
//
// A schema is read as draft 2020-12, unless $schema at its top names draft 4, 6, 7 or 2019-09. It may refer
// only to its own subschemas, and only with $ref. The keyword format is enforced. Annotations such as
// description and default are allowed, as are keywords that start with "x-". These would have no effect,
// so they do not load:
//
//   - an unknown keyword or format, or a keyword of another draft;
//   - a constraint beside $ref in drafts 4 to 7;
//   - a keyword for one type where nothing says that the value has that type. On its own, maximum would
//     pass "9000". The payload itself is always an object;
//   - required with a field that the properties beside it lack, or a condition on a field that a closed
//     schema lacks;
//   - a keyword without its partner, such as then without if, or one that its neighbour leaves nothing to
//     check, such as unevaluatedProperties beside additionalProperties;
//   - contentEncoding, contentMediaType, contentSchema and $vocabulary.
//
// # Keys in another case
//
// Some tools read "Force" as "force". So a call is denied if a key of its payload or preconditions
// differs only by case from one that the capability's schema or CEL names.
//
// # Bounds
//
// A call's checks stop after one second ([Config.TimeLimit]) or when the call is cancelled, and the call
// is refused. They also deny a payload that passes one of these bounds:
//
//   - A schema may apply each subschema once to each value, and take 50,000 steps more. A recursive oneOf
//     of "and" and "or" filters can so nest about ten deep.
//   - The arrays and objects that a schema has open at once may have 1,000,000 members, counted again
//     for each subschema that is applied to one.
//   - A pattern from the payload, in matches or under "format": "regex", may have 1,000 bytes.
//   - A string that CEL makes may have 4 MiB, and all the strings, lists and maps that it makes 64 MiB.
//   - In 1 MiB of text, indexOf and lastIndexOf may look for about 190 bytes, and contains, split and
//     replace for about 3,800. A shorter text allows more.
package checks
