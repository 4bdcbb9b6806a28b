// Stores the last message that `useChat` sends with a request.

import { isDeepStrictEqual } from "node:util";
import { isToolUIPart, type UIMessage } from "ai";
import { idOf } from "./entry.js";
import { LiveReply } from "./live-reply.js";
import { uiFromWindow, uiMessageId } from "./ui-from-window.js";
import { uiToEntries } from "./ui-to-entries.js";
import { withUsersInput } from "./ui-tools.js";
import { type Item, readWindow } from "./window.js";
import type { Writer } from "./writer.js";

export function storeSentMessage(writer: Writer, window: Item[], message: UIMessage): Promise<void> {
  return message.role === "user" ? storePrompt(writer, window, message) : storeAnswers(writer, window, message);
}

/** A prompt that comes again was edited, or wants another reply. What followed it stays in the history. */
async function storePrompt(writer: Writer, window: Item[], message: UIMessage): Promise<void> {
  const earlier = window.find(
    ({ entry }) => entry.kind === "message" && entry.role === "user" && uiMessageId(entry) === message.id,
  );
  if (earlier) {
    const isUnchanged = isDeepStrictEqual(uiFromWindow([earlier])[0]?.parts, message.parts);
    await cutWindow(writer, idOf(earlier.entry), isUnchanged);
    if (isUnchanged) return;
  }
  await writer.append([...uiToEntries(message).values()]);
}

/** Takes what follows a prompt out of the window, and the prompt too unless it is kept. */
async function cutWindow(writer: Writer, promptId: string, keepsPrompt: boolean): Promise<void> {
  const { client, sessionId } = writer;
  const { before, handoff } = await surroundings(writer, promptId);
  // A rewind past a handoff would undo it. So it stops there, and the rest is excluded.
  const entryId = handoff ?? (keepsPrompt ? promptId : before);
  await client.call("session/rewind", { sessionId, entryId, keepConfig: true });
  if (handoff === undefined) return;

  const ids = (await readWindow(client, sessionId)).map(({ entry }) => idOf(entry));
  const index = ids.indexOf(promptId);
  if (index < 0) return;
  const entryIds = ids.slice(keepsPrompt ? index + 1 : index).filter((id) => id !== handoff);
  if (entryIds.length > 0) await client.call("session/exclude", { sessionId, entryIds });
}

/** The entry before this one, and the last handoff after it. The window does not show that, so this reads the branch. */
async function surroundings(
  { client, sessionId }: Writer,
  entryId: string,
): Promise<{ before: string | null; handoff: string | undefined }> {
  let before = null;
  let handoff: string | undefined;
  let isPast = false;
  for await (const entry of client.items("session/entries", { sessionId })) {
    isPast ||= entry.id === entryId;
    if (!isPast) before = idOf(entry);
    else if (entry.kind === "anchor" && entry.anchorType === "handoff") handoff = idOf(entry);
  }
  return { before, handoff };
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
