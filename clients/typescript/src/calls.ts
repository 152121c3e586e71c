import { Buffer } from "node:buffer";
import { emitWarning } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { ApprovalRequired, OutcomeUnknown, Refused, Unavailable, WritError } from "./errors.js";
import { isObject, type JsonObject } from "./json.js";
import { segment, type Service, type Token } from "./service.js";
import type { Call, Terms } from "./terms.js";

/** A call that may run. */
export interface Begun {
  id: string;
  ticket: string;
  amount: bigint;
  idempotencyKey: string;
  deadline: number;
}

export interface Report {
  outcome: "applied" | "not-applied" | "unknown";
  cost?: string | undefined;
  failed?: boolean | undefined;
  result?: unknown;
  observed?: unknown;
}

const maxBodyBytes = 1 << 20;
const longestPollMs = 2000;
// The service's default deadline of 30 s passes just before the fifth of these ends.
const reclaimPausesMs = [1000, 2000, 4000, 8000, 16000, 32000];

/** Begins and finishes the calls of one mission. */
export class Calls {
  readonly #service: Service;
  readonly #path: string;
  readonly #token: Token;
  readonly #hostToken: Token | undefined;
  /** The deadline of each ticket taken lately, so that a reply which a proxy plays again is no permit. */
  readonly #taken = new Map<string, number>();

  constructor(service: Service, mission: string, token: Token, hostToken: Token | undefined) {
    this.#service = service;
    this.#path = `/v1/missions/${segment(mission)}/calls`;
    this.#token = token;
    this.#hostToken = hostToken;
  }

  async begin(call: Call, { waitSeconds = 0, onWait }: Pick<Terms<unknown>, "waitSeconds" | "onWait">, signal?: AbortSignal): Promise<Begun> {
    segment(call.id); // A call that could not be finished must not begin.
    const giveUp = performance.now() + waitSeconds * 1000;
    for (let reclaimed = false; ; ) {
      signal?.throwIfAborted();
      const sent = Date.now();
      try {
        const read = (reply: JsonObject, headers: Headers) => this.#take(call.id, reply, headers, sent);
        return await this.#service.send({ token: this.#token, path: this.#path, body: call.body, read, signal });
      } catch (error) {
        if (error instanceof ApprovalRequired && performance.now() < giveUp) {
          await onWait?.(error);
          await this.#awaitAnswers(error, giveUp, signal);
        } else if (error instanceof OutcomeUnknown && call.idIsGenerated && error.id === call.id) {
          if (reclaimed || !(await this.#reclaim(call.id, signal))) {
            throw new Unavailable("PERMIT_LOST", `Call "${call.id}" was permitted, but the reply was lost. The action did not run. ` +
              "The call holds its budget, and calls like it are refused, until a host or an owner settles it as not applied.");
          }
          reclaimed = true;
        } else {
          if (error instanceof Unavailable) error.message += " The action did not run; try again later.";
          throw error;
        }
      }
    }
  }

  #take(id: string, reply: JsonObject, headers: Headers, sent: number): Begun | undefined {
    const { ticket, idempotencyKey, amount, deadline } = reply;
    if (reply.id !== id || !isText(ticket) || !isText(idempotencyKey) || !isDigits(amount) || !isDigits(deadline) || this.#taken.has(ticket)) {
      return undefined;
    }
    const now = Date.now();
    for (const [old, ends] of this.#taken) {
      if (ends > now) break;
      this.#taken.delete(old);
    }
    this.#taken.set(ticket, Number(deadline));
    // A clock that is behind the service's must not stretch the deadline. The header has whole seconds.
    const served = Date.parse(headers.get("date") ?? "");
    const behind = served > now ? served + 1000 - sent : 0;
    return { id, ticket, idempotencyKey, amount: BigInt(amount), deadline: Number(deadline) - behind };
  }

