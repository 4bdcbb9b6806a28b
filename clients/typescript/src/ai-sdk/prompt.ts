// Makes messages ready for `generateText` and `streamText`.

import type { ModelMessage, SystemModelMessage, ToolCallPart, ToolResultPart } from "ai";
import type { AssistantPart } from "./blocks.js";
import type { Output } from "./results.js";

/** The same words as in the sidecar's own replays. */
const INTERRUPTED: Output = { type: "error-text", value: "The tool call was interrupted, and has no result." };

export interface Prompt {
  /** The system messages with which the window begins. */
  instructions?: SystemModelMessage[];
  messages: ModelMessage[];
  /** Present if the caller has stored a system message further on. */
  allowSystemInMessages?: true;
}

export function toPrompt(all: ModelMessage[]): Prompt {
  const firstOther = all.findIndex((message) => message.role !== "system");
  const instructions = all.slice(0, firstOther < 0 ? all.length : firstOther) as SystemModelMessage[];
  const messages = closeCalls(all.slice(instructions.length));
  return {
    ...(instructions.length > 0 && { instructions }),
    messages,
    ...(messages.some((message) => message.role === "system") && { allowSystemInMessages: true }),
  };
}

function partsOf({ content }: ModelMessage) {
  return typeof content === "string" ? [] : [...content];
}

/** Providers refuse a call that has no result, as a kill or an exclusion may leave behind. */
function closeCalls(messages: ModelMessage[]): ModelMessage[] {
  return messages.flatMap((message, index) => {
    if (message.role !== "assistant" || typeof message.content === "string") return message;
    const unanswered = unansweredCalls(message.content, messages, index);
    // Only the provider can give the result of a tool of its own, so such a call is left out.
    const lost = new Set<AssistantPart>(unanswered.filter((call) => call.providerExecuted));
    const content = message.content.filter((part) => !lost.has(part));
    const results = unanswered.filter((call) => !lost.has(call)).map(interruption);
    const closed: ModelMessage[] = content.length > 0 ? [{ ...message, content }] : [];
    return results.length > 0 ? [...closed, { role: "tool", content: results }] : closed;
  });
}

/** The calls in the reply at `index` that have no result, and are not about to get one. */
function unansweredCalls(reply: AssistantPart[], messages: ModelMessage[], index: number): ToolCallPart[] {
  let end = index + 1;
  while (messages[end]?.role === "tool") end += 1;
  const isLastReply = end === messages.length;

  const isAnswered = ({ toolCallId, providerExecuted }: ToolCallPart) => {
    // A provider may give the result of its own tool in a later reply.
    const parts = messages.slice(index, providerExecuted ? undefined : end).flatMap(partsOf);
    const types = parts
      .filter((part) => "toolCallId" in part && part.toolCallId === toolCallId)
      .map(({ type }) => type);
    // The SDK acts on the last reply's approvals before it asks the model.
    return types.includes("tool-result") || (isLastReply && types.includes("tool-approval-request"));
  };
  return reply.filter((part) => part.type === "tool-call").filter((call) => !isAnswered(call));
}

function interruption({ toolCallId, toolName }: ToolCallPart): ToolResultPart {
  return { type: "tool-result", toolCallId, toolName, output: INTERRUPTED };
}
