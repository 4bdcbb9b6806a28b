// A window as `ModelMessage`s.

import type { AssistantModelMessage, ModelMessage, ToolContent, ToolModelMessage, UserContent } from "ai";
import type { Entry } from "../protocol.js";
import { type AssistantPart, inputPartsOf, partsOf, textOf } from "./blocks.js";
import { defined } from "./defined.js";
import { type EntryOf, factsOf, optionsOf } from "./entry.js";
import { outputOf } from "./results.js";
import { approvalIdOf, type Call, type CallUpdate, type Item } from "./window.js";

/** An assistant's message, and the tool messages that follow it. A late result joins them, as providers demand. */
interface Reply {
  message: AssistantModelMessage & { content: AssistantPart[] };
  toolMessages: ToolModelMessage[];
  messageId: Entry["messageId"];
  step: number | undefined;
}

export function modelFromWindow(items: Item[]): ModelMessage[] {
  const turns: (ModelMessage | Reply)[] = [];
  const replyOfCall = new Map<Call, Reply>();

  for (const item of items) {
    if (item.kind === "event") continue;
    if (item.kind === "message" && item.entry.role !== "assistant") {
      turns.push(inputMessage(item.entry));
    } else if (item.kind === "message") {
      const parts = partsOf(item.entry.content) as AssistantPart[];
      if (parts.length > 0) addToReply(replyFor(turns, item.entry), item.entry, parts);
    } else if (item.kind === "call") {
      const reply = replyFor(turns, item.entry);
      replyOfCall.set(item, reply);
      addToReply(reply, item.entry, [callPart(item)]);
    } else {
      const { entry, call } = item;
      const part = updatePart(item);
      const reply = replyOfCall.get(call) as Reply;
      if (part.type === "tool-approval-request") addToReply(reply, entry, [part]);
      else if (part.type === "tool-result" && factsOf(entry).providerExecuted) {
        addToReply(replyFor(turns, entry), entry, [part]);
      } else addToToolMessages(reply, entry, part);
    }
  }
  return turns.flatMap((turn) => ("message" in turn ? [turn.message, ...turn.toolMessages] : turn));
}

function inputMessage(entry: EntryOf<"message">): ModelMessage {
  const { role, content } = entry;
  if (role === "system") return { role, content: textOf(content, "\n"), ...messageMembers(entry) };
  const parts = typeof content === "string" ? content : (inputPartsOf(content) as UserContent);
  return { role: "user", content: parts, ...messageMembers(entry) };
}

function messageMembers(entry: Entry): Pick<ModelMessage, "providerOptions" | "summary"> {
  const { summary, messageOptions } = factsOf(entry);
  return defined({ summary, providerOptions: entry.kind === "message" ? optionsOf(entry) : messageOptions });
}

/** The reply that is under way, if the entry is of the same message, or else a new one. */
function replyFor(turns: (ModelMessage | Reply)[], entry: Entry): Reply {
  const last = turns.at(-1);
  const { messageId } = entry;
  const { step } = factsOf(entry);
  const isUnderWay = last && "message" in last && last.toolMessages.length === 0;
  if (isUnderWay && last.messageId === messageId && last.step === step) return last;
  const reply: Reply = { message: { role: "assistant", content: [] }, toolMessages: [], messageId, step };
  turns.push(reply);
  return reply;
}

function addToReply({ message }: Reply, entry: Entry, parts: AssistantPart[]): void {
  message.content.push(...parts);
  Object.assign(message, messageMembers(entry));
}

/** The SDK acts only on the answers in the last message, so they share one, unless its options mark its end. */
function addToToolMessages({ toolMessages }: Reply, entry: Entry, part: ToolContent[number]): void {
  let message = toolMessages.at(-1);
  if (!message || message.providerOptions) {
    message = { role: "tool", content: [] };
    toolMessages.push(message);
  }
  message.content.push(part);
  Object.assign(message, messageMembers(entry));
}

function callPart({ entry }: Call): AssistantPart {
  const optional = defined({ providerOptions: optionsOf(entry), providerExecuted: factsOf(entry).providerExecuted });
  return { type: "tool-call", toolCallId: entry.callId, toolName: entry.name, input: entry.input, ...optional };
}

function updatePart({ entry, call }: CallUpdate) {
  const { callId: toolCallId, name: toolName } = call.entry;
  if (entry.kind === "toolResult") {
    const output = outputOf(entry);
    return defined({ type: "tool-result", toolCallId, toolName, output, providerOptions: optionsOf(entry) });
  }
  const approvalId = approvalIdOf(call.request ?? entry);
  const reason = entry.reason ?? undefined;
  if (!entry.decision) {
    return defined({ type: "tool-approval-request", approvalId, toolCallId, reason, ...factsOf(entry).request });
  }
  const approved = entry.decision === "allow";
  const { providerExecuted } = factsOf(call.entry);
  return defined({ type: "tool-approval-response", approvalId, approved, reason, providerExecuted });
}
