// What a step has streamed so far, as messages.

import type { ModelMessage, ProviderMetadata, TextStreamPart, ToolSet } from "ai";
import type { AssistantPart } from "./blocks.js";
import { defined } from "./defined.js";
import { plainOutput } from "./results.js";

export type Chunk = TextStreamPart<ToolSet>;
type Prose = Extract<AssistantPart, { type: "text" | "reasoning" }>;

/** It stands in for the SDK's own messages, which exist only once the step has ended. */
export class StepDraft {
  readonly #steering: ModelMessage[] = [];
  readonly #parts: AssistantPart[] = [];
  readonly #unfinished = new Map<string, { part: Prose; options: ProviderMetadata | undefined }>();

  get messages(): ModelMessage[] {
    // The SDK leaves out such text too.
    const content = this.#parts.filter((part) => part.type !== "text" || part.text || part.providerOptions);
    return [...this.#steering, { role: "assistant", content }];
  }

  /** False if the chunk adds nothing. */
  add(chunk: Chunk): boolean {
    switch (chunk.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        this.#addProse("text", chunk);
        return true;
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        this.#addProse("reasoning", chunk);
        return true;
      case "steering-message":
        this.#steering.push(chunk.message);
        return true;
      default: {
        const part = wholePart(chunk);
        if (part) this.#parts.push(part);
        return part !== undefined;
      }
    }
  }

  #addProse(type: Prose["type"], chunk: Extract<Chunk, { type: `${Prose["type"]}-${"start" | "delta" | "end"}` }>) {
    const key = `${type} ${chunk.id}`;
    if (chunk.type === `${type}-start`) {
      const part: Prose = { type, text: "" };
      this.#parts.push(part);
      this.#unfinished.set(key, { part, options: undefined });
    }
    const open = this.#unfinished.get(key);
    if (!open) return;
    if ("text" in chunk) open.part.text += chunk.text;
    open.options = chunk.providerMetadata ?? open.options;
    // The options may name an item that the provider has only once it is whole.
    if (chunk.type === `${type}-end` && open.options) open.part.providerOptions = open.options;
  }
}

/** The part of the assistant's message that comes as this one chunk. */
function wholePart(chunk: Chunk): AssistantPart | undefined {
  const options = defined({ providerOptions: "providerMetadata" in chunk ? chunk.providerMetadata : undefined });
  switch (chunk.type) {
    case "custom":
      return { type: chunk.type, kind: chunk.kind, ...options };
    case "file":
    case "reasoning-file":
      return { type: chunk.type, data: chunk.file.base64, mediaType: chunk.file.mediaType, ...options };
    case "tool-call": {
      const { type, toolCallId, toolName, providerExecuted } = chunk;
      const input = chunk.invalid ? {} : chunk.input;
      return { type, toolCallId, toolName, input, ...options, ...defined({ providerExecuted }) };
    }
    case "tool-result":
    case "tool-error": {
      // What the model gets of a local tool's result is known only when the step ends.
      if (!chunk.providerExecuted) return undefined;
      const { toolCallId, toolName } = chunk;
      const output =
        chunk.type === "tool-result"
          ? plainOutput(chunk.output)
          : ({ type: "error-json", value: JSON.parse(JSON.stringify(chunk.error ?? null)) } as const);
      return { type: "tool-result", toolCallId, toolName, output, ...options };
    }
    case "tool-approval-request": {
      // An automatic one waits for nobody.
      if (chunk.isAutomatic) return undefined;
      const { type, approvalId, reason, signature } = chunk;
      return { type, approvalId, toolCallId: chunk.toolCall.toolCallId, ...defined({ reason, signature }) };
    }
    default:
      return undefined;
  }
}
