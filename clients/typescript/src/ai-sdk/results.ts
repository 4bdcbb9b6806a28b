// What a tool gave, as a result's output and as an entry.

import type { JSONValue, ToolResultPart } from "ai";
import { inputPartsOf, type OutputPart, textOf, toBlock } from "./blocks.js";
import { defined } from "./defined.js";
import { type EntryOf, factsOf, isOwn, withFacts } from "./entry.js";

export type Output = ToolResultPart["output"];
type Result = EntryOf<"toolResult">;

/** The SDK's own words for a denial that has no reason. */
const DENIED = "Tool call execution denied.";

/** The output that the SDK makes of a tool's value, if the tool has no `toModelOutput`. */
export function plainOutput(value: unknown): Output {
  return typeof value === "string" ? { type: "text", value } : { type: "json", value: (value ?? null) as JSONValue };
}

export function toResultEntry(callId: string, output: Output): Result {
  const denied = output.type === "execution-denied" || undefined;
  const isError = denied || output.type.startsWith("error-") || undefined;
  const entry: Result = { kind: "toolResult", callId, content: contentOf(output), ...defined({ isError }) };
  return withFacts(entry, { denied, outputOptions: output.type === "content" ? undefined : output.providerOptions });
}

function contentOf(output: Output): Result["content"] {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "json":
    case "error-json":
      return [{ type: "json", value: output.value }];
    case "execution-denied":
      return output.reason ?? DENIED;
    case "content":
      return output.value.map(toBlock);
  }
}

export function outputOf(entry: Result): Output {
  const { content, isError } = entry;
  const { denied, outputOptions } = factsOf(entry);
  const options = defined({ providerOptions: outputOptions });
  const text = (value: string): Output => ({ type: isError ? "error-text" : "text", value, ...options });
  const json = (value: unknown): Output => ({
    type: isError ? "error-json" : "json",
    value: value as JSONValue,
    ...options,
  });

  if (typeof content === "string") {
    if (!denied) return text(content);
    return { type: "execution-denied", ...(content !== DENIED && { reason: content }), ...options };
  }
  if (!Array.isArray(content)) return json(content);
  if (content.length === 1 && content[0]?.type === "json") return json(content[0].value);

  const parts = inputPartsOf(content) as OutputPart[];
  // An error has no parts in the SDK, and some providers would send another frontend's text parts as JSON.
  const isPlain = isError || (!isOwn(entry) && parts.every((part) => part.type === "text"));
  return isPlain ? text(textOf(content, "\n")) : { type: "content", value: parts };
}
