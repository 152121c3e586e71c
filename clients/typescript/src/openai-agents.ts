import type { RunContext, ToolExecuteArgument, ToolInputParameters, ToolOptions, ToolOutputSchema } from "@openai/agents";

import { WritError } from "./errors.js";
import { currentPermit } from "./permit.js";
import type { Terms } from "./terms.js";
import { forToolCall } from "./tool-call.js";
import type { Writ } from "./writ.js";

interface Details {
  toolCall?: { callId: string };
  signal?: AbortSignal;
}

/**
 * Protects the options for `tool` of `@openai/agents`. A finished tool would not do: it turns an exception into a result.
 *
 * A refusal is the tool's output, unless the tool has an `errorFunction` or an `outputSchema`, in which case it is thrown.
 * Writ is asked only in `execute`, so an approval of the run's interruption is never Writ's.
 *
 * The call's id comes from the model's tool call id, the run and the action, so a conversation that is resumed twice runs
 * the tool once. If your model reuses its tool call ids, pass `id: () => undefined`.
 */
export function protectTool<Parameters extends ToolInputParameters, Context = unknown, Output extends ToolOutputSchema | undefined = undefined>(
  writ: Writ,
  terms: Terms<ToolExecuteArgument<NoInfer<Parameters>>>,
  options: ToolOptions<Parameters, Context, Output>,
): ToolOptions<Parameters, Context, Output> {
  if (typeof options.execute !== "function") throw new TypeError("protectTool takes a tool's options; write tool(protectTool(writ, terms, options))");
  const execute = options.execute.bind(options) as (input: object, context?: RunContext<Context>, details?: Details) => unknown;
  return {
    ...options,
    name: options.name ?? options.execute.name,
    execute: async (input: object, context?: RunContext<Context>, details?: Details) => {
      try {
        return await writ.protect(forToolCall(terms as Terms<object>, details?.toolCall?.callId), (payload: object) =>
          execute(payload, context, { ...details, signal: currentPermit().signal }),
        )(input, { signal: details?.signal });
      } catch (error) {
        // By default the model would be told only to try again.
        if (error instanceof WritError && options.errorFunction === undefined && options.outputSchema === undefined) return error.message;
        throw error;
      }
    },
  };
}
