// Package policy makes an [engine.Authorizer] of a bundle. The bundle's Rego says who may do what,
// and its checks (package checks) say what a call may contain.
//
//	authorizer, err := policy.LoadDir("policy")
//
// Give the result to an engine. A directory is trusted as it is; package live follows signed archives.
//
// # The decision
//
// Writ evaluates data.writ.decision, which is {"policy": "ALLOW", "reasons": […], "approvals": […]}.
// Only policy is required, and it may also be "DENY" or "INDETERMINATE". A reason is a string, and an
// approval has a name and optionally a version and a quorum. Package policies has the shipped decision,
// to which authors add deny and approvals rules. [Input] and [InputSchema] describe the input.
//
// A file is a test, and takes no part in decisions, if its name ends in _test.rego or its package's in _test.
//
// # What stops a load
//
// In Rego a wrong rule is merely undefined, and a deny that holds it never fires. So each of these is an
// [Error], with its file and line:
//
//   - a path into input or data that cannot exist, or a key that no entry of the data has;
//   - a command type, kind, state or effect that does not exist, or a capability or resource that the
//     permissions do not list, whether the rule or the data names it; and a prefix or pattern that fits none;
//   - a rule that can never hold, such as one that asks for two capabilities at once;
//   - a comparison of different types, or one that an absent field would switch off (see below);
//   - a payload field read by name that no schema requires with a type, or one that a closed schema lacks;
//   - a capital letter compared with the result of lower, a backspace in a pattern where \b was meant,
//     or "no" in the data where false was meant;
//   - milliseconds mixed with seconds or nanoseconds. The time built-ins take and give nanoseconds,
//     so write input.now * 1000000;
//   - a rule under writ that the decision never reaches, such as a misspelt deny, or a test file that
//     adds to a rule outside the tests;
//   - a file under writ/ that is not Rego, data or plainly a note, such as rules.rego.txt. Markdown, a
//     README or licence, an editor's swap file and a backup beside its original are ignored;
//   - a value that two data files set, or rules or data outside the manifest's roots;
//   - an unknown key in the permissions or the checks, or checks in another place than writ/checks;
//   - a rule under writ.shipped that comes from outside writ/shipped/, or any data there;
//   - a built-in that is not allowed, such as http.send or time.now_ns (use input.now);
//   - the machine's own time zone, or a literal root that [checks.CheckRoot] refuses;
//   - a fact that is read and never set, or set and never read;
//   - any other mistake in the checks, which package checks lists;
//   - any message in the set data.writ.problems, to which authors may add.
//
// # Where Writ is stricter than OPA
//
// Types. OPA holds that "50" > 100 and "true" != true. In Writ it is an error to order values of different
// types, to test them for equality, to look for one among members or keys that are all of another type, or
// to look for "150" in a list that has 150. The error stops the load if the types are known then, and
// otherwise refuses the call or fails the test. Anything may be tested for being null, or for being the
// default of its own object.get or default rule. Attributes are strings, so use to_number or compare with
// "true". Where a value may have several types, test with is_string or the like first.
//
// Absent fields. For someone with no clearance, input.requester.attributes.clearance != "high" is neither
// true nor false. So !=, an ordering or a negated call does not load where an absent field would make the
// policy permit more, and nor does a deny whose reason quotes such a field. The load follows variables,
// helper rules and functions, and its message gives the form to use:
//
//   - For an attribute or a precondition, give a default with object.get.
//   - For a part of the input that only some commands have, test input.command.type.
//   - For a payload field, name the capabilities whose schemas require it, or give a default.
//   - For data under a key from the input, list every capability or resource that the rule is for, or
//     give a default.
//
// A rule that is only for calls that have a field can test for it first, with a line that is just its name.
// The forms not input.x, not input.x == "a" and input.x == "a" always load, except that an optional field
// of the payload must be read with object.get.
//
// Keys in another case. Some tools read "Force" as "force". So a call is denied if the Rego would be stricter
// with a key of the payload or preconditions in another spelling that the policy knows, or if there are more
// than 256 such readings to try.
//
// Built-ins. Rego may call the deterministic built-ins that [Capabilities] lists, those of package builtins,
// and the host's ([WithBuiltins]). A built-in's error refuses the call, where OPA would take it for undefined.
// A built-in fails where its work could not be stopped in time, as on a result of over 8 MiB, a range of over
// 131,072 numbers, a number of over 400 digits, a pattern of over 16 KiB, or a JWT or key set of over 32 KiB.
// A decision may take one second ([WithTimeLimit]).
//
// # Speed
//
// Answers are remembered by the parts of the input that the rules read, so a repeated question costs a
// table look-up. A rule that reads now, the payload or the amount makes each question differ:
// [Policy.MemoCosts] lists such lines, and a check can test the same at no such cost. A rule whose first test
// is of input.command.type or input.principal.kind costs other commands and senders nothing.
package policy
