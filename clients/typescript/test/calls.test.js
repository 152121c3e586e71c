import assert from "node:assert/strict";
import { once } from "node:events";
import process from "node:process";
import { test } from "node:test";
import { inspect } from "node:util";

import { AlreadyApplied, ApprovalRequired, currentPermit, LimitReached, NotApplied, Refused, Writ } from "writ-client";

import { event, serve } from "./site.js";

const site = await serve();
const on = (capability, more) => ({ capability, resource: "orders", ...more });
const never = () => assert.fail("the function ran");
const throwing = (error) => () => Promise.reject(error);

test("a permitted call runs once, under its terms, and is on record", async (t) => {
  const { client, calls } = await site.mission(t);
  const writ = client({ token: async () => site.tokens.agent });
  const terms = on("refund", { resource: (p) => p.from, id: (p) => `refund/${p.amount}?`, amount: (p) => BigInt(p.amount + 5), run: "chat", grant: "day" });
  const action = t.mock.fn(() => Object.assign(currentPermit(), { cost: 11.5 }));
  const permit = await writ.protect(terms, action)({ amount: 20, from: "orders" });
  assert.equal(action.mock.callCount(), 1);
  assert.equal(permit.amount, 25n);
  assert.match(permit.idempotencyKey, /^\w{32}$/);
  const [{ id, runId, requester, outcome, cost }] = await calls();
  assert.deepEqual([id, runId, requester, outcome, cost], ["refund/20?", "chat", "agent", "applied", "12"]);
  assert.throws(currentPermit, /only inside/);
});

test("refusals are typed, and say what to do next", async (t) => {
  const { writ } = await site.mission(t);
  const refund = writ.protect(on("refund"), never);
  await assert.rejects(refund({ amount: 6000 }), { name: "Refused", code: "AUTHORITY_DENIED", message: /go through finance.*did not run/ });
  const pending = await refund({ amount: 200 }).catch((error) => error);
  assert.ok(pending instanceof ApprovalRequired && pending instanceof Refused);
  assert.ok(pending.message.endsWith(`${site.url}/requests/${pending.requests[0].id}`));
  await site.answer("approve", pending.requests[0]);
  assert.equal(await writ.protect(on("refund"), () => "paid")({ amount: 200 }), "paid");

  await writ.protect(on("ping"), () => "pong")({});
  const limit = await writ.protect(on("ping"), never)({}).catch((error) => error);
  assert.ok(limit instanceof LimitReached && limit.retryAfter > 3000);
  assert.match(limit.message, /There will be room in/);
});

test("a repeated id does not run, and gets the result only if it was kept", async (t) => {
  const { writ, journal } = await site.mission(t);
  await writ.protect(on("echo", { keepResult: true }), () => ({ word: "kept" }))({}, { id: "a" });
  await writ.protect(on("echo"), () => ({ word: "private" }))({}, { id: "b" });
  await assert.rejects(writ.protect(on("echo"), never)({}, { id: "a" }), { result: { word: "kept" }, message: /It returned {"word":"kept"}/ });
  await assert.rejects(writ.protect(on("echo"), never)({}, { id: "b" }), (error) => error instanceof AlreadyApplied && !error.result);
  assert.deepEqual((await journal()).match(/"word":"\w+"/g), ['"word":"kept"']);
});

test("an exception is an unknown outcome, unless it is the function's own NotApplied", async (t) => {
  const { writ, outcomes } = await site.mission(t);
  const [boom, declined] = [new Error("boom"), new NotApplied("declined")];
  await assert.rejects(writ.protect(on("echo"), throwing(declined))({}), (error) => error === declined);
  await assert.rejects(writ.protect(on("echo"), throwing(boom))({}), (error) => error === boom);
  await assert.rejects(writ.protect(on("echo"), never)({}), { name: "OutcomeUnknown", message: /Do not repeat/ });
  assert.deepEqual(await outcomes(), ["not-applied", "unknown", "OUTCOME_UNKNOWN"]);
});

test("an inner call's NotApplied or refusal does not speak for the outer call", async (t) => {
  const { writ, outcomes } = await site.mission(t);
  const outer = writ.protect(on("echo"), writ.protect(on("refund"), throwing(new NotApplied())));
  await assert.rejects(outer({ amount: 1 }), { name: "OutcomeUnknown" });
  await assert.rejects(outer({ amount: 6000 }), { name: "OutcomeUnknown" });
  assert.deepEqual(await outcomes(), ["unknown", "not-applied", "unknown", "AUTHORITY_DENIED"]);
});

