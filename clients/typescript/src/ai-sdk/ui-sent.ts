// Stores the last message that `useChat` sends with a request.

import { isDeepStrictEqual } from "node:util";
import { isToolUIPart, type UIMessage } from "ai";
import { idOf } from "./entry.js";
import { LiveReply } from "./live-reply.js";
import { uiFromWindow, uiMessageId } from "./ui-from-window.js";
import { uiToEntries } from "./ui-to-entries.js";
import { withUsersInput } from "./ui-tools.js";
import type { Item } from "./window.js";
import type { Writer } from "./writer.js";

export function storeSentMessage(writer: Writer, window: Item[], message: UIMessage): Promise<void> {
  return message.role === "user" ? storePrompt(writer, window, message) : storeAnswers(writer, window, message);
}

/** A prompt that comes again was edited, or wants another reply. What followed it stays, as a branch. */
async function storePrompt(writer: Writer, window: Item[], message: UIMessage): Promise<void> {
  const { client, sessionId } = writer;
  const earlier = window.find(
    ({ entry }) => entry.kind === "message" && entry.role === "user" && uiMessageId(entry) === message.id,
  );
  if (earlier) {
    const isUnchanged = isDeepStrictEqual(uiFromWindow([earlier])[0]?.parts, message.parts);
    const entryId = isUnchanged ? idOf(earlier.entry) : await entryBefore(writer, idOf(earlier.entry));
    await client.call("session/rewind", { sessionId, entryId, keepConfig: true });
    if (isUnchanged) return;
  }
  await writer.append([...uiToEntries(message).values()]);
}

/** The window may leave that entry out, so this reads the branch. */
async function entryBefore({ client, sessionId }: Writer, entryId: string): Promise<string | null> {
  let previous = null;
  for await (const entry of client.items("session/entries", { sessionId })) {
    if (entry.id === entryId) break;
    previous = idOf(entry);
  }
  return previous;
}

/** The message comes from a browser, so nothing in it counts but what a user may add to the stored one. */
async function storeAnswers(writer: Writer, window: Item[], message: UIMessage): Promise<void> {
  const stored = uiFromWindow(window).at(-1);
  if (message.role !== "assistant" || stored?.role !== "assistant" || stored.id !== message.id) {
    throw new Error(`message ${message.id} is neither a user's nor the session's last reply`);
  }
  const sent = new Map(message.parts.filter(isToolUIPart).map((part) => [part.toolCallId, part]));
  const parts = stored.parts.map((part) =>
    isToolUIPart(part) ? withUsersInput(part, sent.get(part.toolCallId) ?? part) : part,
  );
  await new LiveReply(writer, uiToEntries(stored)).finish(uiToEntries({ ...stored, parts }));
}
