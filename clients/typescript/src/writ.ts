import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { isGeneratorObject } from "node:util/types";

import { Calls, type Begun } from "./calls.js";
import { NotApplied, OutcomeUnknown, Unavailable, WritError } from "./errors.js";
import { withPermit, type Permit } from "./permit.js";
import { checkToken, Service, type Token } from "./service.js";
import { callOf, type CallOptions, type Terms } from "./terms.js";

export interface WritOptions {
  /** The service. It must be https unless it is on this machine, and no redirect is followed. */
  url: string;
  mission: string;
  /** The agent's token, which begins calls. */
  token: Token;
  /**
   * A host's token, which finishes them. Leave it out wherever the model can run code or read the environment.
   * Without one, a call is charged its full amount, sets no fact on being applied, and is unknown after a NotApplied.
   */
  hostToken?: Token | undefined;
  /** How long one request may take. The default is 20, and the most is 300. One that gets no answer is sent up to four times. */
  timeoutSeconds?: number;
}

/** Each NotApplied speaks only for the function that threw it, and not for a protected one around that. */
const reported = new WeakSet<NotApplied>();

const longestTimerMs = 2 ** 31 - 1;

/** One agent's use of one mission. */
export class Writ {
  readonly #calls: Calls;

  constructor({ url, mission, token, hostToken, timeoutSeconds = 20 }: WritOptions) {
    if (typeof token !== "function") checkToken(token);
    if (typeof hostToken === "string") checkToken(hostToken);
    this.#calls = new Calls(new Service(url, timeoutSeconds), mission, token, hostToken);
  }

  /** Uses the agent's and the host's tokens of the `writ serve --dev` that runs in a directory. */
  static dev(mission: string, dir = ".writ"): Writ {
    let info: { url: string; tokens: { agent: string; host: string } };
    try {
      info = JSON.parse(readFileSync(resolve(dir, "dev.json"), "utf8")) as typeof info;
    } catch {
      // A syntax error would quote the file, which holds tokens.
      throw new Error(`cannot read ${resolve(dir, "dev.json")}; start a server with: writ serve --dev --dir ${dir}`);
    }
    return new Writ({ url: info.url, mission, token: info.tokens.agent, hostToken: info.tokens.host });
  }

  /**
   * Returns a function that runs `action` only when Writ permits it, once, on a copy of the payload that was decided.
   * A refusal is a {@link WritError}. What `action` throws is passed on, and is an unknown outcome unless it is {@link NotApplied}.
   * An unknown outcome keeps its budget, and calls like it are refused, until a host or an owner settles it.
   *
   * The payload must be plain JSON, so pass dates, bytes and integers from 2^53 on as strings. An undefined property is left out.
   * If the finish cannot be recorded, the caller still gets the result, and the process gets a WritWarning.
   */
  protect<P extends object, R>(terms: Terms<NoInfer<P>>, action: (payload: P) => R): (payload: P, options?: CallOptions) => Promise<Awaited<R>> {
    return async (input, options = {}, ...more: unknown[]): Promise<Awaited<R>> => {
      // An option that was meant for the function, such as dryRun, must not be dropped in silence.
      if (typeof options !== "object" || more.length > 0 || Object.keys(options).some((key) => !["id", "run", "signal"].includes(key))) {
        throw new TypeError("a protected function takes its payload, and then only {id, run, signal}; put anything else in the payload");
      }
      const { signal } = options;
      const call = callOf(terms, input, options);
      const { payload } = JSON.parse(call.body) as { payload: P };
      const beginning = this.#calls.begin(call, terms, signal);
      let begun: Begun;
      try {
        begun = await unlessAborted(beginning, signal);
        signal?.throwIfAborted();
      } catch (error) {
        // A permit may still be on its way to a caller who has left.
        beginning.then((late) => this.#calls.finish(late, { outcome: "not-applied" })).catch(() => undefined);
        throw error;
      }
      return await this.#run(begun, () => action(payload), terms.keepResult ? "result" : "observed", signal);
    };
  }

  async #run<R>(begun: Begun, action: () => R, resultField: "result" | "observed", signal?: AbortSignal): Promise<Awaited<R>> {
    const { id, amount, idempotencyKey, deadline } = begun;
    const left = deadline - Date.now();
    if (left <= 0) {
      await this.#calls.finish(begun, { outcome: "not-applied" });
      throw new Unavailable("PERMIT_EXPIRED", `The permit for call "${id}" came ${String(-left)} ms after its deadline, ` +
        "or this machine's clock is ahead. The action did not run.");
    }
    const timeUp = new AbortController();
    const timer = setTimeout(() => {
      timeUp.abort(new DOMException(`the deadline of call "${id}" has passed`, "TimeoutError"));
    }, Math.min(left, longestTimerMs));
    const permit: Permit = { id, amount, idempotencyKey, deadline: new Date(deadline), signal: signal ? AbortSignal.any([signal, timeUp.signal]) : timeUp.signal };
    try {
      const result = await withPermit(permit, action);
      if (isGeneratorObject(result)) throw new TypeError("a generator would act after its call has finished; return a value instead");
      await this.#calls.finish(begun, { outcome: "applied", cost: costOf(permit), failed: permit.failed, [resultField]: result });
      return result;
    } catch (error) {
      if (error instanceof NotApplied && !reported.has(error)) {
        reported.add(error);
        await this.#calls.finish(begun, { outcome: "not-applied", cost: costOf(permit) });
        throw error;
      }
      await this.#calls.finish(begun, { outcome: "unknown" });
      // These come from an inner call, and would tell the caller that nothing ran.
      if (error instanceof WritError || error instanceof NotApplied) {
        throw new OutcomeUnknown(`Call "${id}" stopped part of the way, at an inner call (${error.message}).`, id, { cause: error });
      }
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}

function costOf({ cost }: Permit): string | undefined {
  return (typeof cost === "number" ? Math.ceil(cost) : cost)?.toString();
}

async function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  let stop = (): void => undefined;
  const aborted = new Promise<void>((resolve) => (stop = resolve));
  signal?.addEventListener("abort", stop);
  try {
    await Promise.race([work.catch(() => undefined), aborted]);
  } finally {
    signal?.removeEventListener("abort", stop);
  }
  signal?.throwIfAborted();
  return work;
}