test("only a host's report of a success sets a fact", async (t) => {
  const { writ, client } = await site.mission(t);
  const deploy = () => writ.protect(on("deploy"), () => "deployed")({});
  await client({ hostToken: undefined }).protect(on("test"), () => ({ passed: true }))({});
  await writ.protect(on("test"), () => ({ passed: (currentPermit().failed = true) }))({});
  await assert.rejects(deploy(), Refused);
  await writ.protect(on("test"), () => ({ passed: true }))({});
  assert.equal(await deploy(), "deployed");
});

test("an agent's token frees no budget, and the client says so", async (t) => {
  const { client, calls } = await site.mission(t);
  const writ = client({ hostToken: undefined });
  let warned = once(process, "warning");
  assert.equal(await writ.protect(on("refund"), () => (currentPermit().cost = 3))({ amount: 20 }), 3);
  assert.match((await warned)[0].message, /cost of 3.*full amount.*hostToken/);
  warned = once(process, "warning");
  await assert.rejects(writ.protect(on("refund"), throwing(new NotApplied()))({ amount: 30 }), NotApplied);
  assert.match((await warned)[0].message, /on record as unknown/);
  assert.deepEqual((await calls()).map((call) => [call.outcome, call.cost]), [["applied", "20"], ["unknown", undefined]]);
});

test("the function gets the payload that was decided", async (t) => {
  const { writ, calls } = await site.mission(t);
  let reads = 0;
  const input = { list: [0.1, -0, 2 ** 53 - 1, null], text: "é😀", absent: undefined, ["__proto__"]: { a: 1 }, get reads() { return ++reads; } };
  const running = writ.protect(on("echo"), (payload) => payload)(input);
  input.list.push("later");
  const want = { list: [0.1, 0, 2 ** 53 - 1, null], text: "é😀", ["__proto__"]: { a: 1 }, reads: 1 };
  assert.deepEqual(await running, want);
  assert.deepEqual((await calls())[0].payload, want);
});

test("what JSON would change is refused before anything is sent", async (t) => {
  const { writ, proxy } = await site.mission(t);
  const echo = writ.protect(on("echo"), never);
  const cycle = [];
  cycle.push(cycle);
  for (const v of [NaN, Infinity, 2 ** 53, 1n, undefined, new Date(), new Uint8Array(1), new Map(), new Array(1), { toJSON: () => 1 }, cycle]) {
    await assert.rejects(echo({ v: [v] }), { name: "InvalidPayload", message: /payload\.v\[0\]/ });
  }
  await assert.rejects(echo([]), { name: "InvalidPayload" });
  await assert.rejects(echo({}, { id: ".." }), TypeError);
  assert.deepEqual(proxy.seen, []);
});

test("a result that cannot be sent is still returned, and the call finished", async (t) => {
  const { writ, outcomes } = await site.mission(t);
  const results = [1n, "x".repeat(2 << 20), "\ud800", undefined];
  for (const result of results) assert.equal(await writ.protect(on("echo", { keepResult: true }), () => result)({}), result);
  assert.deepEqual(await outcomes(), results.map(() => "applied"));
});

test("an argument that the function would not get is refused", async (t) => {
  const { writ, calls } = await site.mission(t);
  for (const more of [[{ dryRun: true }], [true], [{}, "x"]]) {
    await assert.rejects(writ.protect(on("echo"), never)({}, ...more), { name: "TypeError", message: /only \{id, run, signal\}/ });
  }
  assert.deepEqual(await calls(), []);
});

test("a result that cannot be sent does not slip past a fact that restricts", async (t) => {
  const unsendable = [1n, "x".repeat(2 << 20), "\ud800"].map((text) => ({ secret: true, text }));
  const hiding = [new Map([["secret", true]]), globalThis.Response.json({ secret: true }), { rows: new Set([{ secret: true }]) }, () => ({ secret: true }), NaN];
  for (const result of [...unsendable, ...hiding]) {
    const { writ } = await site.mission(t);
    const deploy = () => writ.protect(on("deploy"), () => "deployed")({});
    await writ.protect(on("test"), () => ({ passed: true }))({});
    await writ.protect(on("echo"), () => undefined)({});
    await writ.protect(on("echo"), () => ({ at: new Date(), absent: undefined }))({});
    assert.equal(await deploy(), "deployed");
    await writ.protect(on("echo"), () => result)({});
    await assert.rejects(deploy(), { code: "AUTHORITY_DENIED", message: /saw-secret/ });
  }
});