  // The wait reads the requests rather than hold a begin open, so that it can end at any moment and leave no call behind.
  async #awaitAnswers(pending: ApprovalRequired, giveUp: number, signal?: AbortSignal): Promise<void> {
    if (pending.requests.length === 0) throw pending;
    for (const { id } of pending.requests) {
      const read = ({ status }: JsonObject) => (isText(status) ? status : undefined);
      for (let status = "pending", pause = 100; status === "pending"; pause = Math.min(pause * 2, longestPollMs)) {
        await sleep(Math.max(0, Math.min(pause, giveUp - performance.now())), undefined, { signal });
        try {
          status = await this.#service.send({ token: this.#token, path: `/v1/requests/${segment(id)}`, read, signal });
        } catch (error) {
          // A wait outlasts a restart of the service.
          if (!(error instanceof Unavailable)) throw error;
        }
        if (status === "pending" && performance.now() >= giveUp) throw pending;
      }
    }
  }

  /** Frees a call whose ticket never came. A host may do so once the deadline has passed. */
  async #reclaim(id: string, signal?: AbortSignal): Promise<boolean> {
    if (this.#hostToken === undefined) return false;
    for (const pause of reclaimPausesMs) {
      await sleep(pause, undefined, { signal });
      try {
        await this.#report(id, undefined, { outcome: "not-applied" });
        return true;
      } catch (error) {
        if (error instanceof Refused) return false;
        if (!(error instanceof WritError)) throw error;
      }
    }
    return false;
  }

  /** Says what came of a call. It warns and never throws, since the caller must still get the function's result. */
  async finish({ id, ticket }: Begun, report: Report): Promise<void> {
    const warn = (text: string) => {
      emitWarning(`call "${id}" was ${report.outcome}${report.cost === undefined ? "" : ` at a cost of ${report.cost}`}, ${text}`, "WritWarning");
    };
    try {
      await this.#report(id, ticket, report).catch(async (error: unknown) => {
        if (this.#hostToken !== undefined || !(error instanceof Refused) || error.code !== "AUTHORITY_DENIED") throw error;
        const applied = report.outcome === "applied";
        await this.#report(id, ticket, applied ? { ...report, cost: undefined } : { outcome: "unknown" });
        warn(`but only a host may say so, and it is on record as ${applied ? "costing its full amount" : "unknown"}. Give the client a hostToken.`);
      });
    } catch (error) {
      warn(`but Writ did not confirm that, so an owner may have to settle it. ${String(error).replace(" The action did not run.", "")}`);
    }
  }

  async #report(id: string, ticket: string | undefined, report: Report): Promise<void> {
    const send = (body: string) =>
      this.#service.send({
        token: this.#hostToken ?? this.#token,
        path: `${this.#path}/${segment(id)}/finish`,
        body,
        read: (reply) => (reply.id === id && reply.outcome === report.outcome ? true : undefined),
      });
    // A result that cannot be sent must not keep the outcome off the record. With tooLong, facts do not take it for null.
    const tooLong = report.result !== undefined || report.observed !== undefined || undefined;
    const bare = JSON.stringify({ ticket, ...report, result: undefined, observed: undefined, tooLong });
    const whole = encode({ ticket, ...report }) ?? bare;
    await send(whole).catch(async (error: unknown) => {
      if (whole === bare || !(error instanceof Refused) || !/^(INVALID_|DUPLICATE_KEY|INPUT_LIMIT)/.test(error.code)) throw error;
      await send(bare);
    });
  }
}

function encode(report: object): string | undefined {
  try {
    const body = JSON.stringify(report, refuseLoss);
    return Buffer.byteLength(body) <= maxBodyBytes ? body : undefined;
  } catch {
    return undefined;
  }
}

/** Throws where JSON.stringify would hide what a value holds, as by writing a Map as {}. Unlike a payload, a result may use toJSON. */
function refuseLoss(_: string, value: unknown): unknown {
  const isScalar = value === undefined || value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (isScalar || Array.isArray(value) || isObject(value)) return value;
  throw new TypeError("not JSON");
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

function isDigits(value: unknown): value is string {
  return typeof value === "string" && /^\d+$/.test(value);
}
