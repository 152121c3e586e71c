import { currentPermit } from "./permit.js";
import type { Terms } from "./terms.js";
import { forToolCall } from "./tool-call.js";
import type { Writ } from "./writ.js";

interface Options {
  toolCallId: string;
  abortSignal?: AbortSignal;
}

interface Tool {
  execute?: ((input: never, options: never) => unknown) | undefined;
}

type Input<T extends Tool> = Parameters<NonNullable<T["execute"]>>[0];

/**
 * Protects a tool of `ai` 6 or 7. A refusal reaches the model as the tool's error. A tool that streams gives only its last output.
 *
 * Writ is asked only in `execute`. So `needsApproval` may be asked any number of times, and its approval is never Writ's.
 *
 * The call's id comes from the model's tool call id, the run and the action, so a conversation that is resumed twice runs
 * the tool once. If your model reuses its tool call ids, pass `id: () => undefined`.
 */
export function protectTool<T extends Tool>(writ: Writ, terms: Terms<Input<NoInfer<T>>>, tool: T): T {
  const execute = tool.execute?.bind(tool) as ((input: object, options: Options) => unknown) | undefined;
  if (!execute) throw new TypeError(`the tool for "${terms.capability}" has no execute function, so it runs where Writ cannot stop it`);
  return {
    ...tool,
    execute: (input: object, options: Options) =>
      writ.protect(forToolCall(terms as Terms<object>, options.toolCallId), (payload: object) =>
        lastOf(execute(payload, { ...options, abortSignal: currentPermit().signal })),
      )(input, { signal: options.abortSignal }),
  };
}

// A tool that streams does its work as it is read, so it is read to its end inside the call.
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (const part of output as AsyncIterable<unknown>) last = part;
  return last;
}
