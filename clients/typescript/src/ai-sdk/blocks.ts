// The parts of a `ModelMessage` that are content, and their blocks.

import type { AssistantContent, ToolResultPart, UserContent } from "ai";
import type { Block, Content } from "../protocol.js";
import { defined } from "./defined.js";
import { optionsOf } from "./entry.js";
import { fromMediaBlock, toMediaBlock, urlOf } from "./files.js";
import { fromThinking, toThinking } from "./reasoning.js";

export type AssistantPart = Exclude<AssistantContent, string>[number];
export type OutputPart = Extract<ToolResultPart["output"], { type: "content" }>["value"][number];
export type ContentPart =
  Exclude<UserContent, string>[number] | Exclude<AssistantPart, { type: `tool-${string}` }> | OutputPart;

/** The `provider` of an opaque block that holds a part which no other block can. */
const OPAQUE = "ai-sdk";

export function toBlock(part: ContentPart): Block {
  return toOrdinaryBlock(part) ?? { type: "opaque", provider: OPAQUE, data: asJson(part) };
}

function toOrdinaryBlock(part: ContentPart): Block | undefined {
  const { providerOptions } = part;
  switch (part.type) {
    case "text":
      return defined({ type: "text", text: part.text, providerOptions });
    case "reasoning":
      return { type: "thinking", ...toThinking(part) };
    case "file":
    case "file-data":
    case "image-data":
      return toMediaBlock({ ...part, type: "file" });
    case "image":
      return toMediaBlock({ ...part, type: "file", data: part.image, mediaType: part.mediaType ?? "image" });
    case "image-url":
      return toMediaBlock({ ...part, type: "file", data: part.url, mediaType: "image" });
    default:
      return undefined;
  }
}

/** Bytes would not come back from JSON. */
function asJson(part: ContentPart): object {
  return part.type === "reasoning-file" ? { ...part, data: urlOf(part) } : part;
}

/** Undefined for another frontend's opaque block, which the SDK has no way to send. */
export function toPart(block: Block): ContentPart | undefined {
  switch (block.type) {
    case "text":
      return defined({ type: "text", text: block.text, providerOptions: optionsOf(block) });
    case "thinking":
      return defined({ type: "reasoning", ...fromThinking({ ...block, providerOptions: optionsOf(block) }) });
    case "image":
    case "file":
      return fromMediaBlock(block);
    case "json":
      return { type: "text", text: JSON.stringify(block.value) };
    case "opaque":
      return block.provider === OPAQUE ? (block.data as ContentPart) : undefined;
  }
}

export function blocksOf(content: Content): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function partsOf(content: Content): ContentPart[] {
  return blocksOf(content).flatMap((block) => toPart(block) ?? []);
}

/** The content without its reasoning, for a place where the SDK allows none. */
export function inputPartsOf(content: Content): ContentPart[] {
  return partsOf(content).filter((part) => part.type !== "reasoning");
}

export function textOf(content: Content, separator: string): string {
  return partsOf(content)
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join(separator);
}
