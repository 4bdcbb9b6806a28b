// A `UIMessage` as entries.

import { isToolUIPart, type UIMessage } from "ai";
import type { Entry } from "../protocol.js";
import { withFacts } from "./entry.js";
import type { Snapshot } from "./live-reply.js";
import { toContentBlock, toUIBlocks, type UIPart } from "./ui-blocks.js";
import { toolToEntries } from "./ui-tools.js";

/** The event that holds a reply's `metadata`. Its other events are named after their parts. */
export const METADATA_EVENT = "message-metadata";

/** A prompt is one entry. A reply has some for each part, and those that may still grow are partial while it streams. */
export function uiToEntries({ id: messageId, role, parts, metadata }: UIMessage, isStreaming = false): Snapshot {
  if (role !== "assistant") {
    const entry: Entry = { kind: "message", role, content: toUIBlocks(parts), messageId };
    return new Map([["prompt", withFacts(entry, { metadata })]]);
  }

  const snapshot: Snapshot = new Map();
  const lastStepStart = parts.findLastIndex((part) => part.type === "step-start");
  let step = 0;
  const add = (key: string, entry: Entry, isLive: boolean) => {
    const isPartial = isLive && (entry.kind === "message" || entry.kind === "event");
    snapshot.set(key, withFacts({ ...entry, messageId, ...(isPartial && { partial: true }) }, { step }));
  };

  for (const [index, part] of parts.entries()) {
    const isLive = isStreaming && index > lastStepStart;
    // Nothing may be stored ahead of a call that is still to come.
    if (isLive && isToolUIPart(part) && part.state === "input-streaming") break;
    if (part.type === "step-start") step += 1;
    else for (const [name, entry] of entriesOf(part)) add(`${index} ${name}`, entry, isLive);
  }
  // The metadata belongs to no step.
  step = 0;
  if (metadata !== undefined) add("metadata", { kind: "event", name: METADATA_EVENT, data: metadata }, isStreaming);
  return snapshot;
}

function entriesOf(part: UIPart): [string, Entry][] {
  if (isToolUIPart(part)) return toolToEntries(part).map(([name, entry]) => [`${part.toolCallId} ${name}`, entry]);
  if (part.type === "steering-message") {
    const entry: Entry = { kind: "message", role: "user", content: toUIBlocks(part.parts) };
    return [[part.type, withFacts(entry, { steeringId: part.id })]];
  }
  const block = toContentBlock(part);
  if (block) return [[part.type, { kind: "message", role: "assistant", content: [block] }]];
  // No model sees a source or a data part.
  const { type, ...data } = part;
  return [[type, { kind: "event", name: type, data }]];
}
