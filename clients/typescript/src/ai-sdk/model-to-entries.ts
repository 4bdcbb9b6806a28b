// A `ModelMessage` as entries.

import type { LanguageModelUsage, ModelMessage, ToolContent } from "ai";
import type { Entry, Usage } from "../protocol.js";
import { type AssistantPart, toBlock } from "./blocks.js";
import { defined, unlessEmpty } from "./defined.js";
import { withFacts } from "./entry.js";
import { toResultEntry } from "./results.js";

/** The call that each approval id asks about. Requests are added to it, so that their answers find the call. */
export type Approvals = Map<string, string>;

/** A prompt is one entry. A reply, or a tool message, is one for each part, and they share a `messageId`. */
export function modelToEntries(message: ModelMessage, messageId: string, approvals: Approvals): Entry[] {
  const entries = entriesOf(message, approvals).map((entry) => withFacts({ ...entry, messageId }, {}));
  const last = entries.pop();
  if (!last) return [];
  // The options go on the last entry, since a cache mark stands for the message's end.
  const { providerOptions, summary } = message;
  if (last.kind !== "message") return [...entries, withFacts(last, { summary, messageOptions: providerOptions })];
  return [...entries, withFacts({ ...last, ...defined({ providerOptions }) }, { summary })];
}

function entriesOf({ role, content, summary }: ModelMessage, approvals: Approvals): Entry[] {
  if (role === "tool") return content.map((part) => entryOf(part, approvals));
  const synthetic = defined({ synthetic: summary });
  if (typeof content === "string") return [{ kind: "message", role, content, ...synthetic }];
  if (role === "user") return [{ kind: "message", role, content: content.map(toBlock), ...synthetic }];
  return content.map((part) => {
    const entry = entryOf(part, approvals);
    // A result that stands in the reply itself is the provider's.
    return part.type === "tool-result" ? withFacts(entry, { providerExecuted: true }) : entry;
  });
}

function entryOf(part: AssistantPart | ToolContent[number], approvals: Approvals): Entry {
  switch (part.type) {
    case "tool-call": {
      const { toolCallId: callId, toolName: name, input = {}, providerOptions, providerExecuted } = part;
      const entry: Entry = { kind: "toolCall", callId, name, input, ...defined({ providerOptions }) };
      return withFacts(entry, { providerExecuted });
    }
    case "tool-result":
      return { ...toResultEntry(part.toolCallId, part.output), ...defined({ providerOptions: part.providerOptions }) };
    case "tool-approval-request": {
      const { type: _type, approvalId, toolCallId: callId, reason, ...request } = part;
      approvals.set(approvalId, callId);
      const entry: Entry = { kind: "approval", callId, ...defined({ reason }) };
      return withFacts(entry, { approvalId, request: unlessEmpty(request) });
    }
    case "tool-approval-response": {
      const callId = approvals.get(part.approvalId);
      if (callId === undefined) throw new Error(`no call in the window has the approval id ${part.approvalId}`);
      return answerEntry(callId, part.approved, part.reason);
    }
    default:
      return { kind: "message", role: "assistant", content: [toBlock(part)] };
  }
}

export function answerEntry(callId: string, isApproved: boolean, reason: string | undefined): Entry {
  return { kind: "approval", callId, decision: isApproved ? "allow" : "deny", ...defined({ reason }) };
}

export function toUsage(usage: LanguageModelUsage, model: string): Usage {
  const { noCacheTokens, cacheReadTokens, cacheWriteTokens } = usage.inputTokenDetails;
  // The SDK's `inputTokens` includes the cached ones, and ours does not.
  const uncached = usage.inputTokens && usage.inputTokens - (cacheReadTokens ?? 0) - (cacheWriteTokens ?? 0);
  return defined({
    model,
    inputTokens: noCacheTokens ?? uncached,
    cacheReadTokens,
    cacheWriteTokens,
    outputTokens: usage.outputTokens,
    reasoningTokens: usage.outputTokenDetails.reasoningTokens,
  });
}
