import { randomUUID } from "node:crypto";

import type { ApprovalRequired } from "./errors.js";
import { copyObject } from "./payload.js";

/** A value, or a function that works it out from the payload. */
type PerCall<P, T> = T | ((payload: P) => T);

/** What a protected function does, and how its calls are made. */
export interface Terms<P> {
  capability: string;
  resource: PerCall<P, string>;
  /** Makes a call safe to repeat, from any process. The default is a new id for each call. */
  id?: PerCall<P, string | undefined>;
  /** The default is one run for each principal. */
  run?: PerCall<P, string | undefined>;
  /** The default is a grant that covers the call and has room. */
  grant?: PerCall<P, string | undefined>;
  /** How much to reserve. The default, and the least, is the policy's cost. */
  amount?: PerCall<P, number | bigint | undefined>;
  /** What the caller claims to be so. The policy and reviewers see it, and an approval is bound to it. */
  preconditions?: PerCall<P, Record<string, unknown> | undefined>;
  /** How long to wait for approval, up to Infinity. The default is not to wait. */
  waitSeconds?: number;
  /** Is told of the approval links when a wait starts. */
  onWait?: (pending: ApprovalRequired) => unknown;
  /**
   * Keeps the result in the journal, where a repeat of the id finds it. The policy's facts see it either way.
   * A result that is not JSON of up to 1 MiB is not sent, and a rule that reads a fact which needed it then denies.
   */
  keepResult?: boolean;
}

/** What one call may set for itself. */
export interface CallOptions {
  id?: string | undefined;
  run?: string | undefined;
  /** Ends a wait, and reaches the function through its permit's signal. */
  signal?: AbortSignal | undefined;
}

/** A call as it is sent. Its body is text, so that nothing can change it between tries. */
export interface Call {
  id: string;
  /** The id was made here, so nobody else can be running this call. */
  idIsGenerated: boolean;
  body: string;
}

export function valueOf<P, T extends string | number | bigint | Record<string, unknown> | undefined>(term: PerCall<P, T>, payload: P): T {
  return typeof term === "function" ? term(payload) : term;
}

export function callOf<P>(terms: Terms<P>, input: P, options: CallOptions): Call {
  const payload = copyObject(input, "payload") as P;
  const given = options.id ?? valueOf(terms.id, payload);
  // The time comes first, so that new records lie together in the store.
  const id = given ?? `${Date.now().toString(36)}-${randomUUID()}`;
  const body = JSON.stringify({
    id,
    capability: terms.capability,
    resource: valueOf(terms.resource, payload),
    run: options.run ?? valueOf(terms.run, payload),
    grant: valueOf(terms.grant, payload),
    amount: valueOf(terms.amount, payload)?.toString(),
    preconditions: copyObject(valueOf(terms.preconditions, payload) ?? {}, "preconditions"),
    payload,
  });
  return { id, idIsGenerated: id !== given, body };
}