test("a generator does not get to act after its call", async (t) => {
  const { writ } = await site.mission(t);
  await assert.rejects(writ.protect(on("echo"), async function* () { yield never(); })({}), /a generator/);
});

test("a wait ends with an approval, a rejection, its time or its signal", async (t) => {
  const { writ, proxy, outcomes } = await site.mission(t);
  const waiting = (onWait, action = never, waitSeconds = Infinity) => writ.protect(on("refund", { waitSeconds, onWait }), action);
  const answer = (verb) => (pending) => {
    let polls = 0;
    proxy.poll = async (forward) => (++polls === 2 && (await site.answer(verb, pending.requests[0])), forward());
  };
  const input = { amount: 201 };
  const approved = waiting((pending) => ((input.amount = 4000), answer("approve")(pending)), (payload) => payload.amount);
  assert.equal(await approved(input), 201);
  await assert.rejects(waiting(answer("reject"))({ amount: 202 }), { code: "APPROVAL_REJECTED" });
  proxy.poll = undefined;
  await assert.rejects(waiting(undefined, never, 0.3)({ amount: 203 }), ApprovalRequired);
  const caller = new AbortController();
  proxy.poll = (forward) => (caller.abort(new Error("left")), forward());
  await assert.rejects(waiting()({ amount: 204 }, { signal: caller.signal }), { message: "left" });
  assert.deepEqual((await outcomes()).filter((outcome) => outcome !== "APPROVAL_REQUIRED"), ["applied", "APPROVAL_REJECTED"]);
});

test("a permit that comes after the caller has left is given back", async (t) => {
  const { writ, proxy, outcomes } = await site.mission(t);
  const [caller, returned, finished] = [new AbortController(), event(), event()];
  proxy.begin = async (forward) => (caller.abort(), await returned, forward());
  proxy.finish = (forward) => forward().finally(finished.set);
  await assert.rejects(writ.protect(on("echo"), never)({}, { signal: caller.signal }), { name: "AbortError" });
  returned.set();
  await finished;
  assert.deepEqual(await outcomes(), ["not-applied"]);
});

test("the deadline stops a function from starting, and aborts one that runs", async (t) => {
  const { writ, proxy, outcomes } = await site.mission(t);
  const permitWith = (deadline, headers) => async (forward) => ({ status: 200, headers, body: { ...(await forward()).body, deadline: String(deadline()) } });
  proxy.begin = permitWith(() => Date.now() - 1);
  await assert.rejects(writ.protect(on("echo"), never)({}), { code: "PERMIT_EXPIRED" });
  proxy.begin = permitWith(() => Date.now() + 60_000, { date: new Date(Date.now() + 3_600_000).toUTCString() });
  await assert.rejects(writ.protect(on("echo"), never)({}), { code: "PERMIT_EXPIRED" });
  proxy.begin = permitWith(() => Date.now() + 1500);
  const slow = async () => (await once(currentPermit().signal, "abort"), currentPermit().signal.throwIfAborted());
  await assert.rejects(writ.protect(on("echo"), slow)({}), { name: "TimeoutError" });
  assert.deepEqual(await outcomes(), ["not-applied", "not-applied", "unknown"]);
});

test("settings that would expose a token are refused, and nothing shows one", () => {
  const make = (options) => new Writ({ url: "https://writ.example", mission: "m", token: "secret", ...options });
  for (const options of [{ url: "http://127.0.0.1.example" }, { url: "https://a:secret@writ.example" }, { token: "secret\n" }, { token: undefined }, { hostToken: "" }]) {
    assert.throws(() => make(options), (error) => error instanceof TypeError && !inspect(error).includes("secret"));
  }
  assert.doesNotMatch(inspect(make(), { depth: null, showHidden: true }), /secret/);
  assert.throws(() => Writ.dev("m", site.home), /writ serve --dev/);
});
