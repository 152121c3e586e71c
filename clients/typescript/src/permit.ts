import { AsyncLocalStorage } from "node:async_hooks";

/** Permission to run a function once. */
export interface Permit {
  readonly id: string;
  /** What was reserved. */
  readonly amount: bigint;
  /** Pass it to the system that you act on. It is the same for all attempts of the call. */
  readonly idempotencyKey: string;
  /** When the effect must be over, on this machine's clock. */
  readonly deadline: Date;
  /** Aborts at the deadline, or when the caller's signal does. */
  readonly signal: AbortSignal;
  /** Set this if the call cost something other than the amount. It is rounded up. */
  cost?: number | bigint;
  /** Set this if the function returns, but with an error as its result. */
  failed?: boolean;
}

const running = new AsyncLocalStorage<Permit>();

/** Returns the permit of the protected function that is running. */
export function currentPermit(): Permit {
  const permit = running.getStore();
  if (!permit) throw new Error("there is a permit only inside a protected function");
  return permit;
}

export function withPermit<R>(permit: Permit, action: () => R): R {
  return running.run(permit, action);
}
