import { isObject, type Json, type JsonObject } from "./json.js";

/** Throw this from a protected function that is sure that nothing happened, and nothing will. */
export class NotApplied extends Error {
  override name = "NotApplied";
}

/** Why a call has no result. Branch on `code`; the message is fit to show to a model. */
export class WritError extends Error {
  override name = "WritError";
  readonly code: string;

  constructor(code: string, text: string, options?: ErrorOptions) {
    super(`${code}: ${text}`, options);
    this.code = code;
  }
}

/** The payload is not plain JSON, so nothing was sent. */
export class InvalidPayload extends WritError {
  override name = "InvalidPayload";

  constructor(text: string) {
    super("INVALID_PAYLOAD", `${text}. The action did not run.`);
  }
}

/**
 * No usable permit came, so the function did not run. The code is the service's, or one of these:
 *
 * - `UNREACHABLE`: no proper reply came.
 * - `PERMIT_EXPIRED`: the permit came after its deadline, and was given back.
 * - `PERMIT_LOST`: the reply was lost, and the call is still open. A client with a host's token first spends about a
 *   minute trying to free it and begin again. With an id of your own the error is {@link OutcomeUnknown} instead.
 */
export class Unavailable extends WritError {
  override name = "Unavailable";
}

/** This call, or one like it, may have taken effect or is still running. It also wraps a WritError that escapes from the function. */
export class OutcomeUnknown extends WritError {
  override name = "OutcomeUnknown";
  /** The call that is open, where Writ names it. */
  readonly id: string | undefined;

  constructor(text: string, id: string | undefined, options?: ErrorOptions) {
    super("OUTCOME_UNKNOWN", `${text} Do not repeat it; ask a person to check.`, options);
    this.id = id;
  }
}

/** Writ said no, and the function did not run. */
export class Refused extends WritError {
  override name = "Refused";
}

export interface ApprovalRequest {
  readonly id: string;
  /** The page on which a person answers. */
  readonly url: string;
}

/** People must approve first. The same call passes once they have. */
export class ApprovalRequired extends Refused {
  override name = "ApprovalRequired";
  readonly requests: readonly ApprovalRequest[];

  constructor(text: string, requests: readonly ApprovalRequest[]) {
    super("APPROVAL_REQUIRED", `${text} Ask a person to approve it: ${requests.map(({ url }) => url).join(" and ")}`);
    this.requests = requests;
  }
}

/** The call would exceed one of the policy's limits. */
export class LimitReached extends Refused {
  override name = "LimitReached";
  /** The seconds until there is room, unless there never will be. */
  readonly retryAfter: number | undefined;

  constructor(text: string, retryAfter: number | undefined) {
    super("LIMIT_REACHED", text);
    this.retryAfter = retryAfter;
  }
}

/** The call took effect earlier. */
export class AlreadyApplied extends Refused {
  override name = "AlreadyApplied";
  /** What it returned then, if that was kept. */
  readonly result: Json | undefined;
  readonly failed: boolean;

  constructor(text: string, result: Json | undefined, failed: boolean) {
    const returned = result === undefined ? "" : ` It returned ${JSON.stringify(result)}`;
    super("ALREADY_APPLIED", `${text}${failed ? " It reported an error." : ""}${returned}`);
    this.result = result;
    this.failed = failed;
  }
}

export function sentence(text: string): string {
  return text.endsWith(".") ? text : `${text}.`;
}

/** Turns the service's refusal of a begin into an error. */
export function refusalOf(code: string, detail: string, problem: JsonObject): WritError {
  const { id, requests, retryAfter, result, failed } = problem;
  const text = `${sentence(detail)} The action did not run.`;
  switch (code) {
    case "APPROVAL_REQUIRED":
      return new ApprovalRequired(text, (Array.isArray(requests) ? requests : []).flatMap(requestOf));
    case "LIMIT_REACHED":
      return new LimitReached(text, typeof retryAfter === "number" ? retryAfter : undefined);
    case "ALREADY_APPLIED":
      return new AlreadyApplied(sentence(detail), result, failed === true);
    case "OUTCOME_UNKNOWN":
      return new OutcomeUnknown(sentence(detail), typeof id === "string" ? id : undefined);
    default:
      return new Refused(code, text);
  }
}

function requestOf(link: Json): ApprovalRequest[] {
  return isObject(link) && typeof link.id === "string" && typeof link.url === "string" ? [{ id: link.id, url: link.url }] : [];
}
