// Stores the reply that a UI message stream carries.

import { randomUUID } from "node:crypto";
import { readUIMessageStream, type UIMessage, type UIMessageChunk } from "ai";
import { defined } from "./defined.js";
import { LiveReply } from "./live-reply.js";
import { uiToEntries } from "./ui-to-entries.js";
import type { Writer } from "./writer.js";

/**
 * Gives the same chunks, and ends once the reply is saved. The reply is read to its end even if the browser leaves.
 * `continued` is the stored message that the stream goes on with, as it does after an approval.
 */
export function recordUIStream<Chunk extends UIMessageChunk>(
  writer: Writer,
  stream: ReadableStream<Chunk>,
  continued: UIMessage | undefined,
): ReadableStream<Chunk> {
  let messageId = continued?.id;
  let isCutOff = false;
  const observe = new TransformStream<Chunk, Chunk>({
    transform(chunk, controller) {
      isCutOff ||= chunk.type === "abort" || chunk.type === "error";
      // The browser has to know the message by the id that is stored.
      if (chunk.type === "start") messageId ??= chunk.messageId;
      messageId ??= randomUUID();
      controller.enqueue(chunk.type === "start" ? { ...chunk, messageId } : chunk);
    },
  });
  const [forCaller, forStore] = stream.pipeThrough(observe).tee();

  async function store(): Promise<void> {
    const reply = new LiveReply(writer, continued && uiToEntries(continued));
    const onError = () => {
      isCutOff = true;
    };
    const states = readUIMessageStream({
      stream: forStore,
      onError,
      ...defined({ message: structuredClone(continued) }),
    });
    let latest: UIMessage | undefined;
    for await (const state of states) {
      const message = { ...state, id: messageId ?? state.id };
      latest = message;
      reply.update(() => uiToEntries(message, true));
    }
    if (latest && !isCutOff) await reply.finish(uiToEntries(latest));
  }

  const stored = writer.track(store());
  return forCaller.pipeThrough(new TransformStream({ flush: () => stored.then(() => writer.saved()) }));
}
