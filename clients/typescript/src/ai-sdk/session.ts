// One session, as the AI SDK's messages.

import { randomUUID } from "node:crypto";
import type { ModelMessage, TextStreamPart, ToolSet, UIMessage, UIMessageChunk } from "ai";
import type { Config, Entry, SwitchResult, Warning } from "../protocol.js";
import { modelFromWindow } from "./model-from-window.js";
import { type EndedStep, ModelRecorder } from "./model-recorder.js";
import { answerEntry, modelToEntries, toUsage } from "./model-to-entries.js";
import { type Prompt, toPrompt } from "./prompt.js";
import type { Chunk } from "./step-draft.js";
import { type ConvertOptions, convertWindow, uiFromWindow } from "./ui-from-window.js";
import { recordUIStream } from "./ui-recorder.js";
import { storeSentMessage } from "./ui-sent.js";
import { uiToEntries } from "./ui-to-entries.js";
import { approvalIdOf, type Call, callsOf, type Item, openCalls, readWindow, withoutFalseStarts } from "./window.js";
import type { Writer } from "./writer.js";

/** Options for `generateText` or `streamText`: the window, and the callbacks that store the reply. */
export interface Turn extends Prompt {
  onStepStart(event: { messages: ModelMessage[] }): Promise<void>;
  onChunk<Tools extends ToolSet>(event: { chunk: TextStreamPart<Tools> }): void;
  onStepEnd(step: EndedStep): Promise<void>;
}

/** Options for `streamText`: the window, and the callback that stores the usage. `record` stores the reply. */
export interface UITurn extends Prompt {
  onStepEnd(step: EndedStep): Promise<void>;
}

/** The options of `convertToModelMessages`. */
export type UITurnOptions = ConvertOptions;

export interface WaitingCall {
  callId: string;
  name: string;
  input: unknown;
}

/** It holds no messages: each turn reads the window anew. Run one turn at a time. */
export class AiSession {
  readonly sessionId: string;
  /** The config as it passed the check. Choose the model and the approvals by it. */
  readonly config: Config;
  readonly warnings: Warning[];
  readonly #writer: Writer;
  /** The reply that the last `uiTurn` goes on with. */
  #continued: UIMessage | undefined;

  constructor(writer: Writer, { config, warnings }: SwitchResult) {
    this.sessionId = writer.sessionId;
    this.config = config;
    this.warnings = warnings;
    this.#writer = writer;
  }

  /** The window. */
  async messages(): Promise<ModelMessage[]> {
    return modelFromWindow(await this.#window());
  }

  /** The window for `useChat`, without the system messages, which a browser has no need to see. */
  async uiMessages<Message extends UIMessage = UIMessage>(): Promise<Message[]> {
    return uiFromWindow(await this.#window()).filter((message) => message.role !== "system") as Message[];
  }

  /** Stores whole messages, all or none. A string is a user's message. */
  async add(...messages: (string | ModelMessage | UIMessage)[]): Promise<void> {
    if (messages.length === 0) return;
    const items = await this.#window();
    const approvals = new Map<string, string>();
    for (const { request } of callsOf(items)) if (request) approvals.set(approvalIdOf(request), request.callId);

    const entries = messages.flatMap((message) => {
      if (typeof message === "string")
        return modelToEntries({ role: "user", content: message }, randomUUID(), approvals);
      return "parts" in message ? [...uiToEntries(message).values()] : modelToEntries(message, randomUUID(), approvals);
    });
    // A pinned entry comes first in the window, so only the system messages that stand first already are pinned.
    if (items.every((item) => item.kind === "event" || isSystem(item.entry))) {
      for (const entry of entries) {
        if (!isSystem(entry)) break;
        entry.pinned = true;
      }
    }
    await this.#writer.append(entries);
  }

  /** Stores the new messages, and gives the options for the call that answers them. */
  async turn(...messages: (string | ModelMessage)[]): Promise<Turn> {
    await this.add(...messages);
    const items = await this.#readyWindow();
    const answered = openCalls(items).filter((call) => call.answer);
    const recorder = new ModelRecorder(
      this.#writer,
      answered.map((call) => call.entry.callId),
    );
    return {
      ...toPrompt(modelFromWindow(withoutFalseStarts(items))),
      onStepStart: (event) => recorder.startStep(event.messages),
      onChunk: (event) => recorder.addChunk(event.chunk as Chunk),
      onStepEnd: (step) => recorder.endStep(step),
    };
  }

  /** Stores the last message that `useChat` has sent, if any, and gives the options for the call that answers it. */
  async uiTurn(message: UIMessage | undefined, options: UITurnOptions = {}): Promise<UITurn> {
    if (message) await storeSentMessage(this.#writer, await this.#window(), message);
    const items = await this.#readyWindow();
    const last = uiFromWindow(items).at(-1);
    this.#continued = last?.role === "assistant" ? last : undefined;
    return {
      ...toPrompt(await convertWindow(withoutFalseStarts(items), options)),
      // The UI's stream does not carry the usage.
      onStepEnd: ({ usage, response }) => {
        const entry: Entry = { kind: "event", name: "usage", usage: toUsage(usage, response.modelId) };
        return this.#writer.enqueue(() => this.#writer.append([entry]));
      },
    };
  }

  /** Stores the reply to the last `uiTurn` as it streams. Send the returned stream to the browser. */
  record<UIChunk extends UIMessageChunk>(stream: ReadableStream<UIChunk>): ReadableStream<UIChunk> {
    return recordUIStream(this.#writer, stream, this.#continued);
  }

  /** The calls that wait for approval. A later prompt ends the wait. */
  async waitingCalls(): Promise<WaitingCall[]> {
    const calls = waiting(await this.#window());
    return calls.map(({ entry: { callId, name, input } }) => ({ callId, name, input }));
  }

  /** Answers a call that waits. The next turn acts on the answer. */
  async answer(callId: string, decision: "allow" | "deny", reason?: string): Promise<void> {
    const calls = await this.waitingCalls();
    if (!calls.some((call) => call.callId === callId)) throw new Error(`no call ${callId} waits for approval`);
    await this.#writer.append([answerEntry(callId, decision === "allow", reason)]);
  }

  /** Waits for the writes that a turn has begun, and throws if one failed. Every other method does this first. */
  saved(): Promise<void> {
    return this.#writer.saved();
  }

  async #window(): Promise<Item[]> {
    await this.saved();
    return readWindow(this.#writer.client, this.sessionId);
  }

  /** With an answer missing, the SDK would run the approved calls and then fail, and their results would be lost. */
  async #readyWindow(): Promise<Item[]> {
    const items = await this.#window();
    const ids = waiting(items).map((call) => call.entry.callId);
    if (ids.length > 0) throw new Error(`answer the calls that wait for approval first: ${ids.join(", ")}`);
    return items;
  }
}

function isSystem(entry: Entry): boolean {
  return entry.kind === "message" && entry.role === "system";
}

function waiting(items: Item[]): Call[] {
  return openCalls(items).filter((call) => call.request && !call.answer);
}
