// Stores what one call of `generateText` or `streamText` produces, through its callbacks.

import { randomUUID } from "node:crypto";
import type { LanguageModelUsage, ModelMessage } from "ai";
import { LiveReply, type Snapshot } from "./live-reply.js";
import { type Approvals, modelToEntries, toUsage } from "./model-to-entries.js";
import { type Chunk, StepDraft } from "./step-draft.js";
import type { Writer } from "./writer.js";

/** What is needed of the SDK's `StepResult`, whatever the tools are. */
export interface EndedStep {
  usage: LanguageModelUsage;
  response: { modelId: string; messages: ModelMessage[] };
  experimental_steeringMessages?: ModelMessage[];
}

export class ModelRecorder {
  readonly #writer: Writer;
  /** The calls that have an answer. The SDK runs or denies them before the first step. */
  readonly #answered: Set<string>;
  readonly #approvals: Approvals = new Map();
  #step: { id: string; draft: StepDraft; reply: LiveReply };

  constructor(writer: Writer, answeredCallIds: string[]) {
    this.#writer = writer;
    this.#answered = new Set(answeredCallIds);
    this.#step = this.#newStep();
  }

  /** The results of the answered calls belong to no step. They first show in the messages that a step starts with. */
  async startStep(messages: ModelMessage[]): Promise<void> {
    const last = messages.findLast((message) => message.role === "tool");
    const content = last?.content.filter((part) => part.type === "tool-result" && this.#answered.has(part.toolCallId));
    this.#answered.clear();
    if (!content?.length) return;
    const entries = modelToEntries({ role: "tool", content }, randomUUID(), this.#approvals);
    await this.#writer.enqueue(() => this.#writer.append(entries));
  }

  addChunk(chunk: Chunk): void {
    const { id, draft, reply } = this.#step;
    if (!draft.add(chunk)) return;
    reply.update(() => {
      const entries = [...this.#snapshot(id, draft.messages)];
      return new Map(entries.map(([key, entry]) => [key, { ...entry, partial: true }]));
    });
  }

  async endStep({ usage, response, experimental_steeringMessages: steering = [] }: EndedStep): Promise<void> {
    const { id, reply } = this.#step;
    this.#step = this.#newStep();
    const snapshot = this.#snapshot(id, [...steering, ...response.messages]);
    // A step that said nothing has still used tokens.
    if (response.messages.length === 0) snapshot.set("usage", { kind: "event", name: "usage" });
    const firstOfReply = [...snapshot.values()][steering.length];
    if (firstOfReply) firstOfReply.usage = toUsage(usage, response.modelId);
    await reply.finish(snapshot);
  }

  #newStep() {
    return { id: randomUUID(), draft: new StepDraft(), reply: new LiveReply(this.#writer) };
  }

  /** An entry's key is what it is, and how many of its like came before it. */
  #snapshot(stepId: string, messages: ModelMessage[]): Snapshot {
    const entries = messages.flatMap((each, index) => modelToEntries(each, `${stepId}-${index}`, this.#approvals));
    const counts = new Map<string, number>();
    const snapshot: Snapshot = new Map();
    for (const entry of entries) {
      const label = `${entry.messageId} ${entry.kind} ${"callId" in entry ? entry.callId : ""}`;
      const count = counts.get(label) ?? 0;
      counts.set(label, count + 1);
      snapshot.set(`${label} ${count}`, entry);
    }
    return snapshot;
  }
}
