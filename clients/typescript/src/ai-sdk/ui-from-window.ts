// A window as `UIMessage`s, and as the `ModelMessage`s that the SDK makes of those.

import { convertToModelMessages, isDataUIPart, type ModelMessage, type ToolSet, type UIMessage } from "ai";
import type { Entry } from "../protocol.js";
import { defined } from "./defined.js";
import { type EntryOf, factsOf, idOf, optionsOf } from "./entry.js";
import { type Output, outputOf, plainOutput } from "./results.js";
import { type UIPart, uiPartsOf } from "./ui-blocks.js";
import { METADATA_EVENT } from "./ui-to-entries.js";
import { toolPartOf } from "./ui-tools.js";
import { callsOf, type Item } from "./window.js";

export type ConvertOptions = NonNullable<Parameters<typeof convertToModelMessages>[1]>;

export function uiFromWindow(items: Item[]): UIMessage[] {
  const messages: UIMessage[] = [];
  let hasStepEnded = false;

  for (const item of items) {
    const { step, steeringId } = factsOf(item.entry);
    if (item.kind === "update") {
      // Its call's part shows it.
      hasStepEnded ||= item.entry.kind === "toolResult" && !factsOf(item.entry).providerExecuted;
    } else if (item.kind === "message" && item.entry.role !== "assistant" && steeringId === undefined) {
      messages.push(inputMessage(item.entry));
    } else if (item.kind !== "event" || step !== undefined) {
      const reply = replyFor(messages, item.entry);
      // Entries that were no UIMessage do not count their steps. One of theirs ends with a result.
      const begun = reply.parts.filter((part) => part.type === "step-start").length;
      const due = step ?? (hasStepEnded || begun === 0 ? begun + 1 : begun);
      for (let count = begun; count < due; count += 1) reply.parts.push({ type: "step-start" });
      hasStepEnded = false;

      if (item.kind === "call") reply.parts.push(toolPartOf(item));
      else if (item.kind === "event") addEvent(reply, item.entry);
      else if (steeringId === undefined) reply.parts.push(...uiPartsOf(item.entry.content));
      else {
        const parts = uiPartsOf(item.entry.content) as Extract<UIPart, { type: "text" | "file" }>[];
        reply.parts.push({ type: "steering-message", id: steeringId, parts });
      }
    }
  }
  return messages;
}

export function uiMessageId(entry: Entry): string {
  return entry.messageId ?? idOf(entry);
}

function inputMessage(entry: EntryOf<"message">): UIMessage {
  const parts = uiPartsOf(entry.content);
  // A UIMessage has no options of its own, so its last part takes them, as providers do with a cache mark.
  const providerMetadata = optionsOf(entry);
  const last = parts.at(-1);
  if (providerMetadata && (last?.type === "text" || last?.type === "file")) last.providerMetadata ??= providerMetadata;
  const role = entry.role === "system" ? "system" : "user";
  return { id: uiMessageId(entry), role, parts, ...defined({ metadata: factsOf(entry).metadata }) };
}

/** All steps between two prompts are one message, unless they were stored as several UIMessages. */
function replyFor(messages: UIMessage[], entry: Entry): UIMessage {
  const last = messages.at(-1);
  const id = uiMessageId(entry);
  if (last?.role === "assistant" && (last.id === id || factsOf(entry).step === undefined)) return last;
  const reply: UIMessage = { id, role: "assistant", parts: [] };
  messages.push(reply);
  return reply;
}

function addEvent(reply: UIMessage, { name, data }: EntryOf<"event">): void {
  if (name === METADATA_EVENT) {
    reply.metadata = data;
    return;
  }
  const part = { type: name, ...(data as object) } as UIPart;
  // A data part replaces the one with its id.
  const isEarlierState = (other: UIPart) =>
    isDataUIPart(part) && isDataUIPart(other) && other.type === name && part.id !== undefined && other.id === part.id;
  const index = reply.parts.findIndex(isEarlierState);
  if (index < 0) reply.parts.push(part);
  else reply.parts[index] = part;
}

export function convertWindow(items: Item[], options: ConvertOptions): Promise<ModelMessage[]> {
  // A result that was no UI part is a model's output already, and must not go through `toModelOutput` again.
  const outputs = new Map<string, Output>();
  const tools: ToolSet = { ...options.tools };
  for (const { entry, result } of callsOf(items)) {
    if (!result || factsOf(result).step !== undefined) continue;
    outputs.set(entry.callId, outputOf(result));
    const tool = options.tools?.[entry.name];
    const toModelOutput = (call: { toolCallId: string; input: never; output: never }) =>
      outputs.get(call.toolCallId) ?? tool?.toModelOutput?.(call) ?? plainOutput(call.output);
    tools[entry.name] = { ...tool, toModelOutput } as ToolSet[string];
  }
  return convertToModelMessages(uiFromWindow(items), { ...options, tools });
}
